"""What browsers are told, whenever they come and however fast they read."""

import base64
import io
import threading

from PIL import Image

from tests.features.work.agents.cast import Cast, delegate
from tests.frontends.terminal.test_images import png
from tests.harness import KEY, needs, until
from tests.modelserver import Reply, call
from tests.modelserver.distant import Distant, make_certificate
from weebill.core import messages
from weebill.core.messages import user
from weebill.core.views import Span

WRITE = call("Write", file_path="a.txt", content="new\n")


async def test_an_approval_outlives_its_browser_and_the_first_answer_decides(make_site, server, workspace):
    site = await make_site()
    server.script(WRITE, "Done.")
    async with site.tab() as gone:
        await site.post("send", text="write it")
        question = await gone.question()
        gone.socket.transport.abort()
    async with site.tab() as one, site.tab() as two:
        assert await one.question() == await two.question() == question
        assert "+new" in question["views"][0]["patch"] and not (workspace / "a.txt").exists()
        assert (await site.post("answer", id=question["id"], key="?")).status_code == 400
        assert (await site.post("answer", id=question["id"], key="y")).status_code == 200
        assert (await site.post("answer", id=question["id"], key="n")).status_code == 400
        for tab in (one, two):
            await tab.until(lambda tab=tab: tab.texts("text") == ["Done."] and not tab.state["questions"])
    assert (workspace / "a.txt").read_text() == "new\n"


async def test_a_browser_that_does_not_read_holds_nothing_up_and_catches_up(make_site, server):
    site = await make_site()
    server.script("Done.")
    async with site.tab(max_queue=1) as tab:
        tab.socket.transport.pause_reading()
        site.host.notice("x" * 12_000_000)  # More than the sockets' buffers hold.
        await site.run("hello")
        assert site.host.agent.session.messages[-1].text == "Done."
        tab.socket.transport.resume_reading()
        await tab.until(lambda: tab.texts("text") == ["Done."])


async def test_a_broken_off_reply_is_replaced(make_site, server):
    site = await make_site(retry_delay=0.2)
    server.script(Reply("First try", drop=True), Reply("Second 🐦 try", chunk=2, delay=0.03))
    async with site.tab() as tab:
        await site.post("send", text="hello")
        seen = []
        await tab.until(lambda: seen.append(tab.texts("text")) or seen[-1] == ["Second 🐦 try"])
    assert all(len(texts) <= 1 for texts in seen)
    assert all("Second 🐦 try".startswith(t) or "First try".startswith(t) for texts in seen for t in texts)


async def test_steering_reaches_the_model_and_stop_returns_what_it_has_not_read(make_site, server):
    site, first, second = await make_site(), threading.Event(), threading.Event()
    server.script(Reply("Working on it", hold=first), Reply("Still at it", hold=second))
    async with site.tab() as tab:
        await site.post("send", text="start")
        await tab.until(lambda: tab.texts("text"))
        await site.post("send", text="use tabs")
        await tab.until(lambda: tab.state["unread"] == ["use tabs"])
        first.set()
        await tab.until(lambda: len(tab.texts("text")) == 2)
        await site.post("send", text="too late")
        assert (await site.post("stop")).json() == {"unread": ["too late"]}
        await tab.until(lambda: tab.texts("notice") == ["Stopped."] and not tab.state["status"]["busy"])
    second.set()
    assert "use tabs" in server.requests[1].text and tab.texts("user") == ["start", "use tabs"]


async def test_input_that_nothing_used_returns_to_the_draft(make_site):
    site = await make_site()
    async with site.tab() as tab:
        await site.post("send", text="/help", images=[base64.b64encode(png("red")).decode()])
        await tab.until(lambda: len(tab.state.get("images", [])) == 1)
        site.host.agent.inbox.append(user("left unread by a failed turn"))
        await site.run("/clear")
        await tab.until(lambda: tab.state.get("draft") == "left unread by a failed turn")


