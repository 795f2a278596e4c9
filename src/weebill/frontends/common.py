"""Limits, labels and decisions that several interfaces share."""

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Level, Question, Result
from weebill.host import Host, Invocation, Reply
from weebill.host.commands import as_text

OUTPUT_TAIL = 4000  # Characters shown of a running command's output.
RESULT_TOKENS = 4000  # Shown of a tool's result. The session file has all of it.


def question_title(question: Question) -> str:
    """The title, after the name of the sub-agent that asks, if one does."""
    return f"{question.asker}: {question.title}" if question.asker else question.title


def turn_end_notice(result: Result, interrupted: str) -> tuple[str, Level] | None:
    """The text and level of the notice for a turn that ended early. `interrupted` is the text for a stop."""
    if result.error:
        return result.error, "error" if result.outcome == "error" else "warning"
    if result.outcome == "interrupted":
        return interrupted, "warning"
    return None


async def run_at_once(host: Host, name: str, *words: str) -> Reply:
    """Run a command for a control of the interface: past the queue, showing nothing. Raises WeebillError."""
    if not (command := host.commands.find(name)):
        raise ConfigError(f"There is no /{name}.")
    reply = await command.run(Invocation(" ".join(words), list(words)))
    if isinstance(reply, Reply) and reply.failed:
        raise WeebillError("\n".join(map(as_text, reply.views)))
    return reply if isinstance(reply, Reply) else Reply()


def can_steer(host: Host, text: str) -> bool:
    """Whether this input can join the running turn. Slash commands and shell commands wait for its end."""
    return host.agent.running and not host.runner.is_command(text) and not text.startswith("!")
