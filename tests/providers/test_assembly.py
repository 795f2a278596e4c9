"""However a reply is cut into deltas, lines and packets, it is put together the same, or not at all."""

import contextlib
import json
import random

import pytest

from tests.modelserver import Call, ModelServer, Reply, Seen
from tests.modelserver.delivery import APIS
from tests.modelserver.script import with_defaults
from tests.providers.asking import called
from weebill.core.events import TextDelta
from weebill.core.messages import Thinking
from weebill.core.session import encode
from weebill.providers.event_parser import EventParser
from weebill.providers.failures import RequestFailure

BITS = [*'a {}[]"\\\n\r\t:,é語😀\u2028\0', "data: ", "[DONE]", '}{"', "\n\n", "null"]
JUNK = [None, True, 0, -1, 1e308, "", "x", [], [None], [[]], {}, {"type": None}]


def words(dice):
    return "".join(dice.choices(BITS, k=dice.randrange(12))) + "."


def invent(dice, api_format):
    """A reply, and its frames as the strict server would send them."""
    calls = [
        Call(
            dice.choice("AB"), {words(dice): dice.choice([words(dice), [{"n": 1}, {}]]) for _ in range(keys)}
        )
        for keys in dice.choices(range(3), k=dice.randrange(4))
    ]
    reply = Reply(words(dice), dice.choice([None, words(dice)]), calls, chunk=dice.choice([1, 2, 7, 500]))
    reply.index, reply.ids = dice.choice([None, "zero", "none"]), dice.random() < 0.7
    dialect = (
        dice.choice([None, "deepseek", "openrouter", "gemini", "vllm"]) if api_format == "chat" else None
    )
    seen = Seen(
        api_format,
        "",
        {},
        b"",
        0,
        body={"stream_options": {"include_usage": True}},
        model="m",
        binding=("", ""),
    )
    frames = APIS[api_format].stream(ModelServer(dialect=dialect), seen, with_defaults(reply, seen))
    return reply, [data for _, data in frames]


def assemble(model, data, dice, shown=None):
    """The message, or None if the reply is not known to be whole."""
    reader = model.new_reader(([] if shown is None else shown).append)
    events, at, most = EventParser(reader), 0, dice.choice([40, 400, 40_000])
    while at < len(data):
        events.add(data[at : (at := at + dice.randint(1, most))])
    events.end()
    return reader.message("origin") if reader.stop else None


def check(message, reply):
    assert message.text == reply.text and called(message) == [(c.name, c.arguments) for c in reply.calls]
    assert "".join(b.text for b in message.content if isinstance(b, Thinking)) == (reply.thinking or "")
    assert len({each.id for each in message.calls} - {""}) == len(reply.calls)


@pytest.mark.parametrize("api_format", APIS)
async def test_any_cut_gives_the_same_reply(provider, api_format):
    model = provider(api_format)
    for seed in range(80):
        reply, frames = invent(dice := random.Random(seed), api_format)
        data = b"".join(frame + dice.choice([b"", APIS[api_format].PING]) for frame in frames)
        data = dice.choice([b"", b"\xef\xbb\xbf"]) + data.replace(b"\n", dice.choice([b"\n", b"\r\n"]))
        check(assemble(model, dice.choice([data, data.rstrip()]), dice, shown := []), reply)
        assert "".join(event.text for event in shown if isinstance(event, TextDelta)) == reply.text


@pytest.mark.parametrize("api_format", APIS)
async def test_a_stream_that_ends_anywhere_gives_all_of_the_reply_or_none(provider, api_format):
    model, lost = provider(api_format), 0
    for seed in range(60):
        reply, frames = invent(dice := random.Random(seed), api_format)
        data = b"".join(frames)
        if message := assemble(model, data[: -int(dice.expovariate(1 / 500)) - 1], dice):
            check(message, reply)
        else:
            lost += 1
    assert lost > 10


def spoil(value, dice):
    if not (isinstance(value, dict | list) and value and dice.random() < 0.85):
        return dice.choice(JUNK)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = spoil(value[key], dice)
    return value


@pytest.mark.parametrize("api_format", APIS)
async def test_a_field_of_any_wrong_type_is_a_failure_in_words_at_worst(provider, api_format):
    model = provider(api_format)
    for seed in range(15):
        _, frames = invent(dice := random.Random(seed), api_format)
        frames = frames[:5] + frames[5:][-7:]
        for at in dice.choices([n for n, frame in enumerate(frames) if b"{" in frame], k=20):
            head, brace, rest = frames[at].partition(b"{")
            spoilt = head + json.dumps(spoil(json.loads(brace + rest), dice)).encode() + b"\n\n"
            with contextlib.suppress(RequestFailure):
                if message := assemble(model, b"".join([*frames[:at], spoilt, *frames[at + 1 :]]), dice):
                    assert json.loads(encode(message))["role"] == "assistant"
                    assert all(
                        isinstance(each.id, str) and isinstance(each.name, str) for each in message.calls
                    )