async def test_a_long_session_comes_in_pages_and_a_rewind_gives_the_prompt_back(make_site):
    site = await make_site()
    prompts = [f"prompt {n}" for n in range(150)]
    for text in prompts:
        site.host.agent.add(user(text))
    old = site.host.agent.session.id
    await site.run("/clear")
    async with site.tab() as tab:
        assert tab.texts("user") == []
        await site.post("command", name="resume", words=[old])
        await tab.until(lambda: tab.texts("user"))
        page, found = tab.state["page"], []
        assert len(page["items"]) == 60
        while True:
            found = [item["text"] for item in page["items"] if item["kind"] == "user"] + found
            if not page["more"]:
                break
            page = (await site.get("items", before=page["items"][0]["id"])).json()
        assert found == prompts
        await site.run("/rewind 1 conversation --yes")
        draft = await tab.until(lambda: tab.state.get("draft"))
        assert draft in prompts and draft not in tab.texts("user")


async def test_a_rewound_prompt_returns_with_its_images(make_site):
    site, prompt = await make_site(), user("what is this?")
    prompt.content.append(messages.Image("image/png", "AAAA"))
    site.host.agent.add(prompt)
    async with site.tab() as tab:
        await site.run("/rewind 1 --yes")
        assert await tab.until(lambda: tab.state.get("images")) == ["data:image/png;base64,AAAA"]


async def test_a_childs_calls_show_under_the_call_that_started_it(make_site, server):
    Cast(server, main=[delegate("A"), "Done."], A=[WRITE, "The child's report."])
    site = await make_site()
    async with site.tab() as tab:
        await site.post("send", text="main")
        question = await tab.question()
        assert "task A" in question["asker"] and tab.state["workers"][0]["status"] == "running"
        await site.post("answer", id=question["id"], key="y")
        await tab.until(lambda: "Done." in tab.texts("text"))
    (card,) = (item for item in tab.items.values() if item["kind"] == "tool")
    assert [(step["title"], step["status"]) for step in card["steps"]] == [("Write(a.txt)", "ok")]
    assert tab.texts("text") == ["Done."] and tab.texts("user") == ["main"]


async def test_an_image_reaches_the_model_and_can_be_shown(make_site, server):
    site, picture = await make_site(), io.BytesIO()
    Image.new("RGB", (8, 8), "teal").save(picture, "PNG")
    server.script("Teal.")
    await site.post("send", text="Which colour?", images=[base64.b64encode(picture.getvalue()).decode()])
    await site.host.runner.wait_until_idle()
    prompt = next(item for item in (await site.get("items")).json()["items"] if item["kind"] == "user")
    assert base64.b64encode(picture.getvalue()) in server.requests[0].raw
    assert (await site.get(f"items/{prompt['id']}/images/0")).content == picture.getvalue()


async def test_features_draw_through_panels_segments_and_screens(make_site):
    site = await make_site()
    site.host.ui.panels |= {"broken": lambda width: 1 / 0, "mine": lambda width: [[Span("a panel")]]}
    site.host.ui.segments["mine"] = lambda: [Span("a segment", "good")]
    await site.run("/buddy feed")
    async with site.tab() as tab:
        assert tab.state["panels"] == {"mine": [[{"text": "a panel"}]]} and tab.state["companion"]["name"]
        assert tab.state["status"]["segments"] == [[{"text": "a segment", "style": "good"}]]
        await site.post("send", text="/buddy adventure")
        await tab.until(lambda: tab.state["screen"])
        await site.post("press", key="escape")
        await tab.until(lambda: not tab.state["screen"])


async def test_a_key_in_a_commands_output_is_hidden(make_site, workspace):
    (workspace / "env").write_text(f"KEY={KEY}\n")
    site = await make_site()
    async with site.tab() as tab:
        await site.run("!cat env")
        await tab.until(lambda: "KEY=[API key hidden]" in str(tab.texts("tool")))
    assert KEY not in tab.raw + (await site.get("file", path="env")).text


@needs("openssl")
async def test_typing_in_the_page_connects_to_the_model(make_site, server, env, tmp_path):
    env["SSL_CERT_FILE"] = str(certificate := make_certificate(tmp_path / "both.pem"))
    with Distant(server, certificate) as front:
        site = await make_site(base_url=front.url)
        await site.post("typing", text="G")
        assert await until(lambda: front.history) == ["opened"]
