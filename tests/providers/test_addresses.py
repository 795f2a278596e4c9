"""From settings to a server: the provider, its URL, its key, proxies and TLS."""

import asyncio
import shutil
import socket
import ssl

import pytest

from tests.features.safety.sandbox.network.servers import UserProxy
from tests.harness import KEY
from tests.modelserver import call
from tests.modelserver.distant import make_certificate
from tests.providers.asking import ask, failure
from weebill.core import events
from weebill.core.errors import ConfigError
from weebill.providers.address import parse_address, parse_url
from weebill.providers.no_provider import NotConfigured
from weebill.providers.proxies import proxy_for

NAME = "model.invalid"  # Reserved, and known only to the proxy below.


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("anthropic", "", "https://api.anthropic.com/v1"),
        ("anthropic", "https://gate.test/anthropic/", "https://gate.test/anthropic/v1"),
        ("anthropic", " 'HTTP://Gate.test:80/v1/messages' ", "http://gate.test/v1"),
        ("openai", "localhost:8000", "http://localhost:8000/v1"),
        ("openai", "gate.test/api/v1/", "https://gate.test/api/v1"),
        ("openai", "https://gate.test/v1beta/openai/", "https://gate.test/v1beta/openai"),
        ("openai", "https://me:secret@gate.test/x/chat/completions?v=1", "https://gate.test/x"),
        ("ollama", "", "http://127.0.0.1:11434"),
        ("ollama", "0.0.0.0", "http://127.0.0.1:11434"),
        ("ollama", ":99", "http://127.0.0.1:99"),
        ("ollama", "[::1]", "http://[::1]:11434"),
        ("ollama", "box/llm", "http://box:11434/llm"),
        ("ollama", "https://box", "https://box"),
        ("ollama", "http://box:11434/v1/", "http://box:11434"),
    ],
)
def test_base_urls(name, given, meant):
    assert str(parse_address(name, given, "base_url")) == meant


@pytest.mark.parametrize("url", ["ftp://box", "http://", "http://box:port", "http://a b", "http://[::1"])
async def test_a_bad_url_names_its_source(provider, url):
    with pytest.raises(ConfigError, match="OPENAI_BASE_URL is not an http"):
        provider(OPENAI_BASE_URL=url)


