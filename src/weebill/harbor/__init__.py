"""Weebill on Harbor: an agent, an environment without Docker, and `weebill batch`.

Harbor is an extra and slow to import, so the classes are loaded on first use.
"""

import importlib
import importlib.util
import os
import sys
from typing import TYPE_CHECKING, Any

from weebill.core.errors import ConfigError

if TYPE_CHECKING:
    from weebill.harbor.agent import WeebillAgent
    from weebill.harbor.environment import LocalEnvironment

__all__ = ["LocalEnvironment", "WeebillAgent"]
_MODULES = {"LocalEnvironment": "environment", "WeebillAgent": "agent"}

os.environ["HARBOR_TELEMETRY"] = "off"
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or Harbor's LiteLLM fetches a price list.


class HarborMissing(ConfigError, ImportError):
    """This Python cannot run Harbor, or does not have it."""


def require_harbor() -> None:
    install = "pip install '.[harbor]'` in Weebill's source folder"
    if sys.version_info < (3, 12):
        version = ".".join(map(str, sys.version_info[:2]))
        raise HarborMissing(
            f"This needs Harbor, which needs Python 3.12 or later, and Weebill is running on {version}. "
            f"Make an environment with a newer Python, and there run `{install}."
        )
    if importlib.util.find_spec("harbor") is None:
        raise HarborMissing(f"This needs the extra `harbor`. Run `{sys.executable} -m {install}.")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_harbor()
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
