"""Search results, in the one form that the model sees."""

from collections.abc import Iterable

from msgspec import Struct

from weebill.core.messages import ToolResult
from weebill.formats.wording import count

MAX_RESULTS = 10
MAX_TITLE, MAX_EXCERPT, MAX_URL, MAX_SUMMARY = 200, 500, 2000, 2000  # Characters.


class Hit(Struct):
    """A page that was found. The same page may come several times, each with a part of what is known."""

    url: str
    title: str = ""
    excerpt: str = ""


def render(hits: Iterable[Hit], summary: str = "") -> ToolResult:
    """`summary` is what the searching model wrote. It stands in where no page has an excerpt."""
    pages: dict[str, Hit] = {}
    for hit in hits:
        if hit.url.startswith(("http://", "https://")) and len(hit.url) <= MAX_URL:
            page = pages.setdefault(hit.url, Hit(hit.url))
            page.title = page.title or hit.title
            if hit.excerpt not in page.excerpt:
                page.excerpt += f" {hit.excerpt}"
    shown = sorted(pages.values(), key=lambda page: not page.excerpt)[:MAX_RESULTS]
    if not shown:
        return ToolResult("No results.", summary="no results")
    entries = []
    for number, page in enumerate(shown, 1):
        lines = (_line(page.title, MAX_TITLE), _line(page.url, MAX_URL), _line(page.excerpt, MAX_EXCERPT))
        entries.append(f"{number}. " + "\n".join(filter(None, lines)))
    if summary.strip() and not shown[0].excerpt:
        entries.append(f"A summary of them: {_line(summary, MAX_SUMMARY)}")
    return ToolResult("\n\n".join(entries), summary=count(len(shown), "result"))


def _line(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit]
