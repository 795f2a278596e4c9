"""In Chromium: typing never consents, nothing typed is lost, and what the page shows is true."""

import base64
import threading
import tomllib

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser import BROWSERS, click, say, serving
from tests.frontends.terminal.test_images import colors, png
from tests.harness import KEY, needs
from tests.modelserver import ModelServer, Reply, call

pytestmark = [needs(*BROWSERS), pytest.mark.timeout(300)]
DROP = """data => {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], "a.png", { type: "image/png" }));
    document.querySelector("header").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
IMAGES_KEPT = "async () => (await (await caches.open('drafts')).keys()).length"


def parts(page):
    return page.get_by_role("log"), page.get_by_role("alertdialog"), page.get_by_label("Prompt", exact=True)


def idle(page):
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_hidden()


def test_consent(page, command_line, workspace, env, server):
    log, question, prompt = parts(page)
    command = "mkdir made && " + "echo a rather long step && " * 8 + "echo git push"
    server.script(
        call("Bash", command=command),
        call("AskUser", question="How **many**?", options=["One", "Two", "Three"]),
        Reply("Working on it", stall=True),
    )
    page.set_viewport_size({"width": 360, "height": 640})
    with serving(command_line(), workspace, env) as link:
        page.goto(link)
        say(page, "go")
        expect(question.get_by_role("button", name="Yes")).to_be_enabled()
        expect(question.locator(".code", has_text="git push")).to_be_in_viewport(ratio=1)
        for words in ("stop", "a no", "yes"):
            question.focus()
            page.keyboard.press(words[0])
            expect(question).to_contain_text("Press Enter to confirm")
            page.keyboard.type(words[1:])
            expect(prompt).to_have_value(words)
            prompt.fill("")
        assert not list(workspace.iterdir())
        question.press("y")
        page.keyboard.press("Enter")

        expect(question.locator("strong")).to_have_text("many")
        question.press("3")
        page.keyboard.type(" workers please\n")
        expect(log).to_contain_text("Working")
        assert server.requests[2].results == ["The user answered: 3 workers please"]

        # What is queued shows, and Esc, wherever the focus is, gives it back unrun.
        say(page, "!touch x")
        say(page, "/clear ")
        expect(page.get_by_role("region", name="Waiting")).to_contain_text("Queued:!touch xQueued:/clear")
        log.click()
        page.keyboard.press("Escape")
        expect(prompt).to_have_value("!touch x\n\n/clear")
        expect(log).to_contain_text("Stopped.")
        idle(page)
    assert [file.name for file in workspace.iterdir()] == ["made"]


def test_nothing_typed_is_lost(page, command_line, workspace, env, server):
    log, question, prompt = parts(page)
    image, field = page.get_by_label("Remove image"), page.get_by_label("Your answer")
    hold = threading.Event()
    server.script(
        call("Write", file_path="a.txt", content="a"),
        "Written.",
        call("ExitPlanMode", plan="The *first* plan"),
        Reply("Starting now", hold=hold),
    )
    with serving(command_line(), workspace, env) as link:
        page.goto(link)
        expect(prompt).to_be_visible()
        page.evaluate(DROP, base64.b64encode(png("red")).decode())
        expect(image).to_be_visible()
        click(page, "Send")  # An image alone.
        field.fill("then use tabs")
        assert colors(server.requests[0]) == [(255, 0, 0)]

        page.evaluate(DROP, base64.b64encode(png("blue")).decode())
        expect(image).to_be_visible()
        say(page, "and this")
        expect(page.get_by_role("region", name="Waiting")).to_contain_text("and this")
        click(page, "Take back")
        expect(image).to_be_visible()
        while not page.evaluate(IMAGES_KEPT):
            pass
        page.reload()
        expect(image).to_be_visible()
        expect(prompt).to_have_value("and this")
        expect(field).to_have_value("then use tabs")
        click(question, "Yes")
        expect(log).to_contain_text("Written.")
        assert "then use tabs" in server.requests[1].text

        idle(page)
        say(page, "/plan Tidy up")
        click(question, "Edit the plan")
        assert colors(server.requests[2]) == [(0, 0, 255)]
        question.get_by_label("Text").fill("The *better* plan")
        page.reload()
        expect(question.get_by_label("Text")).to_have_value("The *better* plan")
        click(question, "Save")
        click(question, "Yes, start")
        expect(log).to_contain_text("Starting")
        expect(log.locator("em")).to_have_text("better")
        hold.set()


def test_what_it_shows_is_true(page, command_line, workspace, env, server):
    log, question, _ = parts(page)
    panel, sidebar = page.get_by_role("complementary"), page.get_by_role("navigation")
    (workspace / "run.sh").write_text("true\n")
    (workspace / "big.log").write_text("first\n" + ("line " * 200 + "\n") * 2000 + "the very end\n")
    Image.effect_noise((1300, 1300), 90).save(workspace / "photo.png", compress_level=0)
    make = r"chmod +x run.sh; printf '\0' > a.bin; touch empty; for n in $(seq 45); do echo $n > z$n; done"
    server.script(
        call("Agent", description="Look", prompt="Look around."),
        call("Glob", pattern="*.sh"),
        "One **script**.",
        call("Bash", command=make),
        call("TodoWrite", todos=[{"content": "Count the scripts", "status": "completed"}]),
        Reply(status=401, error="Not like that"),
    )
    with serving(command_line("--auto-approve"), workspace, env) as link:
        page.goto(link)
        say(page, "go")
        expect(log).to_contain_text("Not like that")
        idle(page)
        say(page, "!echo made $((40 + 5))")
        expect(log).to_contain_text("made 45")
        idle(page)
        before = log.inner_text()

    with serving(command_line("--continue"), workspace, env) as link:
        page.goto(link)
        expect(log).to_contain_text("Count the scripts")
        expect(log).to_have_text(before, use_inner_text=True)
        log.get_by_role("button", name="Look").click()
        expect(log).to_contain_text("Glob(*.sh)")
        expect(log.locator("strong")).to_have_text("script")

        click(page, "Files")
        panel.get_by_role("button", name="big.log").click()
        expect(panel).to_contain_text("the very end")
        click(panel, "Back to the files")
        panel.get_by_role("button", name="photo.png").click()
        expect(panel.get_by_alt_text("photo.png")).not_to_have_js_property("naturalWidth", 0)
        click(panel, "Back to the files")
        (workspace / "mine.txt").write_text("saved")
        expect(panel).to_contain_text("mine.txt")

        click(panel, "Changes")
        expect(panel.get_by_role("button", name="View ")).to_have_count(48)
        expect(panel).to_contain_text("mode 644 to 755")
        panel.get_by_label("Undo a.bin").evaluate("button => (button.click(), button.click())")
        click(question, "Yes")
        expect(log).to_contain_text("Undid")
        idle(page)
        assert log.inner_text().count("/undo a.bin") == 1 and not (workspace / "a.bin").exists()

        before = log.inner_text()
        server.script("{}")
        click(sidebar, "Hatch a companion")
        click(sidebar, "Play")
        expect(sidebar.get_by_label("Companion")).to_contain_text("happiness")
        assert log.inner_text() == before
        say(page, "/buddy mute")
        expect(sidebar.get_by_label("Companion")).to_be_hidden()


def test_it_speaks_as_a_page(page, command_line, workspace, env, home, server):
    log, question, _ = parts(page)
    dialog = page.get_by_role("dialog")
    with ModelServer() as gone:
        dead = gone.url
    server.script(call("Write", file_path="a.txt", content="theirs\n"), "Written.")
    with serving(command_line(api_format=None), workspace, env) as link:
        page.goto(link)
        say(page, "Write it")
        click(question, "Dismiss")
        expect(log).to_contain_text("No model is configured.")
        assert "export" not in log.inner_text() and "--" not in log.inner_text()

        click(log, "Open settings")
        dialog.get_by_label("Most tokens in a reply").fill("4,000")
        dialog.get_by_label("Provider").select_option("openai")
        dialog.get_by_label("Address").fill(dead)
        dialog.get_by_label("Model", exact=True).fill("test-model")
        dialog.get_by_label("API key").fill(KEY)
        dialog.get_by_label("Session budget").fill("$5")
        page.mouse.click(5, 5)
        click(dialog, "Save")
        expect(dialog).to_contain_text("Cannot reach")
        page.keyboard.press("Escape")
        click(log, "Open settings")
        dialog.get_by_label("Address").fill(server.url)
        click(dialog, "Save")
        expect(dialog).to_be_hidden()
        stored = tomllib.loads((home / ".config/weebill/config.toml").read_text())
        assert (stored["max_cost"], stored["anthropic"], stored["provider"]) == (
            5,
            {"max_tokens": 4000},
            "openai",
        )

        click(log, "Retry")
        click(question, "Yes")
        expect(log).to_contain_text("Written.")
        (workspace / "a.txt").write_text("mine\n")
        idle(page)
        say(page, "/undo ")
        expect(log.get_by_role("button", name="Skip")).to_be_visible()
        assert "--" not in log.inner_text()
        click(log, "Overwrite")
        click(question, "Yes")
        expect(log).to_contain_text("Undid")
        assert not (workspace / "a.txt").exists()
