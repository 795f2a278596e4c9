import itertools
import json
import re
import textwrap

import pytest

from tests.modelserver import Reply, call
from weebill.core import events
from weebill.core.session import encode

CALC = "import math\n\n\ndef add(a, b):\n    return a - b\n\n\ndef root(a):\n    return math.sqrt(a)\n"
ADD = "def add(a, b):\n    return a + b\n"
FIXED = CALC.replace("a - b", "a + b")


def step(kind, **fields):
    return json.dumps({"step": kind, **fields})


def block(text):
    return f"```python\n{text}```"


def kinds(seen):
    return [each["properties"]["step"]["enum"][0] for each in seen.body["format"]["anyOf"]]


def is_cached(requests):
    """Whether each begins with the one before, but for that one's closing question."""
    return all(
        later.system == earlier.system and later.text.startswith(earlier.text.rpartition("\n\n")[0])
        for earlier, later in itertools.pairwise(requests)
    )


WRITE, DONE = step("write", file="calc.py"), step("answer", text="Done.")


@pytest.fixture
def calc(workspace):
    (workspace / "calc.py").write_text(CALC)
    return workspace / "calc.py"


@pytest.fixture
def lean(make_host):
    """A host on a server that can hold replies to a schema."""
    return lambda **settings: make_host("ollama", **{"profile": "lean", "auto_approve": True, **settings})


@pytest.mark.parametrize(("window", "profile"), [(8_192, "lean"), (64_000, "full")])
async def test_the_profile_follows_the_model(make_host, server, window, profile):
    server.script("Hello.")
    driver = await make_host("chat", context_window=window)
    await driver.run("hello")
    assert driver.agent.session.state["profile"] == profile
    assert (server.requests[0].tools == ["Read", "Glob", "Grep", "Edit", "Write", "Bash"]) == (
        profile == "lean"
    )


async def test_prompt_and_tools_take_at_most_3000_bytes(make_host, lean, server):
    server.script("Hello.", DONE)
    await (await make_host("chat", profile="lean", answers=[])).run("hello")
    await (await lean(answers=[])).run("hello")
    with_tools, with_steps = server.requests
    assert len(encode(with_tools.system) + encode(with_tools.body["tools"])) <= 3000
    assert len(encode(with_steps.system + with_steps.last) + encode(with_steps.body["format"])) <= 3000


async def test_another_profile_waits_for_a_new_session(make_host, server):
    server.script("Hello.", "Again.")
    first = await make_host("chat", profile="lean")
    await first.run("hello")
    await first.host.runner.close()
    second = await make_host("chat", profile="full", resume="1")
    await second.run("again")
    assert server.requests[1].extends(server.requests[0])
    assert any("/clear" in notice for notice in second.notices)


async def test_instructions_and_memory_come_along_within_bounds(lean, server, workspace):
    (workspace / "AGENTS.md").write_text("Use tabs.\n" + "More rules.\n" * 400)
    driver = await lean(context_window=8192)
    await driver.run("/remember I like short answers")
    server.script(DONE)
    await driver.run("hello")
    system = server.requests[0].system
    assert "Use tabs." in system and "short answers" in system and len(system) < 4000
    assert any("only the first" in notice for notice in driver.notices)


async def test_named_files_are_attached_unless_closed_or_outside(lean, server, calc, workspace):
    for name in ("closed.txt", "asked.txt", "../outside.txt"):
        (workspace / name).write_text("dummy value")
    (workspace / "my notes.md").write_text("buy seed")
    server.script(DONE, DONE)
    prompt = 'See calc.py, "my notes.md", closed.txt, ../outside.txt and gone.py.'
    await (await lean(permissions={"deny": ["Read(closed.txt)"]})).run(prompt)
    await (await lean(permissions={"ask": ["Read(asked.txt)"]})).run("See asked.txt")
    first, second = (seen.last for seen in server.requests)
    assert CALC in first and "buy seed" in first and first.index(prompt) > first.index("buy seed")
    assert "dummy value" not in first + second


async def test_a_fix_takes_a_step_and_a_code_block_and_each_request_extends_the_last(lean, server, calc):
    answer = 'Now it "adds" \U0001f426.'
    server.script(
        WRITE, block(FIXED), step("run", command="echo checked"), Reply(step("answer", text=answer), chunk=1)
    )
    driver = await lean()
    assert (await driver.run("Fix add in calc.py")).text == answer
    assert calc.read_text() == FIXED and "checked" in server.requests[-1].last
    assert "".join(event.text for event in driver.of(events.TextDelta)) == answer
    await driver.host.runner.close()
    server.script(DONE)
    await (await lean(resume="1")).run("Thanks")
    assert is_cached(server.requests) and "step" not in server.requests[1].text


