"""A real model makes a file through a tool call, and replies to the result.

See docs/contributing/testing.md.
"""

import pytest

from tests.harness import APIS
from tests.live.round_trip import LIVE, SECONDS, TRIES, round_trip

CHOSEN = LIVE.get("APIS", ",".join(APIS)).replace(",", " ").split()


@pytest.mark.skipif(not (LIVE.get("URL") and LIVE.get("MODEL")), reason="set WEEBILL_LIVE_URL and _MODEL")
@pytest.mark.timeout(TRIES * SECONDS)
@pytest.mark.parametrize("api_format", CHOSEN)
def test_a_tool_round_trip(api_format, tmp_path, env):
    round_trip(api_format, LIVE["URL"], LIVE["MODEL"], LIVE.get("KEY", ""), tmp_path, env)
