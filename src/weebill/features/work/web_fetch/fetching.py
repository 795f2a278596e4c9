"""One fetch: its redirects, its limits, and what the model gets of the answer."""

import asyncio
import base64
import json
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

import httpx2
from msgspec.structs import replace

from weebill import __version__
from weebill.core import gate
from weebill.core.errors import ToolError
from weebill.core.messages import Image, ToolResult
from weebill.formats import images
from weebill.providers.web_client import read_body, web_client
from weebill.rules import matching
from weebill.system.process import run_script
from weebill.workspace import pdfs
from weebill.workspace.context import Context, context_for

MAX_BYTES = 5_000_000  # Once unpacked.
MAX_REDIRECTS = 10
MAX_URL = 8000
T = TypeVar("T")
_CONVERTER = Path(__file__).with_name("converter.py")
_HEADERS = {
    "user-agent": f"weebill/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5",
}


# For a call that stands for a redirect to another host: the address that sent it there.
redirected_from: WeakKeyDictionary[Context, httpx2.URL] = WeakKeyDictionary()


class _TimeBudget:
    """The time that a fetch has left. It stands still while the user is asked."""

    def __init__(self, seconds: float) -> None:
        self.seconds = self.left = seconds

    async def spend(self, work: Awaitable[T]) -> T:
        began = time.monotonic()
        try:
            return await asyncio.wait_for(work, self.left)
        except TimeoutError:
            raise ToolError(f"The page was given up after {self.seconds:g} s.") from None
        finally:
            self.left -= time.monotonic() - began


def address(ctx: Context) -> httpx2.URL:
    """The call's URL. Refused if its host could differ from the one that the rules and the user see."""
    text = ctx.arguments["url"].strip()
    if len(text) > MAX_URL:
        raise ToolError(f"The address is over the limit of {MAX_URL:,} characters.")
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That is not a web address: {error}") from None
    if url.scheme not in ("http", "https") or not url.raw_host or not 0 < (url.port or 1) < 65536:
        raise ToolError("Give an http or https address, with a host.")
    if url.userinfo:
        raise ToolError("An address with a name or password before an @ is not fetched.")
    if url.raw_host.decode().rstrip(".").lower() != matching.host_of(text):
        raise ToolError(f"The host can be read in two ways. Write it as {url.raw_host.decode()}.")
    return url


async def fetch(
    ctx: Context, seconds: float, pages: str, env: Mapping[str, str], warn: Callable[[str], None]
) -> ToolResult:
    url = first = address(ctx)
    budget = _TimeBudget(seconds)
    async with web_client(env, warn, headers=_HEADERS, timeout=None) as client:
        for _ in range(MAX_REDIRECTS + 1):
            response, body = await budget.spend(_get(client, url))
            if not response.next_request:
                break
            target = response.next_request.url
            if not _same_site(url, target):
                await ctx.until_logged()  # The gate may ask about the other site.
                hop = context_for(ctx.agent, replace(ctx.call, arguments={"url": str(target)}))
                redirected_from[hop] = url
                if refusal := await gate.refusal(hop):
                    return ToolResult(f"{url} redirects to {target}. {refusal.text}", refusal.status)
                target = address(hop)
            url = target
        else:
            raise ToolError(f"{first} redirects more than {MAX_REDIRECTS} times.")
    if pdfs.is_pdf(body):
        if len(body) > pdfs.MAX_BYTES:  # A part of one cannot be read.
            raise ToolError(f"{url} is a PDF over the limit of {pdfs.MAX_BYTES:,} bytes.")
        linked = re.match(r"page=(\d+)", first.fragment)
        pages = pages or (f"{linked[1]}-" if linked else "")
        result = await pdfs.render(
            ctx, url.path.rpartition("/")[2][:200] or url.host, body, pages, ctx.room() - 400
        )
    else:
        result = await budget.spend(_content(ctx, response, body[:MAX_BYTES]))
    notes = [f"(Redirected to {url})"] if url != first else []
    if len(body) > _limit(body):
        notes.append(f"(Only the first {MAX_BYTES:,} bytes were fetched.)")
    if not response.is_success:
        result.status, result.summary = "error", f"HTTP {response.status_code}"
        notes.append(f"HTTP {response.status_code} {response.reason_phrase}".rstrip())
        result.text, result.images = result.text[:1000], []
    result.text = "\n".join([*notes, result.text])
    return result


def _same_site(url: httpx2.URL, target: httpx2.URL) -> bool:
    """Another port is another service, but for the step up from http to https."""
    upgrade = target.scheme == "https" and target.port is None and url.port is None
    return target.netloc == url.netloc and not target.userinfo and (target.scheme == url.scheme or upgrade)


def _limit(body: bytes | bytearray) -> int:
    return pdfs.MAX_BYTES if pdfs.is_pdf(bytes(body[:1024])) else MAX_BYTES


async def _get(client: httpx2.AsyncClient, url: httpx2.URL) -> tuple[httpx2.Response, bytes]:
    """The body is over its limit if there was more."""
    try:
        async with client.stream("GET", url) as response:
            return response, b"" if response.next_request else await read_body(response, _limit)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(f"{url} could not be fetched: {str(error) or type(error).__name__}") from None


async def _content(ctx: Context, response: httpx2.Response, body: bytes) -> ToolResult:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    summary = f"{len(body):,} bytes"
    description = f"{media_type or 'a file'}, {summary}"
    if images.is_image(body) and ctx.agent.provider.limits.images:  # It is checked and shrunk on its way.
        return ToolResult(
            f"{description}.", images=[Image(media_type, base64.b64encode(body).decode())], summary=summary
        )
    if "html" in media_type or (not media_type and body.lstrip().startswith(b"<")):
        text = await _markdown(ctx, response, body)
    else:
        try:
            text = body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            raise ToolError(f"The server calls its charset {response.encoding}, which is not one.") from None
    if "\0" in text[:8000]:
        return ToolResult(f"It is not text: {description}.", summary=summary)
    return ToolResult(text.strip("\n") or "(The page has no text. It may need JavaScript.)", summary=summary)


async def _markdown(ctx: Context, response: httpx2.Response, body: bytes) -> str:
    request = json.dumps([str(response.url), response.charset_encoding]).encode() + b"\n" + body
    result = await run_script(
        _CONVERTER, ctx.root, ctx.workspace.settings.child_env(), input=request, timeout=None
    )
    if result.code and not result.cut:
        raise ToolError(f"The page could not be turned into Markdown. {result.err.strip()[-200:]}")
    return result.out
