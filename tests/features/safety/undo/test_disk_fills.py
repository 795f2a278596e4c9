"""The disk fills in the middle of a call."""

import asyncio
import resource

import pytest

from tests.harness import UNANSWERED, until
from tests.modelserver import call

PATCH = "*** Begin Patch\n*** Add File: a\n+a\n*** Add File: b\n+b\n*** End Patch"


@pytest.fixture
def fill_after_one_change():
    """A host's `setup`. No file can grow during any change of a call but its first."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    async def fill(ctx, make, change):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]) if ctx.changes else limits)
        try:
            await make(change)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return lambda host: host.workspace.around_file_change.add(fill, -1000)


async def test_a_patch_is_taken_back_without_the_journal(start, fill_after_one_change, server, workspace):
    driver = await start(setup=fill_after_one_change)
    server.script(call("apply_patch", patch=PATCH), "Done.")
    await driver.run("Go.")
    assert "No file was changed" in driver.results[0].text and not list(workspace.iterdir())


async def test_an_interrupt_ends_a_question_within_a_write(start, fill_after_one_change, server, workspace):
    driver = await start(setup=fill_after_one_change, answers=[UNANSWERED])
    server.script(call("apply_patch", patch=PATCH))
    turn = asyncio.create_task(driver.run("Go."))
    await until(lambda: driver.questions)
    driver.host.runner.interrupt()
    try:
        await until(turn.done, 20)
    finally:
        driver.host.bus.answer(driver.questions[0].id, None)
    assert turn.result().outcome == "interrupted" and not list(workspace.iterdir())
