import pytest

from tests.browser import chromium
from tests.frontends.web.site import Site
from tests.harness import api_settings
from weebill import app
from weebill.config.layers import Layer
from weebill.frontends.web.server import Server


@pytest.fixture
async def make_site(workspace, env, server):
    """`await make_site(**settings)` serves an in-process host, and gives a client that has the token."""
    made = []

    async def make(api_format="anthropic", **settings):
        flags = Layer(
            "flags", "flags", {**(api_settings(api_format, server) if api_format else {}), **settings}
        )
        host = app.build(options := app.Options(workspace=workspace, env=env, flags=flags), "web")
        made.append(site := Site(host, Server(host, options, 0)))
        site.server.sessions.first.attend()
        await host.runner.start()
        await site.server.start()
        return site

    yield make
    for site in made:
        await site.close()
        await site.host.runner.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce") as context:
        problems = []
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        yield page
    assert not problems
