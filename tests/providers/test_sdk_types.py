"""Our requests, with all that they can hold, fit the types of the vendors' own SDKs."""

import pytest

from tests.modelserver import Reply, call
from tests.modelserver.client import png
from tests.modelserver.sdk_check import check_request
from tests.providers.asking import ask


@pytest.mark.parametrize(
    ("api_format", "settings"),
    [
        ("anthropic", {"effort": "high", "cache_ttl": "1h"}),
        ("anthropic", {"effort": "low", "model": "claude-haiku-4-5"}),
        ("chat", {"effort": "low", "max_tokens": 999}),
        ("responses", {"effort": "high"}),
        ("ollama", {"effort": "high"}),
    ],
)
async def test_requests_fit(start, server, workspace, api_format, settings):
    (workspace / "a.png").write_bytes(png(4))
    calls = [call("Read", file_path="a.png"), call("Read", file_path="missing")]
    thinking = None if api_format == "chat" else "Two files."  # OpenAI's own Chat has no field for it.
    server.script(Reply("Reading.", thinking, calls, redacted=True), call("Echo", text="x"), "Done.")
    server.respond = "A summary."
    name = settings.get("model") or {"anthropic": "claude-sonnet-5-6", "responses": "gpt-6.2-sol"}.get(
        api_format
    )
    driver = await start(api_format, models={name or "test-model": {"schemas": True}}, **settings)
    for line in ("Look.", "/compact", "Go on."):
        assert (await driver.run(line)).outcome == "done"
    await ask(driver.agent.provider, schema={"type": "object", "title": "held"}, temperature=0)
    assert len(server.requests) == 6 and b'"held"' in server.requests[-1].raw
    for seen in server.requests:
        check_request(seen)
