"""What the present turn has done so far, read from its messages."""

from weebill.core.messages import Image, Message, ToolCall
from weebill.features.models.small_models.dialogue import STEP
from weebill.features.models.small_models.steps import Step
from weebill.tools import names

WRITING_TOOLS = (names.WRITE, names.EDIT)


def current_turn(messages: list[Message]) -> list[Message]:
    """From the user's newest words or picture on."""
    prompts = [at for at, message in enumerate(messages) if message.role == "user" and _is_prompt(message)]
    return messages[prompts[-1] if prompts else 0 :]


def _is_prompt(message: Message) -> bool:
    return bool(message.text) or any(isinstance(block, Image) for block in message.content)


def has_written(turn: list[Message], path: str) -> bool:
    calls = (call for message in turn for call in message.calls if call.name in WRITING_TOOLS)
    return any(call.arguments.get("file_path") == path for call in calls)


def done_already(turn: list[Message], step: Step) -> bool:
    """Whether the turn took the step, and nothing has come up since that calls for it again."""
    for message in reversed(turn):
        if message.role == "assistant":
            if step in _steps_of(message):
                return True
            if step["step"] != "write" and any(call.name in WRITING_TOOLS for call in message.calls):
                return False
        elif step["step"] == "write" and _has_new_information(message):
            return False
    return False


def _has_new_information(message: Message) -> bool:
    """Whether it is a reason to write a file again: a failure, a file's text, or a check's finding."""
    return message.role == "user" or any(
        result.status != "ok"
        or result.name == names.READ
        or (result.name in WRITING_TOOLS and "\n" in result.text.strip())
        for result in message.results
    )


def _steps_of(message: Message) -> list[Step]:
    return [message.opaque[STEP]] if STEP in message.opaque else [*map(_step_of, message.calls)]


def _step_of(call: ToolCall) -> Step:
    match call.name, call.arguments:
        case names.WRITE | names.EDIT, {"file_path": path}:
            return {"step": "write", "file": path}
        case names.READ, {"file_path": path, **rest}:
            return {"step": "read", "file": path, **rest}
        case names.BASH, {"command": command}:
            return {"step": "run", "command": command}
        case names.GREP, {"pattern": pattern}:
            return {"step": "search", "text": pattern}
    return {"step": call.name, **call.arguments}
