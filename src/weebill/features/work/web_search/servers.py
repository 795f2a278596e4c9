"""Searching through SearXNG or Brave."""

import asyncio
import html
import json
import re
from typing import Any

import httpx2

from weebill.core.errors import ToolError
from weebill.core.messages import ToolResult
from weebill.features.work.web_search.results import MAX_RESULTS, Hit, render
from weebill.features.work.web_search.settings import SearchSettings
from weebill.host import Host
from weebill.providers.web_client import read_body, web_client

SECONDS = 30
MAX_BYTES = 5_000_000
_FIXES = {
    ("searxng", 403): "Add json to search.formats in its settings.yml.",
    ("brave", 401): "Check search.api_key.",
    ("brave", 422): "Check search.api_key.",
}


async def search(host: Host, settings: SearchSettings, address: str, query: str) -> ToolResult:
    address, headers = address.rstrip("/"), {"accept": "application/json"}
    if settings.engine == "searxng":
        url, parameters = address.removesuffix("/search") + "/search", {"q": query, "format": "json"}
        pages = (await _get(host, settings, url, parameters, headers))["results"]
        return render(Hit(page["url"], page.get("title") or "", page.get("content") or "") for page in pages)
    key = settings.api_key or next(filter(None, map(host.settings.env.get, settings.KEY_VARIABLES)), "")
    if not key:
        raise ToolError("Brave needs a key. The user can set search.api_key or BRAVE_API_KEY.")
    url = address if address.endswith("/search") else f"{address}/res/v1/web/search"
    headers["x-subscription-token"] = key.strip()
    answer = await _get(host, settings, url, {"q": query, "count": str(MAX_RESULTS)}, headers)
    pages = answer.get("web", {}).get("results", ())
    return render(
        Hit(page["url"], _text(page.get("title")), _text(page.get("description"))) for page in pages
    )


def _text(marked: str | None) -> str:
    """Brave marks the matching words in HTML."""
    return html.unescape(re.sub(r"</?strong>", "", marked or ""))


async def _get(
    host: Host, settings: SearchSettings, url: str, parameters: dict[str, str], headers: dict[str, str]
) -> Any:
    try:
        async with (
            asyncio.timeout(SECONDS),
            web_client(host.settings.env, host.warn_once, timeout=None) as client,
            client.stream("GET", url, params=parameters, headers=headers) as response,
        ):
            if not response.is_success:
                fix = _FIXES.get((settings.engine or "", response.status_code), "")
                raise ToolError(f"The search server answered HTTP {response.status_code}. {fix}".strip())
            if len(body := await read_body(response, MAX_BYTES)) > MAX_BYTES:
                raise ToolError(f"The search server's answer is over the limit of {MAX_BYTES:,} bytes.")
    except TimeoutError:
        raise ToolError(f"The search server gave no answer in {SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(
            f"The search server cannot be reached: {str(error) or type(error).__name__}"
        ) from None
    return json.loads(body)
