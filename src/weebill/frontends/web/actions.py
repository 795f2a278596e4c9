"""What a browser can do. Each is the same call on the host that the terminal makes."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Answer
from weebill.core.messages import Message, Text, user
from weebill.core.policy import Mode
from weebill.core.views import Plain
from weebill.formats.images import prepare
from weebill.frontends.common import can_steer, run_at_once
from weebill.frontends.web.broadcaster import Broadcaster, image_urls
from weebill.host import Host, Invocation

MAX_TEXT = 2_000_000  # Characters.
MAX_IMAGES = 10
MAX_UNREAD = 100  # Messages that wait for the model's next step.


class Request(Struct, forbid_unknown_fields=True, kw_only=True):
    """The JSON body of a POST."""

    session: str = ""  # The id of an open session.


class Prompt(Request):
    text: str
    images: list[bytes] = []  # base64


class Draft(Request):
    """The start of what the user is typing."""

    text: Annotated[str, Meta(max_length=100)]


class Opening(Request):
    """A new session and its first prompt, if any. With `session`, a stored one is opened."""

    text: Annotated[str, Meta(max_length=MAX_TEXT)] = ""
    worktree: bool | str | None = None  # A name for its own worktree; True chooses one.


class Command(Request):
    """A slash command from a button. Its arguments come split, so they need no quoting."""

    name: Annotated[str, Meta(max_length=200)]
    words: Annotated[list[Annotated[str, Meta(max_length=5000)]], Meta(max_length=20)] = []
    quiet: bool = False  # Run it at once, and answer with its text, which stays out of the conversation.


class Response(Request):
    """An answer to a question. With neither key nor text, the question is dismissed."""

    id: int
    key: str = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT)] | None = None


class Stop(Request):
    """Take back the steering and the queue, and stop the turn."""

    turn: bool = True  # False only takes back what the model has not read.


class ModeChoice(Request):
    mode: Mode


class Key(Request):
    """A key for the full-screen view that is open."""

    key: Annotated[str, Meta(min_length=1, max_length=10)]


async def send(host: Host, broadcaster: Broadcaster, prompt: Prompt) -> None:
    placeholders = " ".join(f"[Image #{number + 1}]" for number in range(len(prompt.images)))
    if not (text := prompt.text.strip() or placeholders):
        raise ConfigError("The prompt is empty. Say what you would like done.")
    if len(text) > MAX_TEXT:
        raise ConfigError(f"The prompt is over the limit of {MAX_TEXT:,} characters. Put it in a file.")
    if len(prompt.images) > MAX_IMAGES:
        raise ConfigError(f"One prompt takes at most {MAX_IMAGES} images.")
    _require_room(host)
    images = [(await asyncio.to_thread(prepare, data))[0] for data in prompt.images]
    if can_steer(host, text):
        return host.runner.send(text, images)
    timeline, is_command = broadcaster.timeline, host.runner.is_command(text)
    prompts_before = 0

    def starting() -> None:
        nonlocal prompts_before
        prompts_before = timeline.prompts
        if is_command:
            timeline.add("command", text=text)

    async def submit() -> None:
        result = await host.runner.submit(text, images)
        # Either a command had no use for the images, or the prompt was refused.
        if timeline.prompts == prompts_before:
            refused = result.outcome != "done" and not is_command and not text.startswith("!")
            broadcaster.give_back(Message("user", [Text(text if refused else ""), *images]))

    host.runner.enqueue(Message("user", [Text(text), *images]), submit(), starting)


async def command(host: Host, broadcaster: Broadcaster, chosen: Command) -> dict[str, str]:
    if chosen.quiet:
        if not host.runner.skips_queue(f"/{chosen.name}"):
            raise ConfigError(f"/{chosen.name} cannot run quietly, since it waits for its turn.")
        reply = await run_at_once(host, chosen.name, *chosen.words)
        return {"text": "\n".join(view.text for view in reply.views if isinstance(view, Plain))}
    _require_room(host)
    words = " ".join(chosen.words)
    line = f"/{chosen.name} {words}".rstrip()
    work = host.runner.invoke(chosen.name, Invocation(words, chosen.words))
    host.runner.enqueue(user(line), work, lambda: broadcaster.timeline.add("command", text=line))
    return {}


def _require_room(host: Host) -> None:
    if len(host.runner.unread()) >= MAX_UNREAD:
        raise WeebillError(
            f"{MAX_UNREAD} messages are waiting for the model already. Let it read them first."
        )


async def answer(host: Host, broadcaster: Broadcaster, given: Response) -> None:
    if pending := host.bus.pending.get(given.id):
        keys = [option.key for option in pending[0].question.options]
        if given.key and given.key not in keys:
            raise ConfigError("That is not one of the question's options.")
    dismissed = not given.key and given.text is None
    if not host.bus.answer(given.id, None if dismissed else Answer(given.key, given.text or "")):
        raise WeebillError("That question is no longer open.")


async def stop(host: Host, broadcaster: Broadcaster, how: Stop) -> dict[str, list[str]]:
    """Returns what was waiting, for the draft, so that stopping starts nothing."""
    taken = host.runner.take_back()
    if how.turn:
        host.runner.interrupt()
    returned = {"unread": [message.text for message in taken]}
    if images := [url for message in taken for url in image_urls(message)]:
        returned["images"] = images
    return returned


async def set_mode(host: Host, broadcaster: Broadcaster, choice: ModeChoice) -> None:
    host.set_mode(choice.mode)


async def typing(host: Host, broadcaster: Broadcaster, draft: Draft) -> None:
    host.runner.expect(draft.text)


async def press(host: Host, broadcaster: Broadcaster, pressed: Key) -> None:
    broadcaster.press(pressed.key)
