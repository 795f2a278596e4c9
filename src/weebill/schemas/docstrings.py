"""A tool's description, and those of its parameters, from its docstring."""

from collections.abc import Container

_PARAMETER_SECTIONS = {"Args:", "Arguments:", "Parameters:", "Keyword Args:", "Keyword Arguments:"}
_LEFT_OUT_SECTIONS = {"Returns:", "Return:", "Yields:", "Raises:"}  # They speak to a caller in Python.
_PROSE_SECTIONS = {"Example:", "Examples:", "Note:", "Notes:"}


def parse(docstring: str, parameters: Container[str]) -> tuple[str, dict[str, str]]:
    """The description, and the text for each parameter. Google style works, with or without `Args:`."""
    description: list[str] = []
    described: dict[str, list[str]] = {}
    section, section_indent = "", 0
    entry: list[str] | None = None  # The words of the parameter that a deeper line would continue.
    entry_indent = 0
    for line in docstring.splitlines():
        text, indent = line.strip(), len(line) - len(line.lstrip())
        if not text:
            continue
        if entry is not None and indent > entry_indent:
            entry += text.split()
            continue
        entry = None
        if indent <= section_indent:
            section = ""
        if text in _PARAMETER_SECTIONS or text in _LEFT_OUT_SECTIONS or text in _PROSE_SECTIONS:
            section, section_indent = text, indent
            if text not in _PROSE_SECTIONS:
                continue
        if section in _LEFT_OUT_SECTIONS:
            continue
        name, about = _split_entry(text) if section not in _PROSE_SECTIONS else ("", "")
        if name and (name in parameters or section in _PARAMETER_SECTIONS):
            entry, entry_indent = about.split(), indent
            described[name] = entry
        else:
            description += text.split()
    texts = {name: " ".join(words) for name, words in described.items() if words and name in parameters}
    return " ".join(description), texts


def _split_entry(line: str) -> tuple[str, str]:
    """The name and text of `name: text` or `name (type): text`. The name is empty for any other line."""
    head, colon, text = f"{line} ".partition(": ")
    name = head.partition("(")[0].strip() if head.endswith(")") else head
    return (name, text) if colon and name.lstrip("*").isidentifier() else ("", "")
