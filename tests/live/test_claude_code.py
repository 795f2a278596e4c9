"""Plugins that the real Claude Code has installed into a scratch home. See docs/contributing/testing.md."""

import subprocess

import pytest

from tests.features.claude_setup import check_whole, make_marketplace, make_plugin
from tests.features.setup_files import skill
from tests.live.round_trip import LIVE

pytestmark = pytest.mark.skipif(not LIVE.get("CLAUDE"), reason="set WEEBILL_LIVE_CLAUDE to its program")
NO_TRAFFIC = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}


@pytest.mark.parametrize(("scope", "moved"), [("user", False), ("project", False), ("local", True)])
async def test_a_plugin_that_it_installed_works_whole(
    make_host, server, env, home, workspace, tmp_path, scope, moved
):
    def claude(*arguments):
        argv = [LIVE["CLAUDE"], "plugin", *arguments]
        subprocess.run(argv, cwd=workspace, env=env | NO_TRAFFIC, check=True, timeout=60)

    folder = tmp_path / "moved" if moved else home / ".claude"
    if moved:
        env["CLAUDE_CONFIG_DIR"] = str(folder)
    loose = {"name": "loose", "source": "./", "strict": False, "skills": ["./skills/one"]}
    market = make_marketplace(tmp_path / "market", {"name": "kit", "source": "./plugins/kit"}, loose)
    make_plugin(market / "plugins/kit")
    skill(market, "one", description="One"), skill(market, "two", description="Two")
    claude("marketplace", "add", str(market))
    claude("install", "kit@team", "--scope", scope)
    claude("install", "loose@team")

    root = folder / "plugins/cache/team/kit/1.0.0"
    driver = await check_whole(make_host, server, root, trust=scope != "user")
    assert [name for name in driver.host.status.skills() if name.startswith("loose:")] == ["loose:one"]
    claude("disable", "kit@team", "--scope", scope)
    assert "kit:greet" not in (await make_host(trust=True)).host.status.skills()
