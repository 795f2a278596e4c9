"""Classifying a server's error, in any of the shapes and wordings that servers use."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from weebill.core.provider import Cause, ModelError
from weebill.formats.printable import one_line

MAX_WAIT = 120  # The longest Retry-After, in seconds, that is worth waiting for.
# Patterns are compiled on first use, which most runs never reach.
QUOTA = (
    r"insufficient_quota|spend_limit|billing_(error|hard_limit|not_active)|usage limit|credit balance"
    r"|insufficient (balance|credits|funds)|out of credits|quota (is )?exhausted|per.?day|daily (limit|quota)"
)
OVERFLOW = (
    r"context[ _-]?(length|window|size|limit)|(prompt|input|request|conversation|messages?) (is |was )?too "
    r"(long|large)|too many (input )?tokens|token (count|limit).*exceed|exceed.*(token limit|tokens allowed)"
    r"|maximum (prompt|input|model|sequence) length|max_model_len|reduce the length|input length"
    r"|exceeds? the (max\w*|limit)[^.]*\btokens|tokens.*exceeds? the (max|limit)|`inputs` tokens"
    r"|max_tokens must be at least 1, got -"
)
NO_TOOLS = (
    r"(not|n't) support (tool|function)(s| use| call)"
    r"|(tools?|function) ?(use|calling)? (is|are) not supported"
    r"(?! for \S+ in /v1)|enable-auto-tool-choice|requires --jinja|no endpoints found that support tool"
)
NO_MODEL = (
    r"model_not_found|not a valid model|model not exist|(unknown|invalid) model"
    r"|model \S+ (was )?(not found|does not exist)|^model: \S+ .*not_found_error"
)
# The model takes no images at all, as opposed to one bad image.
NO_VISION = (
    r"(not|n't) support (image|vision|multimodal)|(image( input|_url)?s?|vision) (is|are) (not|only) support"
    r"|support image input|not a multimodal|unknown variant `image_url`|at most 0 image"
)
SIGNATURE = (
    r"signature|encrypted.content|different conversation|`(redacted_)?thinking`|'reasoning' (item|was)"
)
# The server could not read the model's tool call, and threw it away.
BAD_CALL = r"tool_use_failed|output_parse_failed|failed_generation|malformed_(function_call|response)"
AFFORDABLE = r"can only afford (\d+)"
WINDOW_SIZE = (
    r'n_ctx"?: ?(\d+)',
    r"(?:>|<=) ?(\d+)",
    r"(?:context|model|prompt|sequence)[ _](?:length|window|size|limit|len)(?: is| of|:| only)* ?[(=]?(\d+)",
    r"(\d+)[ -]tokens? (?:context|limit|max)",
    r"(?:allowed|limit|maximum|max)(?: is| of|:)? ?\(?(\d+)",
)
OUTPUT_LIMIT = r"(?:> ?|at most |less than or equal to `?|<= ?|\[1, ?)(\d+)"
PROMPT_SIZE = r"(\d+)(?: \+ \d+ >| in the messages| of text input| input tokens| tokens >| tokens\) exceeds)"


class RequestFailure(ModelError):
    """One failed attempt, in the server's own words. `HttpProvider.explain` rewords it for the user."""

    def __init__(
        self, message: str, cause: Cause, status: int | None = None, retryable: bool = False
    ) -> None:
        super().__init__(message, cause, status)
        self.retryable = retryable
        self.retry_after: float | None = None  # Seconds, if the server said.
        self.detail = message.lower()  # What `matches` searches: the text, then codes and fields.

    def matches(self, pattern: str) -> bool:
        return re.search(pattern, self.detail) is not None

    def find_number(self, *patterns: str) -> int | None:
        """The first number that a pattern captures and that is large enough to be a token count."""
        text = re.sub(r"(?<=\d),(?=\d{3})", "", self.detail)
        found = (int(m[1][:12]) for pattern in patterns for m in re.finditer(pattern, text))
        return next((number for number in found if number >= 256), None)


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> RequestFailure:
    text = body.decode(errors="replace")
    try:
        error = json.loads(text)
    except (ValueError, RecursionError):
        title = re.search(r"(?is)<title>([^<]*)", text)
        if title:
            error = title[1]
        elif text.lstrip().startswith("<"):
            error = ""
        else:
            error = text
    if 300 <= status < 400:
        error = f"it redirects to {headers.get('location', 'another address').partition('?')[0]}"
    failure = from_error(error, status)
    failure.retry_after = _retry_after(headers)
    if failure.retry_after is None and (
        found := re.search(r"(?:retry|try again) in (\d{1,6}\.?\d*)s\b", text)
    ):
        failure.retry_after = float(found[1])  # Gemini sends no header.
    if failure.retryable and failure.retry_after and failure.retry_after > MAX_WAIT:
        failure.retryable = False
        if status == 429:
            failure.cause = "quota"
    elif failure.cause in ("busy", "invalid") and "x-should-retry" in headers:
        failure.retryable = headers["x-should-retry"] == "true"
    return failure


def from_error(error: Any, status: int | None = None) -> RequestFailure:
    """`status` is None for an error event inside a 200 stream."""
    while (isinstance(error, list) and error) or (isinstance(error, dict) and error.get("error")):
        error = error[0] if isinstance(error, list) else error["error"]
    fields = error if isinstance(error, dict) else {"message": error}
    message = fields.get("message") or fields.get("detail") or fields.get("type") or ""
    inner = fields.get("metadata")  # OpenRouter wraps the upstream provider's error.
    if isinstance(inner, dict) and inner.get("raw"):
        message = f"{message}: {inner['raw']}"
    failure = RequestFailure(one_line(str(message), 2000), "invalid", status)
    rest = {key: value for key, value in fields.items() if key != "message"}
    if "failed_generation" in rest:  # Groq's, which would crowd out the other fields.
        rest["failed_generation"] = ""
    failure.detail += " " + json.dumps(rest)[:1000].lower()
    code = status or (fields["code"] if type(fields.get("code")) is int else None)
    failure.cause = _classify(failure, code)
    failure.retryable = failure.cause == "busy"
    return failure


def _classify(failure: RequestFailure, status: int | None) -> Cause:
    matches = failure.matches
    if matches(BAD_CALL):  # First, since the error may quote what the model wrote.
        return "bad_call"
    if status == 402 or matches(QUOTA):
        return "quota"
    if status == 429 or matches(r"rate.limit"):
        # One request above the limit for a whole minute: no wait lets it through.
        return "overflow" if matches(r"request too large.*tokens per min") else "busy"
    if status in (401, 403) or matches(
        r"authentication_error|api.key.(not.valid|invalid)|(invalid|incorrect).api.key"
    ):
        return "auth"
    if matches(NO_MODEL):  # Before the rest, since a model's name may hold any word.
        return "not_found"
    if matches(NO_TOOLS):
        return "no_tools"
    if matches(r"\bimages?\b|image_url|multimodal|\bvision\b") and not matches(r"tokens"):
        return "image"
    if status == 413 or matches(OVERFLOW):
        return "overflow"
    if matches(SIGNATURE):
        return "signature"
    if status == 404:
        return "not_found"
    if status is None:
        return "invalid" if matches(r"invalid_(request|prompt)") else "busy"
    permanent = matches(r"roles must alternate|requires more system memory") or status == 501
    return "busy" if status in (408, 409) or (status >= 500 and not permanent) else "invalid"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "")):
            return float(value) / unit
    if value:
        from email.utils import mktime_tz, parsedate_tz

        if (date := parsedate_tz(value)) and date[0] < 10_000:
            return max(0.0, mktime_tz(date) - time.time())
    return None
