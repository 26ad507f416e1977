"""The module that componentize-py builds: the author's plugin, behind the contract's exports."""

import plugin  # noqa: F401  (importing it is what registers its tools)
from mortise._exports import Hooks, Tools, load_lazy_modules, remember_sources

__all__ = ["Hooks", "Tools"]

remember_sources()
load_lazy_modules()
