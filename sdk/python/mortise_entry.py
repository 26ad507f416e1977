"""The module that componentize-py builds: the author's plugin, behind the contract's exports."""

from mortise._build import load_plugin
from mortise._exports import Hooks, Tools

__all__ = ["Hooks", "Tools"]

load_plugin()
