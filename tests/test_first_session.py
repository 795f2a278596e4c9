"""Follows docs/learn/first-session.md in a real shell, with a scripted model."""

import re
from pathlib import Path

from tests.harness import KEY, needs
from tests.modelserver import call
from tests.terminal import Terminal

ROOT = Path(__file__).parent.parent
SHELL_PROMPT = "exit code $?>"
READ = [call("Read", file_path="test_cart.py"), call("Read", file_path="cart.py")]
FIXED = "round(subtotal * (100 - discount) / 100)"
EDIT = call("Edit", file_path="cart.py", old_string="subtotal - discount", new_string=FIXED)


def lines_of_the_page():
    """Each line in a code block is typed in the `shell`, typed in `weebill`, or `shown` by it."""
    page = (ROOT / "docs/learn/first-session.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", page):
        for line in block.splitlines():
            if language == "sh":
                yield "shell", line
            else:
                yield ("weebill", line[2:]) if line.startswith("› ") else ("shown", line)


def run_in_shell(terminal, line):
    terminal.wait(lambda: re.fullmatch(r"exit code \d+>", terminal.caret_row))
    assert terminal.caret_row == "exit code 0>", terminal.text
    terminal.send(line + "\r")
    terminal.wait(lambda: f"0> {line}" in terminal.text)


def type_in_weebill(terminal, line):
    if len(line) == 1:
        terminal.wait(lambda: "a letter then enter" in terminal.visible)
        terminal.send(line + "\r")
    else:
        terminal.idle()
        terminal.enter(line)


def wait_for_output(terminal, line):
    """Only what follows the last thing typed counts, since the page shows some lines twice."""
    terminal.wait(
        lambda: line in re.split(r"(?m)^(?:exit code 0>|›) (?!Ask anything)[\w/]", terminal.text)[-1]
    )


@needs("bwrap")
def test_the_first_session_goes_as_the_page_says(server, env, home):
    server.script(READ, EDIT, call("Bash", command="python3 -m unittest -q"), "Fixed.")
    server.script(call("Bash", command="rm test_cart.py"), "Deleted.")
    server.script(READ, EDIT, "Fixed.", "It took percent for cents.")
    variables = env | {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url, "PS1": SHELL_PROMPT + " "}
    terminal = Terminal(["bash", "--norc"], ROOT, variables, columns=120, rows=50)
    try:
        for kind, line in lines_of_the_page():
            if kind == "shown":
                wait_for_output(terminal, line)
            elif kind == "shell":
                run_in_shell(terminal, line)
            else:
                type_in_weebill(terminal, line)
        run_in_shell(terminal, "exit")
        assert terminal.exit_code() == 0
    finally:
        terminal.process.kill()  # An interactive bash ignores SIGTERM.
        terminal.close()
    assert "It took percent for cents." in terminal.text and server.pending == 0
    assert "Fix the discount." in server.requests[-1].text
    assert FIXED in (home / "shop/cart.py").read_text()
    assert (home / "shop/test_cart.py").read_bytes() == (ROOT / "examples/shop/test_cart.py").read_bytes()