@pytest.mark.parametrize("api_format", ["anthropic", "chat", "responses", "ollama"])
async def test_v1_and_a_closing_slash_make_no_difference(provider, server, api_format):
    server.respond = "Hi."
    for end in ("", "/", "/v1", "/v1/"):
        await ask(provider(api_format, base_url=server.url + end))
    assert len({seen.path for seen in server.requests}) == 1


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({"ANTHROPIC_API_KEY": KEY}, "anthropic:claude-sonnet-5-6"),
        ({"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_MODEL": "opus"}, "anthropic:claude-opus-5-6"),
        ({"OPENAI_API_KEY": KEY}, "responses:gpt-6.2-sol"),
        ({"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "https://api.openai.com/v1"}, "responses:gpt-6.2-sol"),
        ({"OPENAI_API_KEY": KEY, "api": "chat", "model": "gpt-4.1"}, "chat:gpt-4.1"),
        ({"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, "model": "gpt-6-luna"}, "responses:gpt-6-luna"),
        ({"OPENAI_API_KEY": KEY, "OLLAMA_HOST": "box"}, "responses:gpt-6.2-sol"),
        ({"OLLAMA_HOST": "box", "model": "qwen3:8b"}, "ollama:qwen3:8b"),
        ({"ANTHROPIC_API_KEY": KEY, "model": "ollama:qwen3:8b"}, "ollama:qwen3:8b"),
        ({"OPENAI_BASE_URL": "https://gate.test", "model": "claude-opus-5"}, "chat:claude-opus-5"),
        ({"base_url": "http://box:8000", "model": "coder"}, "chat:coder"),
        ({"api_key": "sk-proj-0123456789"}, "responses:gpt-6.2-sol"),
    ],
)
async def test_what_is_set_picks_the_provider(provider, settings, chosen):
    assert provider(**settings).origin == chosen


async def test_a_missing_or_mangled_key(provider):
    with pytest.raises(NotConfigured, match="No model is configured"):
        provider()
    with pytest.raises(NotConfigured, match="Set OPENAI_API_KEY"):
        provider(provider="openai", ANTHROPIC_API_KEY=KEY)
    with pytest.raises(ConfigError, match="ANTHROPIC_API_KEY: the key has a character"):
        provider(ANTHROPIC_API_KEY="sk-“quoted”")


async def test_a_key_and_a_url_stay_with_the_provider_they_were_written_for(provider, home):
    (home / ".config/weebill").mkdir(parents=True)
    config = f'provider = "anthropic"\napi_key = "{KEY}"\nbase_url = "https://gate.test"\nmodel = "opus"\n'
    (home / ".config/weebill/config.toml").write_text(config)
    for other in (provider(spec="openai:", OPENAI_API_KEY="own"), provider(provider="openai", api_key="own")):
        assert (other.config.key, other.address.host, other.model) == ("own", "api.openai.com", "gpt-6.2-sol")
    assert "authorization" not in provider(spec="ollama:m").headers


@pytest.mark.parametrize(
    ("settings", "key", "bearer"),
    [
        ({"ANTHROPIC_API_KEY": f" {KEY}\n", "ANTHROPIC_AUTH_TOKEN": "shadowed"}, KEY, f"Bearer {KEY}"),
        ({"ANTHROPIC_AUTH_TOKEN": KEY}, None, f"Bearer {KEY}"),
        ({"ANTHROPIC_API_KEY": KEY, "auth": "x-api-key"}, KEY, None),
        ({}, None, None),
    ],
)
async def test_the_key_s_header_for_an_imitation_of_anthropic(provider, server, settings, key, bearer):
    server.script("Hi.")
    await ask(provider(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_CUSTOM_HEADERS="X-Team: a: b\n", **settings))
    sent = server.requests[0].headers
    assert (sent.get("x-api-key"), sent.get("authorization")) == (key, bearer)
    assert (sent["anthropic-version"], sent["x-team"]) == ("2023-06-01", "a: b")


async def test_anthropic_itself_gets_what_its_sdk_sends(provider):
    headers = provider(ANTHROPIC_API_KEY=KEY).headers
    assert (headers["anthropic-version"], headers["authorization"]) == ("2026-10-21", f"Bearer {KEY}")
    assert "x-api-key" not in headers


async def test_a_wrong_key_names_where_it_came_from(provider, server):
    server.key = "another"
    assert "Check OPENAI_API_KEY" in str(
        await failure(provider(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=KEY))
    )
    with pytest.raises(ConfigError, match="x-team"):
        provider("chat", headers={"x-team": "a\r\nhost: b"})


@pytest.mark.parametrize(
    ("url", "skipped", "used"),
    [
        ("https://a.corp.test", "", True),
        ("https://a.corp.test", "other.test, .CORP.test", False),
        ("https://a.corp.test:8443", "a.corp.test:8443", False),
        ("https://notcorp.test", "corp.test", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://a.corp.test", "*", False),
        ("https://localhost", "", False),
        ("http://a.corp.test", "", False),
    ],
)
def test_which_addresses_go_through_a_proxy(url, skipped, used):
    assert bool(proxy_for(parse_url(url, "url"), {"HTTPS_PROXY": "proxy:3128", "no_proxy": skipped})) is used


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    return make_certificate(tmp_path_factory.mktemp("tls") / "both.pem", NAME)


@pytest.fixture
async def relay(server, certificate):
    """A proxy, and a TLS front, that pass everything on to the model server. `heads` is what they saw."""
    tls, heads, tasks = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), [], []
    tls.load_cert_chain(certificate)

    async def copy(reader, writer):
        try:
            while data := await reader.read(65_536):
                writer.write(data)
        finally:
            writer.close()

    async def serve(reader, writer):
        tasks.append(asyncio.current_task())
        heads.append(head := await reader.readuntil(b"\r\n\r\n"))
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await writer.start_tls(tls)
            head = b""
        back, forth = await asyncio.open_connection("127.0.0.1", server.port)
        forth.write(head)
        await asyncio.gather(copy(reader, forth), copy(back, writer), return_exceptions=True)

    listeners = [await asyncio.start_server(serve, "127.0.0.1", ssl=each) for each in (None, tls)]
    yield *(f"127.0.0.1:{each.sockets[0].getsockname()[1]}" for each in listeners), heads
    for each in listeners:
        each.close()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.mark.parametrize(
    ("scheme", "first"), [("http", f"POST http://{NAME}/v1/messages "), ("https", f"CONNECT {NAME}:443 ")]
)
async def test_through_a_proxy(provider, server, relay, certificate, scheme, first):
    (proxy, _, heads), server.respond = relay, "Hi."
    variables = {f"{scheme.upper()}_PROXY": f"http://me:p%40ss@{proxy}", "SSL_CERT_FILE": str(certificate)}
    model = provider("anthropic", base_url=f"{scheme}://{NAME}", **variables)
    assert [(await ask(model)).text for _ in range(2)] == ["Hi.", "Hi."]
    (head,) = [head.decode() for head in heads]
    assert head.startswith(first) and "proxy-authorization: Basic bWU6cEBzcw==" in head
    assert scheme == "http" or (KEY not in head and "proxy-authorization" not in server.requests[0].headers)


async def test_a_private_authority_has_to_be_named(provider, server, relay, certificate):
    url, server.respond = f"https://{relay[1]}", "Hi."
    assert "SSL_CERT_FILE" in str(await failure(provider("anthropic", base_url=url))) and not server.requests
    assert (
        await ask(provider("anthropic", base_url=url, NODE_EXTRA_CA_CERTS=str(certificate)))
    ).text == "Hi."


@pytest.mark.parametrize("scheme", ["socks5", "SOCKS5H", "socks"])
async def test_models_and_fetches_go_through_a_socks_proxy_with_tls(
    make_host, server, env, relay, certificate, scheme
):
    server.script(call("WebFetch", url=f"https://{NAME}/v1/models"), "Done.")
    with UserProxy(int(relay[1].split(":")[1])) as proxy:
        env["all_proxy"] = f"{scheme}://me:p%40ss@127.0.0.1:{proxy.port}"
        env["NODE_EXTRA_CA_CERTS"] = str(certificate)
        driver = await make_host(base_url=f"https://{NAME}", auto_approve=True)
        assert (await driver.run("Go.")).text == "Done." and "test-model" in driver.results[0].text
        await driver.host.runner.close()
    assert proxy.seen == [f"SOCKS me:p@ss {NAME}:443"] * 2


@pytest.mark.parametrize(
    ("proxy", "words"),
    [("socks5://{}", "the proxy socks5://"), ("socks4://{}", "SOCKS4"), ("ftp://{}", "URL")],
)
async def test_a_proxy_that_cannot_be_used_is_named_and_spares_loopback(make_host, server, env, proxy, words):
    async def not_socks(reader, writer):
        await reader.read(100)
        writer.write(b"no")
        writer.close()

    fetches = [call("WebFetch", url=f"{base}/v1/models") for base in (f"http://{NAME}", server.url)]
    server.script(fetches, "Done.")
    async with await asyncio.start_server(not_socks, "127.0.0.1") as listener:
        env["ALL_PROXY"] = proxy.format(f"127.0.0.1:{listener.sockets[0].getsockname()[1]}")
        await (await make_host(auto_approve=True)).run("Go.")
    remote, local = server.requests[1].results
    assert words in remote and "test-model" in local


@pytest.mark.parametrize("content", [None, "not a certificate"])
async def test_a_certificate_file_that_cannot_be_loaded_is_a_warning(
    make_host, server, env, relay, certificate, tmp_path, content
):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    env |= {"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem"), "SSL_CERT_FILE": str(certificate)}
    server.script(*[call("WebFetch", url=f"https://{relay[1]}/v1/models?{n}") for n in range(2)], "Done.")
    driver = await make_host(base_url=f"https://{relay[1]}", auto_approve=True)
    assert (await driver.run("Go.")).text == "Done." and "test-model" in driver.results[0].text
    # Once for the model, and once for fetches.
    assert [text.split(":")[0] for text in driver.notices] == ["NODE_EXTRA_CA_CERTS"] * 2
    fresh = await make_host(base_url=f"https://{relay[1]}", model="test-model")
    assert "NODE_EXTRA_CA_CERTS: cannot load" in (await fresh.run("/doctor")).text


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "not-in-the-catalog"])
async def test_a_slow_first_connection_is_tried_again_with_more_time(provider, model):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It never answers the TLS handshake.
        url, seen = f"https://127.0.0.1:{silent.getsockname()[1]}", []
        error = await failure(
            provider("anthropic", base_url=url, model=model, connect_timeout=0.02), events=seen
        )
    reasons = [event.reason for event in seen if isinstance(event, events.Retrying)]
    assert reasons == ["No connection within 0.02 s.", "No connection within 0.04 s."]
    assert f"Cannot reach {url}" in str(error)


async def test_a_connection_that_the_server_closed_meanwhile_costs_no_retry(provider, server):
    model, server.respond = provider("anthropic", retries=0), "Hi."
    await ask(model)
    server.stop()
    server.start()
    assert (await ask(model)).text == "Hi."