async def test_a_step_asks_like_any_call(lean, server, calc):
    server.script(WRITE, block(FIXED), DONE)
    driver = await lean(auto_approve=False, answers=["n"])
    await driver.run("Fix add in calc.py")
    assert driver.questions[0].title == "Write(calc.py)" and calc.read_text() == CALC


async def test_plan_mode_has_no_step_that_writes(lean, server):
    server.script(DONE)
    await (await lean(mode="plan")).run("Plan it")
    assert kinds(server.requests[0]) == ["run", "read", "search", "answer"]


async def test_part_of_a_file_is_put_in_its_place(lean, server, calc):
    half = "def half(a):\n    return Fraction(a, 2)\n"
    server.script(WRITE, block(f"from fractions import Fraction\n{ADD}\n{half}\nprint(half(1))\n"), DONE)
    await (await lean()).run("Fix add in calc.py, and put half after root")
    assert (
        calc.read_text() == FIXED.replace("math\n", "math\nfrom fractions import Fraction\n") + f"\n\n{half}"
    )


async def test_a_function_goes_when_the_user_says_so(lean, server, calc):
    server.script(WRITE, block(ADD), DONE)
    await (await lean()).run("Remove root from calc.py")
    assert calc.read_text() == ADD


async def test_what_would_lose_code_is_not_written_and_the_user_is_told(lean, server, workspace):
    (workspace / "a.js").write_text(old := "function one() {}\nfunction two() {}\n")
    server.script(step("write", file="a.js"), block("function one() { return 1 }\n"), "No.", block(old), DONE)
    driver = await lean()
    await driver.run("Make one in a.js return 1")
    assert (workspace / "a.js").read_text() == old
    assert "a.js was left as it is" in driver.notices[-1]


@pytest.mark.parametrize("reply", [ADD, block(ADD).removesuffix("```")], ids=["no fence", "stopped at it"])
async def test_functions_need_no_closed_block(lean, server, calc, reply):
    server.script(WRITE, reply, DONE)
    await (await lean()).run("Fix add in calc.py")
    assert calc.read_text() == FIXED and server.requests[1].body["options"]["stop"] == ["```\n\n"]


async def test_a_cut_file_is_not_written(lean, server, calc):
    server.script(WRITE, Reply(block(FIXED)[:-20], stop="length"), DONE)
    await (await lean()).run("Fix add in calc.py")
    assert calc.read_text() == CALC and "cut off" in server.requests[-1].last


async def test_a_file_is_read_before_it_is_written_and_keeps_its_line_ends(lean, server, calc):
    calc.write_bytes(b"\xef\xbb\xbf" + CALC.replace("\n", "\r\n").encode())
    server.script(step("run", command="cat calc.py"), WRITE, WRITE, block(FIXED), DONE)
    driver = await lean()
    await driver.run("Fix the adding")
    assert "Files here: calc.py" in server.requests[0].last
    assert [(r.name, r.status) for r in driver.results] == [("Bash", "ok"), ("Read", "ok"), ("Write", "ok")]
    assert calc.read_bytes() == b"\xef\xbb\xbf" + FIXED.replace("\n", "\r\n").encode()


async def test_a_long_file_is_edited(lean, server, calc):
    calc.write_text(CALC + (padding := "# more\n" * 500))
    server.script(WRITE, block("    return a - b\n") + "\n" + block("    return a + b\n"), DONE)
    await (await lean()).run("Fix the minus in calc.py")
    assert calc.read_text() == FIXED + padding


async def test_a_function_in_a_long_file_is_replaced_by_a_small_edit(lean, server, calc):
    calc.write_text(CALC + (padding := "# more\n" * 500))
    server.script(WRITE, f"It was:\n{block(ADD.replace('+', '-'))}\nNow:\n{block(ADD)}", DONE)
    driver = await lean()
    await driver.run("Fix add in calc.py")
    assert calc.read_text() == FIXED + padding
    (started,) = driver.of(events.ToolStarted)
    assert started.call.name == "Edit" and "more" not in started.call.arguments["old_string"]


SHOP = '''"""A shop."""

RATE = 2


class Cart:
    """Holds items."""

    limit = 3

    @property
    def size(self):
        """How many."""
        return self._size

    @size.setter
    def size(self, value):
        self._size = value

    @cache
    def total(self):
        """The sum.

        In cents.
        """
        # Tax comes later.
        items = self.items
        return 0


def total(cart):
    return cart.total()
'''
TOTAL = "def total(self):\n    items = self.items\n    return sum(items)\n"
SUMS = SHOP.replace("return 0", "return sum(items)")


