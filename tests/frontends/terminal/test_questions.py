import re
import threading
import time

from tests.modelserver import Reply, call

UP, DOWN = "\x1b[A", "\x1b[B"
ASK = """
    @host.command("ask", "")
    async def ask(invocation):
        answer = await host.agent.ask(eval(invocation.text and QUESTIONS[int(invocation.text)]))
        return f"got {answer and (answer.key, answer.text)}"
    QUESTIONS = [
        'Question("choice", "Which?", [Option(f"k{n}", f"model {n}", f"size{n}x") for n in range(5000)])',
        'Question("choice", "Which?", [Option("a", "Apple"), Option("b", "Berry")], text="")',
        'Question("text", "Your key", text="", secret=True)',
        'Question("edit", "The plan", text="old plan")',
    ]
"""


def write(name="a.txt"):
    return call("Write", file_path=name, content="new\n")


def test_the_offered_rule_is_edited_in_place(start, server, workspace):
    server.script(call("Bash", command="mkdir -p a"), "Made.")
    terminal = start()
    terminal.enter("go")
    terminal.wait("r  Edit the rule")
    terminal.send("r\r")
    terminal.wait("› Bash(mkdir *)")
    terminal.send("\x7f\x7f-p *)")
    terminal.wait("› Bash(mkdir -p *)")
    terminal.send("\r")
    terminal.wait("s  Save for this workspace: Bash(mkdir -p *)")
    terminal.send("s\r")
    terminal.wait("Made.")
    assert "Bash(mkdir -p *)" in (workspace / ".weebill.toml").read_text() and (workspace / "a").is_dir()


def test_typing_does_not_answer_an_approval(start, server, workspace):
    hold = threading.Event()
    server.script(Reply("I will write it.", calls=[write()], hold=hold), "Understood.")
    terminal = start()
    terminal.enter("go")
    terminal.wait("I will")
    terminal.send("and keep it tid")
    terminal.draft("and keep it tid")
    hold.set()
    terminal.wait("│ Write(a.txt)")
    time.sleep(0.05)
    terminal.send("y")
    terminal.wait("y  Yes")
    # Nor does going on with the sentence after a pause.
    terminal.send("y")
    terminal.send("es")
    terminal.draft("and keep it tidyyes")
    terminal.wait("y  Yes")
    terminal.send(DOWN * 2)
    terminal.wait("› n  No")
    assert not (workspace / "a.txt").exists()
    terminal.send("\r")
    terminal.wait("Understood.")
    terminal.draft("and keep it tidyyes")
    assert not (workspace / "a.txt").exists()


def test_slow_words_answer_nothing(start, server, workspace):
    server.script(call("Bash", command="mkdir a"), "Made.")
    terminal = start()
    terminal.enter("go")
    terminal.wait("y  Yes")
    terminal.send("s")
    terminal.wait("› s  Save")
    terminal.send("a")
    terminal.draft("sa")
    terminal.wait(lambda: "↑↓ then enter" in terminal.visible)  # The pause is over, and the options are back.
    terminal.send("y\r")
    terminal.wait("next step › say")  # Enter sends the words, and answers nothing.
    terminal.wait(lambda: "a letter then enter" in terminal.visible)
    assert not list(workspace.iterdir())
    terminal.send("yes\r")
    terminal.wait("Made.")
    assert [file.name for file in workspace.iterdir()] == ["a"]
    assert server.requests[1].text.endswith("say")


def test_an_answer_that_comes_too_early_is_neither_taken_nor_sent(start, server, workspace):
    hold = threading.Event()
    server.script(Reply("I will write it.", calls=[write()], hold=hold), "Understood.")
    terminal = start()
    terminal.enter("go")
    terminal.wait("I will")
    terminal.send("y")
    terminal.draft("y")
    hold.set()
    terminal.wait("│ Write(a.txt)")
    terminal.send("\r")
    terminal.wait("y  Yes")
    terminal.send(DOWN * 2 + "\r")
    terminal.wait("Understood.")
    terminal.draft("y")
    assert not (workspace / "a.txt").exists()


def test_in_plain_lines_a_sentence_grants_no_rule(start, server, workspace):
    server.script(call("Bash", command="mkdir a"), "Made.")
    terminal = start("go", ready=False, TERM="dumb")
    terminal.wait("s  Save")
    terminal.send("a better way exists\r")
    terminal.wait("Type one of")
    terminal.send("y and be quick\r")
    terminal.wait("Made.")
    assert (workspace / "a").is_dir() and "and be quick" in server.requests[1].text


def test_yes_no_with_words_and_escape(start, server, workspace):
    server.script(write(), write("b.txt"), write("c.txt"))
    terminal = start()
    terminal.enter("go")
    terminal.wait("y  Yes")
    assert "1 + new" in terminal.visible
    terminal.send("y\r")
    terminal.wait(lambda: "Write(b.txt)" in terminal.visible and "y  Yes" in terminal.visible)
    terminal.send("\t")
    terminal.enter("call it c.txt")
    terminal.wait("│ Write(c.txt)")
    assert "call it c.txt" in server.requests[2].results[0]
    terminal.send("\x1b")
    terminal.wait("Interrupted.")
    assert [file.name for file in workspace.iterdir()] == ["a.txt"]
    assert len(server.requests) == 3


