"""The page and a real model on Ollama, from the first run to an approved edit.

See docs/contributing/testing.md.
"""

import sys
import time

import pytest
from playwright.sync_api import expect

from tests.browser import BROWSERS, chromium, click, say, serving
from tests.harness import needs
from tests.live.round_trip import LIVE, PROMPT, SECONDS, TRIES


@needs(*BROWSERS)
@pytest.mark.skipif(not (LIVE.get("URL") and LIVE.get("MODEL")), reason="set WEEBILL_LIVE_URL and _MODEL")
@pytest.mark.timeout(TRIES * SECONDS)
def test_from_the_first_run_to_an_approved_edit(workspace, env):
    file = workspace / "hello.txt"
    with chromium() as browser, serving([sys.executable, "-m", "weebill"], workspace, env) as link:
        page = browser.new_page()
        log, question, dialog = (page.get_by_role(role) for role in ("log", "alertdialog", "dialog"))
        stop = page.get_by_role("button", name="Stop", exact=True)
        page.goto(link)
        expect(log.get_by_role("button", name="Choose a model")).to_be_visible()
        click(page, "Settings")
        dialog.get_by_label("Provider").select_option("ollama")
        dialog.get_by_label("Address").fill(LIVE["URL"])
        dialog.get_by_label("Model", exact=True).fill(LIVE["MODEL"])
        dialog.get_by_label("Most tokens in a reply").fill("1,000")
        click(dialog, "Save")
        expect(page.get_by_title("Switch the model")).to_have_text(LIVE["MODEL"])

        for attempt in range(1, TRIES + 1):  # A small model does not always make the call.
            say(page, PROMPT)
            expect(log.get_by_text(PROMPT, exact=True)).to_have_count(attempt, timeout=SECONDS * 1000)
            deadline = time.monotonic() + SECONDS
            while stop.is_visible() and not question.is_visible() and time.monotonic() < deadline:
                page.wait_for_timeout(500)
            if question.is_visible() and "Write(hello.txt)" in question.inner_text():
                break
            page.keyboard.press("Escape")  # Nothing else that the model asks for is approved.
            expect(stop).to_be_hidden()
        else:
            pytest.fail(f"The model never asked to write the file:\n{log.inner_text()}")
        expect(question).to_contain_text("hello world", ignore_case=True)
        assert not file.exists()
        click(question, "Yes")
        click(page, "Changes")
        expect(page.get_by_label("Undo hello.txt")).to_be_visible()
        assert "hello world" in file.read_text().lower()
