"""`doctor --live`, against a server that plays a model which does what it is asked, or fails to."""

import base64
import io
import re

import pytest
from PIL import Image, ImageColor

from tests.harness import APIS, KEY
from tests.modelserver import Reply, Usage, call


def able(seen):
    if seen.results:
        return f"The code is {seen.results[0]}."
    if "get_code" in seen.text:
        return call("get_code", box="blue")
    if png := re.search(rb"iVBOR[\w+/=]+", seen.raw):
        pixel = Image.open(io.BytesIO(base64.b64decode(png[0]))).getpixel((0, 0))
        return next(name for name in ("red", "green", "blue", "yellow") if ImageColor.getrgb(name) == pixel)
    return Reply("21", usage=Usage(20, 1, cache_read=5000)) if "shelf 3?" in seen.text else "Ready."


def statuses(report):
    return " ".join(probe["status"] for probe in report.data["probes"])


@pytest.mark.parametrize("api_format", APIS)
async def test_every_probe_is_a_request_that_the_strict_server_takes(make_host, server, api_format):
    server.respond = able
    report = await (await make_host(api_format)).run("/doctor --live")
    assert statuses(report) == "ok ok ok ok ok " + ("warning" if api_format == "ollama" else "ok")
    assert len(server.requests) == 6 and server.requests[5].extends(server.requests[4])


async def test_a_model_that_ignores_the_task_does_not_pass(make_host, server):
    server.respond = Reply("No.", usage=Usage(1000, 100))
    driver = await make_host()
    report = await driver.run("/doctor --live")
    assert statuses(report) == "warning failed skipped warning ok warning" and not report.data["ok"]
    assert report.data["cost"] == pytest.approx(5 * 0.003) and "at most about $" in driver.notices[0]


def test_a_refused_key_ends_the_probes_and_is_not_in_the_table(cli, server):
    server.respond = Reply(status=401, error=f"{KEY} is wrong")
    done = cli("doctor", "--live")
    assert (done.returncode, len(server.requests), done.stdout.count("skipped")) == (1, 1, 5)
    assert "refused the key" in done.stdout and KEY not in done.stdout + done.stderr
