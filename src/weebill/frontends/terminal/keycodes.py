"""From a terminal's characters and escape codes to keys by name."""

import re
from typing import NamedTuple

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f]+)"
    r"|\x1b\]11;(?P<background>[^\x07\x1b]{0,100})(?:\x07|\x1b\\)"
    r"|(?P<meta>\x1b)?\x1b[\[O](?P<numbers>[0-?]{0,40})(?P<final>[@-~$])"
    r"|\x1b(?P<alt>[^\x1b])"
    r"|(?P<control>.)",
    re.DOTALL,
)
_UNFINISHED = re.compile(r"\x1b{1,2}(?:[\[O][0-?]{0,40}|\](?:11;)?[^\x07\x1b]{0,100}\x1b?)?\Z")
_CONTROLS = {"\r": "enter", "\t": "tab", "\x1b": "escape", "\x7f": "backspace", "\b": "backspace"}
_SEQUENCES = {
    "A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end", "Z": "s-tab",
    "1~": "home", "3~": "delete", "4~": "end", "5~": "pageup", "6~": "pagedown", "7~": "home", "8~": "end",
}  # fmt: skip
_MODIFIERS = {"3": "alt-", "5": "c-", "9": "alt-"}
_MODIFIED_ENTER = re.compile(r"13;\d+u|27;\d+;13~")


class Key(NamedTuple):
    name: str  # As in "enter", "c-a" or "alt-b". With text: "text", "paste" or the reply "background".
    text: str = ""


class KeyDecoder:
    """An incremental parser from terminal input to keys."""

    def __init__(self) -> None:
        self.unfinished = ""  # The start of a code whose end has not come.
        self.pasted: list[str] | None = None  # A bracketed paste so far.

    def feed(self, text: str, final: bool = False) -> list[Key]:
        """With `final`, no more is waited for: a lone Esc is the key."""
        text = self.unfinished + text
        self.unfinished = ""
        at = 0
        keys = []
        while at < len(text):
            if self.pasted is not None:
                if (end := text.find(_PASTE_END, at)) < 0 and not final:
                    cut = max(at, len(text) - len(_PASTE_END))
                    self.pasted.append(text[at:cut])
                    self.unfinished = text[cut:]
                    break
                end = len(text) if end < 0 else end
                keys.append(Key("paste", "".join([*self.pasted, text[at:end]])))
                self.pasted = None
                at = end + len(_PASTE_END)
            elif text.startswith(_PASTE_START, at):
                self.pasted = []
                at += len(_PASTE_START)
            elif not final and _UNFINISHED.match(text, at):
                self.unfinished = text[at:]
                break
            elif match := _KEY.match(text, at):
                keys.append(_key(match))
                at = match.end()
        if final:
            self.pasted = None
        return keys


def _named(character: str) -> str:
    if character in _CONTROLS or character >= " ":
        return _CONTROLS.get(character, character)
    return "c-" + chr(ord(character) + 64).lower()


def _key(match: re.Match[str]) -> Key:
    match match.lastgroup:
        case "text" | "background" as kind:
            return Key(kind, match[kind])
        case "alt":
            return Key("alt-" + _named(match["alt"]))
        case "control":
            return Key(_named(match["control"]))
    numbers, final = match["numbers"], match["final"]
    if _MODIFIED_ENTER.fullmatch(numbers + final):
        return Key("alt-enter")
    number, _, modifier = numbers.partition(";")
    name = _SEQUENCES.get(number + final if final == "~" else final, "unknown")
    return Key(("alt-" if match["meta"] else _MODIFIERS.get(modifier, "")) + name)
