"""Genome-wide fine-mapping: from genotypes of related individuals to causal genes."""

import importlib
import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from gwfm.version import __version__ as __version__

logging.getLogger(__name__).addHandler(logging.NullHandler())

if TYPE_CHECKING:
    from gwfm.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """The API is loaded on first use, so that `gwfm --help` needs no numerical library."""
        if name == "__all__":
            return __dir__()
        if name[0] != "_" and find_spec(f"gwfm.{name}") is None and name in __dir__():
            return getattr(importlib.import_module("gwfm.api"), name)
        raise AttributeError(f"module 'gwfm' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [name for name in vars(importlib.import_module("gwfm.api")) if name[0] != "_"]
