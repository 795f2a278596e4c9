"""Gets a file's new content from a small model. It writes poor code inside JSON, so this asks for a block."""

from typing import Any, Literal

from msgspec.structs import replace

from weebill.core.hooks import Complete
from weebill.core.messages import Message
from weebill.core.provider import Request
from weebill.features.models.small_models import code, intent, streaming
from weebill.features.models.small_models.dialogue import asking
from weebill.tools import names

MAX_REWRITE = 2_500  # Characters up to which a file can be written anew.
TEMPERATURES = (0.0, 0.8, 1.0)  # Of the first samples. The last holds for the rest.
Form = Literal["whole", "functions", "lines"]

_PROMPTS: dict[Form, str] = {
    "whole": "Write the whole new {path} in one code block, with no explanation.",
    "functions": "Write only the functions of {path} that change, each whole but without its documentation, "
    "in one code block, with no explanation.",
    "lines": "Give two code blocks and nothing else: first a few lines copied exactly from {path}, "
    "then what should stand in their place.",
}
_END_OF_BLOCK = "```\n\n"  # An explanation that follows can take longer than the code.
# Without it, a small model mostly returns the code as it is.
_ANEW = "The present code is wrong, so do not copy it: solve the problem anew, in a different way. "


def form_for(path: str, text: str, request: str, room: int) -> Form:
    is_short = len(text) <= min(MAX_REWRITE, room // 2)
    if code.suits_functions(path, text, request) and (intent.asks_for_fix(request) or not is_short):
        return "functions"
    return "whole" if is_short else "lines"


class Versions:
    """Samples of one change. Each starts from the same file and conversation, and sees no other."""

    def __init__(self, path: str, text: str, form: Form, request: Request, user_request: str) -> None:
        self.path, self.form = path, form
        self.on_disk = text  # As far as this knows.
        self.count = 0
        self.prompt = ""  # Of the newest sample,
        self.reply = Message("assistant", [])  # the model's reply to it,
        self.blocks: list[str] = []  # and the code that was taken from that.
        self.is_written = False  # Whether any sample was.
        self.request = request
        self._start, self._user_request = text, user_request
        self._seen = [code.significant_lines(path, text, user_request)]

    async def sample(self, complete: Complete, is_wrong: bool) -> str | None:
        """The file's next version, or None if the reply is unusable or has been seen before."""
        again = intent.restated(self._user_request)
        advice = _ANEW if is_wrong and self.count else ""
        self.prompt = f"{again}\n{advice}{_PROMPTS[self.form].format(path=self.path)}"
        temperature = TEMPERATURES[min(self.count, len(TEMPERATURES) - 1)]
        self.count += 1
        messages = asking(self.request.messages, self.prompt)
        request = replace(self.request, messages=messages, temperature=temperature, relay=streaming.as_call)
        self.reply = await complete(replace(request, stop=_END_OF_BLOCK if self.form == "functions" else ""))
        text = self.reply.text
        if self.form == "functions" and self.reply.stop_reason != "max_tokens":
            # The server stopped before the closing fence, or the model used none.
            text = f"{text.rstrip()}\n```" if "```" in text else f"```\n{text}\n```"
        elif self.reply.stop_reason != "max_tokens" and code.is_plainly_code(self.path, text):
            text = f"```\n{text.strip()}\n```"
        blocks = code.blocks(text)
        choices = [blocks[:2]] if self.form == "lines" else [[block] for block in blocks]
        # Some models show the old code first. After a whole file, a block is an example of its use.
        for choice in choices if self.form == "functions" else choices[:1]:
            new = self._version(choice)
            lines = code.significant_lines(self.path, new or "", self._user_request)
            if new is not None and lines not in self._seen:
                self._seen.append(lines)
                self.blocks = choice
                return new
        return None

    def change_to(self, new: str) -> tuple[str, dict[str, Any]]:
        """The tool that puts a version on disk, and its arguments."""
        old, self.on_disk, self.is_written = self.on_disk, new, True
        if self.form == "whole" or (self.form == "functions" and len(old) <= MAX_REWRITE):
            return names.WRITE, {"file_path": self.path, "content": new}
        return names.EDIT, {"file_path": self.path, **code.edit(old, new)}

    def _version(self, blocks: list[str]) -> str | None:
        match self.form, blocks:
            case "lines", [before, after] if (
                before.strip() and self._start.count(before.removesuffix("\n")) == 1
            ):
                return self._start.replace(before.removesuffix("\n"), after.removesuffix("\n"))
            case "whole" | "functions", [block]:
                is_part = self.form == "functions"
                return code.new_version(self.path, self._start, block, self._user_request, is_part)
        return None
