"""Many sessions on the page, in Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser import BROWSERS, click, say, serving
from tests.features.work.agents.cast import Cast, git
from tests.harness import needs
from tests.modelserver import Reply, call

pytestmark = needs(*BROWSERS)

LINES = "".join(f"line {n}\n" for n in range(1, 10))
RECORD_NOTIFICATIONS = """
window.notified = [];
window.Notification = class {
  static permission = "granted";
  constructor(title, { body }) { notified.push(`${title}: ${body}`); }
};"""


def shell(command):
    return call("Bash", command=command)


@pytest.mark.timeout(300)
def test_three_worktrees_at_once_are_reviewed_and_merged(page, command_line, workspace, env, server):
    file = workspace / "f"
    file.write_text(LINES)
    for words in ("init -q", "add .", "commit -qm first"):
        git(workspace, *words.split())
    go = threading.Event()

    def held(step):
        return lambda seen: (go.wait(60), step)[1]

    cast = Cast(
        server,
        Alpha=[held(shell("sed -i s/line.1/alpha/ f")), "Done.", shell("sed -i s/alpha/ALPHA/ f")],
        Beta=[held(shell("touch asks")), "Done."],
        Gamma=[held(shell("sed -i s/line.1/gamma/ f")), "Done.", shell("sed -i '1,/^>>>/c both' f")],
    )
    with (
        serving(command_line("--allow=Bash(sed *)", "--allow=Edit(f)"), workspace, env) as link,
    ):
        page.add_init_script(RECORD_NOTIFICATIONS)
        page.goto(link)
        panel, prompt = page.get_by_role("complementary"), page.get_by_label("Prompt", exact=True)
        question = page.get_by_role("alertdialog")

        def row(title):
            return page.get_by_label("Open sessions").get_by_role("button", name=title)

        def look_at(title):
            row(title).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(title)

        # All three work at once. The sidebar, the title and a notification tell what became of each.
        for title in cast.scripts:
            click(page, "New worktree")
            expect(row("Untitled").and_(page.locator("[aria-current=true]"))).to_contain_text("task-")
            expect(page.get_by_role("heading", level=1)).to_have_text("New session")
            say(page, title)
            expect(row(title)).to_contain_text("Working")
        prompt.fill("a draft for Gamma")
        go.set()
        expect(row("Beta")).to_contain_text("Needs you")
        expect(row("Alpha")).to_contain_text(re.compile(r"Idle\$0\.\d*[1-9]"))
        expect(page).to_have_title("● 1 needs you · Gamma · Weebill")
        notified = set(page.evaluate("notified"))
        assert notified == {"Weebill needs you: Beta", "Weebill has finished: Alpha"}
        assert git(workspace, "status", "-s") == ""

        look_at("Beta")
        expect(prompt).to_have_value("")
        click(question, "Yes")
        click(page, "Review")
        expect(panel).to_contain_text("asks: added")
        click(page, "Merge")
        expect(panel).to_contain_text("Merged into the workspace")

        # Comments on two lines outlast a reload, and go as one prompt.
        look_at("Alpha")
        for line, words in (("line 1", "In capitals"), ("removed line 1", "Why did this go?")):
            click(panel, f"Comment on {line}")
            page.keyboard.insert_text(words)
        page.reload()
        click(page, "Send comments")
        click(page, "Review")
        expect(panel).to_contain_text("ALPHA")
        assert "f:1\n> alpha\nIn capitals\n\nf:1 (a removed line)\n> line 1\nWhy did this go?" in cast.heard(
            "Alpha"
        )
        click(page, "Merge")
        expect(panel).to_contain_text("Merged into the workspace")

        # The third is in conflict now. Its agent resolves that, and its merge is undone.
        look_at("Gamma")
        expect(prompt).to_have_value("a draft for Gamma")
        expect(panel).to_contain_text("In conflict with the workspace: f")
        click(page, "Resolve with the agent")
        click(page, "Merge")
        expect(panel).to_contain_text("Merged into the workspace")
        assert file.read_text() == LINES.replace("line 1", "both") and (workspace / "asks").exists()
        assert len(git(workspace, "worktree", "list").splitlines()) == 1
        click(page, "Undo merge")
        click(question, "Yes")
        expect(panel).to_contain_text("The merge is undone")
        assert file.read_text() == LINES.replace("line 1", "ALPHA") and (workspace / "asks").exists()


def test_what_was_typed_stays_with_its_session(page, command_line, workspace, env, server):
    Cast(server, Alpha=["Done."], Beta=[Reply("Working on it", stall=True)])
    prompt, title = page.get_by_label("Prompt", exact=True), page.get_by_role("heading", level=1)
    sidebar = page.get_by_role("navigation")
    page.on("dialog", lambda dialog: dialog.accept())
    with serving(command_line(), workspace, env) as link:
        page.goto(link)
        say(page, "Alpha")
        expect(page.get_by_role("log")).to_contain_text("Done.")
        prompt.fill("for Alpha")
        click(page, "New session")
        expect(title).to_have_text("New session")
        say(page, "Beta")
        expect(sidebar).to_contain_text("Working")
        say(page, "unread")
        expect(page.get_by_role("region", name="Waiting")).to_be_visible()
        prompt.fill("for Beta")

        sidebar.get_by_role("listitem").filter(has_text="Beta").get_by_label("Close session").click()
        expect(title).to_have_text("Alpha")
        expect(prompt).to_have_value("for Alpha")
        sidebar.get_by_role("button", name="Beta").click()
        expect(prompt).to_have_value("unread\n\nfor Beta")

        page.goto(link)  # Which shows the first session.
        expect(prompt).to_have_value("for Alpha")
        with page.expect_event("load"):  # In one step, so before the server has answered.
            sidebar.get_by_role("button", name="Beta").evaluate("row => (row.click(), location.reload())")
        expect(title).to_have_text("Beta")
        expect(prompt).to_have_value("unread\n\nfor Beta")
