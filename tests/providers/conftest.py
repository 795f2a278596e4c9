import pytest

from tests.harness import api_settings
from tests.providers.recorder import Recorder
from weebill import providers
from weebill.config.layers import Layer
from weebill.config.settings import Settings


@pytest.fixture
def start(make_host):
    """A host that retries at once, with a tool `Echo` whose calls are listed in `driver.echoed`."""

    async def make(api_format, **settings):
        echoed = []

        def setup(host):
            @host.tool(read_only=True)
            async def Echo(text: str) -> str:
                """Says it back."""
                echoed.append(text)
                return text

        driver = await make_host(api_format, setup=setup, **{"retry_delay": 0, "profile": "full", **settings})
        driver.echoed = echoed
        return driver

    return make


@pytest.fixture
async def provider(workspace, env, server):
    """`provider(api_format, **settings)` is a provider with no host. Capitalised settings are variables."""
    made = []

    def make(api_format=None, spec="", **settings):
        variables = {name: settings.pop(name) for name in list(settings) if name.isupper()}
        flags = {"retry_delay": 0, **(api_settings(api_format, server) if api_format else {}), **settings}
        made.append(
            providers.create(Settings(workspace, env | variables, Layer("flags", "flags", flags)), spec)
        )
        return made[-1]

    yield make
    for each in made:
        await each.close()


@pytest.fixture
def recorder():
    with Recorder() as running:
        yield running
