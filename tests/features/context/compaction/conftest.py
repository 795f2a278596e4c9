import pytest

from tests.features.context.compaction.working import add_fetch


@pytest.fixture
def start(make_host, server):
    async def make(api_format="anthropic", **settings):
        if (
            api_format == "anthropic" and server.window
        ):  # For a model outside the catalog, the server is asked.
            settings["model"] = "test-model"
        return await make_host(api_format, setup=add_fetch, **{"profile": "full", **settings})

    return make