@pytest.mark.parametrize(
    ("asked", "reply", "expected"),
    [
        ("Fix total", TOTAL, SUMS),
        ("Fix total", textwrap.indent(TOTAL, "    "), SUMS),
        ("Fix total", f"class Cart:\n{textwrap.indent(TOTAL, '    ')}\nprint(Cart())\n", SUMS),
        ("Fix total", TOTAL.replace(":\n", ':\n    """My own words."""\n', 1), SUMS),
        ("Fix total", "def total(cart):\n    return 1\n", SHOP.replace("cart.total()", "1")),
        (
            "Fix total",
            f"import math\nRATE = 3\n{TOTAL}",
            SUMS.replace('"""\n\nRATE = 2', '"""\nimport math\n\nRATE = 3'),
        ),
        (
            "Fix size",
            "@size.setter\ndef size(self, value):\n    self._size = 1\n",
            SHOP.replace("= value", "= 1"),
        ),
        ("Sum it up", re.sub(r'(?s) *""".*?"""\n| *#[^\n]*\n', "", SUMS), SUMS),
        (
            "Shorten the docstring of size",
            SHOP.replace("How many", "Count"),
            SHOP.replace("How many", "Count"),
        ),
    ],
    ids=["method", "indented", "class", "docstring", "function", "constant", "setter", "whole", "asked"],
)
async def test_code_goes_to_its_place_and_the_documentation_stays(
    lean, server, workspace, asked, reply, expected
):
    (workspace / "shop.py").write_text(SHOP)
    server.script(step("write", file="shop.py"), block(reply), DONE)
    await (await lean()).run(f"{asked} in shop.py")
    assert (workspace / "shop.py").read_text() == expected


@pytest.mark.parametrize(
    ("size", "capabilities", "in_steps"),
    [("1.7B", ["tools"], True), ("3.1B", ["tools"], True), ("8.0B", ["tools"], False), ("8.0B", [], True)],
)
async def test_a_model_that_can_call_tools_keeps_its_native_calls(
    make_host, server, size, capabilities, in_steps
):
    server.parameter_size, server.capabilities = size, ["completion", *capabilities]
    server.script(DONE)
    driver = await make_host("ollama")
    await driver.run("hello")
    assert driver.host.status.lean() and ("format" in server.requests[0].body) == in_steps
    assert ("Glob" in server.requests[0].tools) == (not in_steps)


async def test_a_rename_keeps_to_whole_words(lean, server, workspace):
    (workspace / "a.py").write_text("N = None\nprint(N)\n")
    (workspace / "b.py").write_text("from a import N\n")
    server.script(step("rename", old="N", new="MOST", files=["a.py", "b.py"]), DONE)
    await (await lean()).run("Call N MOST")
    assert (workspace / "a.py").read_text() == "MOST = None\nprint(MOST)\n"
    assert (workspace / "b.py").read_text() == "from a import MOST\n"


async def test_a_step_that_was_just_taken_is_chosen_again_without_it(lean, server, workspace):
    server.script(*[step("run", command="echo x >> log")] * 2, DONE)
    await (await lean()).run("Log it")
    assert (workspace / "log").read_text() == "x\n"
    assert ["run" in kinds(seen) for seen in server.requests] == [True, True, False]


async def test_a_tool_of_the_users_is_a_step(lean, server):
    def weather(city: str) -> str:
        """Tell the weather."""
        return f"Rain in {city}"

    server.script(step("weather", city="Perth"), DONE)
    await (await lean(setup=lambda host: host.add_tool(weather, read_only=True))).run("How is it in Perth?")
    assert '{"step": "weather", "city": ...} Tell the weather.' in server.requests[0].last
    assert "Rain in Perth" in server.requests[1].last


async def test_a_server_that_ignores_the_schema_gets_tools(lean, server, calc):
    server.script("Sure, I will.", call("Read", file_path="calc.py"), DONE)
    driver = await lean()
    await driver.run("Look around")
    assert "Read" in server.requests[1].tools and driver.results[0].status == "ok"


async def test_renaming_a_file_moves_it(lean, server, calc):
    server.script(step("rename", old="calc.py", new="my sums.py", files=["calc.py"]), DONE)
    await (await lean()).run("Rename calc.py")
    assert calc.with_name("my sums.py").read_text() == CALC and not calc.exists()
