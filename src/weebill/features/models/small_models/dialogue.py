"""The conversation as a model that works in steps sees it: what has happened, in plain words.

It holds no JSON, since a small model that has seen steps in JSON also answers so when it is asked for code.
It follows from the log alone and only grows, so a server's cache keeps all but a request's closing question.
A new sample of a change takes the place of the one that failed.
"""

import re
from collections.abc import Iterator
from typing import Literal

from weebill.core.messages import Image, Message, Text, ToolCall, ToolResult, user
from weebill.features.models.small_models.attachments import fenced
from weebill.providers.plain_text import merge_turns
from weebill.tools import names

# In a message's opaque fields:
STEP = "step"  # The step that its calls stand for, where they do not tell.
CODE = "code"  # The prompt for a file's content, and the model's code blocks.
AGAIN = "again"  # It is another sample of the last such change.
_SKIPPED_TOPICS = ("date", "environment", "skills", "agents", "todos", "mcp")  # Of no use with these steps.
_FAILURE_TOPICS = ("check", "repeats")
_LINE_NUMBER = re.compile(r"^ *\d+\|", re.MULTILINE)
_UNDERLINE = re.compile(r"^ *[~^]+ *\n", re.MULTILINE)

Turn = tuple[Literal["user", "assistant"], str | Image]


def dialogue(messages: list[Message]) -> list[Message]:
    return merge_turns(_turns(_without_failed_samples(messages)))


def asking(messages: list[Message], question: str) -> list[Message]:
    """A dialogue with a closing question."""
    if not messages or messages[-1].role != "user":
        return [*messages, user(question)]
    *earlier, last = messages
    parts: list[Turn] = [
        ("user", block.text if isinstance(block, Text) else block)
        for block in last.content
        if isinstance(block, Text | Image)
    ]
    return [*earlier, *merge_turns([*parts, ("user", question)])]


def _without_failed_samples(messages: list[Message]) -> list[Message]:
    kept: list[Message] = []
    last_sample = None
    for message in messages:
        if message.opaque.get(AGAIN) and last_sample is not None:
            kept[last_sample:] = filter(_outlasts_sample, kept[last_sample:])
        if CODE in message.opaque:
            last_sample = len(kept)
        kept.append(message)
    return kept


def _outlasts_sample(message: Message) -> bool:
    topics = (block.topic for block in message.content if isinstance(block, Text))
    return message.role == "user" and not any(topic in _FAILURE_TOPICS for topic in topics)


def _turns(messages: list[Message]) -> Iterator[Turn]:
    typed: list[str] = []  # What the user typed is held back, to come after the files and notes.
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "assistant":
            yield from (("user", text) for text in typed)
            yield from _reply(message)
            typed, calls = [], {call.id: call for call in message.calls}
            continue
        for block in message.content:
            if isinstance(block, Text) and not block.topic:
                typed.append(block.text)
            elif isinstance(block, Text) and block.topic.partition(":")[0] not in _SKIPPED_TOPICS:
                text = block.text.removeprefix("<note>").removesuffix("</note>")
                yield "user", _UNDERLINE.sub("", text) if block.topic == "check" else text
            elif isinstance(block, ToolResult) and block.call_id in calls:
                yield "user", _result(calls[block.call_id], block)
                yield from (("user", image) for image in block.images)
            elif isinstance(block, Image):
                yield "user", block
    yield from (("user", text) for text in typed)


def _result(call: ToolCall, result: ToolResult) -> str:
    is_ok = result.status == "ok"
    match call.name, call.arguments:
        case names.BASH, {"command": command} if is_ok:
            return f"You ran `{command}`, which succeeded. Its output:\n{result.text}"
        case names.BASH, {"command": command}:
            return f"You ran `{command}`, which failed:\n{_UNDERLINE.sub('', result.text)}"
        case names.READ, {"file_path": path} if is_ok:  # Line numbers would be copied into the next version.
            return f"{path}:\n{fenced(str(path), _LINE_NUMBER.sub('', result.text))}"
        case names.GREP, {"pattern": pattern} if is_ok:
            return f"You searched for {pattern}, and found:\n{result.text}"
        case names.WRITE | names.EDIT, _ if is_ok:
            return result.text
    return f"{result.title or call.name} {'gave' if is_ok else 'failed'}:\n{result.text}"


def _reply(message: Message) -> Iterator[Turn]:
    if not message.calls:
        yield "assistant", message.text
    elif CODE in message.opaque:
        prompt, *blocks = message.opaque[CODE]
        path = str(message.calls[0].arguments.get("file_path"))
        yield "user", prompt
        yield "assistant", "\n".join(fenced(path, block) for block in blocks)
    elif (step := message.opaque.get(STEP)) and step["step"] == "rename":
        yield "assistant", f"I rename {step['old']} to {step['new']}."
