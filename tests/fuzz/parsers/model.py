"""What a model or its server sends."""

import json
import re
from contextlib import suppress

from tests.fuzz.mutate import chunks
from tests.fuzz.target import as_bytes, as_decoded, examples, target
from weebill.core.entries import MessageEntry
from weebill.core.errors import ToolError
from weebill.core.provider import ToolSpec
from weebill.core.session import Session, new_header
from weebill.features.models.call_repair.parse import extract
from weebill.features.work.patch import hunks
from weebill.formats import patch as patches
from weebill.formats import text_file
from weebill.providers.apis.anthropic import AnthropicReader
from weebill.providers.apis.chat_reader import ChatReader
from weebill.providers.apis.ollama import OllamaReader
from weebill.providers.apis.responses import ResponsesReader
from weebill.providers.event_parser import EventParser
from weebill.providers.failures import RequestFailure
from weebill.providers.partial_json import CallPreview

SOURCE = text_file.decode(
    b"class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 1\n"
)
WRITE = ToolSpec("Write", "", {"properties": {"content": {"type": "string"}, "limit": {"type": "integer"}}})


ENDS_IN_BLANK_LINES = f"{patches.BEGIN}\n*** Update File: a\n@@\n-x\n" + " \n" * 20_000 + patches.END


@target(examples("patch"), found=[" " * 50_000 + "x", ENDS_IN_BLANK_LINES])
def patch(text, rng):
    text = as_decoded(text)
    with suppress(ToolError, hunks.Missing):
        for file in patches.parse(text):
            if file.action == "update":
                hunks.patched(SOURCE, file.hunks)
    # The text is also a file, and a patch made of random changes to it must give the changed file.
    lines = re.sub("[\0-\x08\x0b-\x1f\x7f\ufeff]", "", text).split("\n")
    signed = [(" ", "first"), *((rng.choice("   -+"), line) for line in lines)]
    old, new = ("".join(f"{line}\n" for sign, line in signed if sign != other) for other in "+-")
    body = "".join(f"{sign}{line}\n" for sign, line in signed)
    [file] = patches.parse(f"{patches.BEGIN}\n*** Update File: a\n@@\n{body}{patches.END}")
    assert hunks.patched(text_file.decode(old.encode()), file.hunks)[0].decode() == new, "round trip"


def reply_from(reader_class, pieces):
    """What is kept of the reply: its message as the session stores it, or how it failed."""
    reader = reader_class(lambda event: None)
    parser = EventParser(reader)
    try:
        for piece in pieces:
            parser.add(piece)
        parser.end()
    except RequestFailure as failure:
        return str(failure)
    message = Session(new_header("/")).append(MessageEntry(reader.message("model"))).message
    return re.sub(r"'c[0-9a-f]{8}'", "ID", repr(message))  # A call's missing id is made at random.


def check_stream(reader_class, text, rng):
    data = as_bytes(text)
    assert reply_from(reader_class, [data]) == reply_from(reader_class, chunks(rng, data)), "chunks matter"


@target(examples("anthropic"))
def sse_anthropic(text, rng):
    check_stream(AnthropicReader, text, rng)


@target(examples("chat"))
def sse_chat(text, rng):
    check_stream(ChatReader, text, rng)


REFUSAL = {"type": "message", "content": [{"type": "refusal"}]}
WRONG_TYPES = [
    {"output": [REFUSAL], "incomplete_details": {"reason": [1]}},
    {"output": [{"type": "apply_patch_call", "operation": True}]},
]


@target(examples("responses"), found=map(json.dumps, WRONG_TYPES))
def sse_responses(text, rng):
    check_stream(ResponsesReader, text, rng)


@target(examples("ollama"))
def lines_ollama(text, rng):
    check_stream(OllamaReader, text, rng)


@target([r'{"file_path": "a\\b.py", "content": "x\n\"y\" \u00e9\ud83d\ude00\n", "n": [1, {"path": "b"}]}'])
def partial_json(text, rng):
    content = as_decoded(text)
    valid, broken = CallPreview(), CallPreview()
    for piece in chunks(rng, content):
        broken.add(piece)
    for piece in chunks(rng, json.dumps({"file_path": "é.py", "content": content})):
        valid.add(piece)
    assert (valid.path, valid.lines) == ("é.py", content.count("\n"))


@target(examples("calls"))
def calls_in_text(text, rng):
    text = as_decoded(text)
    rest, calls = extract(text, {"Write": WRITE}.get)
    assert calls or rest == text, "text was lost"
    assert all(isinstance(call.arguments, dict) for call in calls)
    if "~~~" not in text:
        assert not extract(f"~~~\n{text}\n~~~", {"Write": WRITE}.get)[1], "a call in a code block"
