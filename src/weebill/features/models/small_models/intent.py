"""What a request asks for, as far as its English words tell. In another language, each is a no."""

import re

_IDENTIFIER = re.compile(r"`[^`\n]*`|\b\w*(?:_|[a-z][A-Z])\w*|\b\w+(?=\(|\.\w)")
_FIX = re.compile(r"\b(fix|repair)\b|\b(make|get|until|so that)\b.{0,400}\b(pass(es|ing)?|green)\b")
_NO_RUNNING = re.compile(
    r"(\bnot|n['’]t|never|without|no need to|avoid) (\w+ )?((re-?)?run|execut|launch|invok)"
)
_REMOVAL = re.compile(r"\b(remov|delet|drop|renam|replac|mov|rewrit|merg|inlin|instead|rid\b)")
_DOCUMENTATION = re.compile(r"\b(doc(s|strings?|ument\w*)?|comments?|typos?|spelling|translate)\b")
_NAMING = re.compile(
    r"\b(renam|call(ed)?\b|(the|its|their|better|new|other|clearer) names?\b|(be|name) (named|it))"
)
_QUESTION = re.compile(r"\s*(what|why|which|where|when|who|how (many|much|does))\b[^?\n]*\?\s*")


def _words(request: str) -> str:
    """Without code, since `remove_item` asks for no removal."""
    return _IDENTIFIER.sub("x", request[:10_000]).lower()


def asks_for_fix(request: str) -> bool:
    return bool(_FIX.search(_words(request)))


def forbids_running(request: str) -> bool:
    return bool(_NO_RUNNING.search(_words(request)))


def speaks_of_removal(request: str) -> bool:
    return bool(_REMOVAL.search(re.sub(r"\b(fix|repair) \w+", "", _words(request))))


def speaks_of_documentation(request: str) -> bool:
    return bool(_DOCUMENTATION.search(_words(request)))


def speaks_of_names(request: str) -> bool:
    return bool(_NAMING.search(_words(request)))


def only_asks(request: str) -> bool:
    """Whether it is one question, which wants no change."""
    return bool(_QUESTION.fullmatch(_words(request))) and not asks_for_fix(request)


def restated(request: str) -> str:
    """A small model attends to what it read last, so a short request is said again."""
    return request if len(request) <= 400 else "Do as I asked."