def test_words_for_the_model_choose_no_option_and_a_resume_shows_the_stop(start, server):
    server.script(
        call("AskUser", question="Which?", options=["No tests", "All"]), Reply("Hm, so", stall=True)
    )
    terminal = start()
    terminal.enter("go")
    terminal.wait("2. All")
    terminal.send("no\r")
    terminal.wait("Hm")
    assert server.requests[1].results == ["The user answered: no"]
    terminal.send("\x1b")
    terminal.wait("Interrupted.")
    terminal.enter("/clear")
    terminal.idle()
    terminal.enter("/resume 1")
    terminal.wait(lambda: terminal.text.count("Interrupted.") == 2)


def test_a_command_taller_than_the_screen_is_shown_whole(start, server):
    lines = [f"touch file{number}" for number in range(60)]
    server.script(call("Bash", command="\n".join(lines) + " #\x1b[2K\rhidden\u202e " + "w" * 70 + "!"))
    terminal = start(size=(40, 15))
    terminal.enter("go")
    terminal.wait("y  Yes")
    shown = terminal.text.replace("\n│ ", "")
    assert "".join(lines) + r" #\x1b[2K\rhidden\u202e" in shown
    assert "w" * 70 + "!" in shown
    assert "lines above" in terminal.visible
    assert terminal.text.count("file30") == 1


def test_pickers_text_and_the_editor(start):
    terminal = start(setup=ASK, EDITOR="sed -i s/old/new/")

    def answer(number, seen, keys, shown, got):
        terminal.idle()
        terminal.enter(f"/ask {number}")
        terminal.wait(lambda: seen in terminal.visible)
        terminal.send(keys)
        terminal.wait(lambda: shown in terminal.visible)
        terminal.send("\r")
        terminal.wait(f"got {got}")

    answer(0, "1 of 5,000", UP, "› model 4999", ("k4999", ""))
    answer(0, "1 of 5,000", "SIZE321x", "› model 321 ", ("k321", ""))
    answer(1, "2. Berry", "2", "› Berry", ("b", ""))
    answer(1, "2. Berry", "a plum", "› Answer: a plum", ("", "a plum"))
    answer(2, "Your key", "hunter2", "› *******", ("", "hunter2"))
    assert terminal.raw.count(b"hunter2") == 1
    terminal.enter("/ask 3")
    terminal.wait("got ('', 'new plan')")
    terminal.enter("/ask 1")
    terminal.wait("2. Berry")
    terminal.send("\x1b")
    terminal.wait("got None")


def test_questions_at_the_start_and_from_children_take_turns(start):
    setup = """
        from weebill.core.policy import Narrowing
        @host.on_start.add
        async def ask():
            options = [Option("y", "Yes"), Option("n", "No")]
            children = [host.agent.spawn(name, Narrowing()) for name in ("scout", "coder")]
            asked = (child.ask(Question("approval", "Go on?", options)) for child in children)
            answers = await asyncio.gather(*asked)
            host.notice(" then ".join(answer.key for answer in answers))
    """
    terminal = start(setup=setup, ready=False)
    for name, key in (("scout", "y"), ("coder", "n")):
        terminal.wait(lambda name=name: f"{name}: Go on?\n  y  Yes" in terminal.visible)
        assert ("1 more question" in terminal.visible) == (name == "scout")
        terminal.send(f"{key}\r")
    terminal.wait("y then n")


def test_a_short_screen_loses_no_line_of_an_approval(start, server):
    server.script(call("Bash", command="touch one\ntouch two; echo begun; sleep 600"))
    terminal = start(size=(40, 12))
    terminal.enter("go")
    terminal.wait("y  Yes")
    assert "│ touch one\n│ touch two" in terminal.text and "y  Yes" in terminal.visible
    terminal.send("y\r")
    terminal.wait(lambda: "↳ Bash(touch one" in terminal.visible and "  begun" in terminal.visible)


def test_a_tall_diff_is_printed_once_and_leaves_no_hole(start, server):
    server.script(call("Write", file_path="a.txt", content="".join(f"row {n}\n" for n in range(20))), "Done.")
    terminal = start(size=(80, 34))
    terminal.enter("go")
    terminal.wait("y  Yes")
    terminal.send("y\r")
    terminal.wait("Done.")
    terminal.idle()
    assert terminal.text.count("row 19") == 1
    assert len(terminal.visible.rstrip().split("\n")) >= 31


def test_escape_stops_a_background_worker_that_would_ask_again(start, server):
    server.script(call("Agent", description="Notes", prompt="WORK", background=True))
    server.respond = lambda seen: write() if "WORK" in seen.messages[0].text else "Started."
    terminal = start()
    terminal.enter("go")
    terminal.wait("y  Yes")
    terminal.send("\x1b")
    terminal.idle()
    terminal.enter("/agents")
    terminal.wait(lambda: re.search(r"code-1 .*(stopped|killed)", terminal.text))
