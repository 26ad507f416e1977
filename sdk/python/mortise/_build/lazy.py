"""Loads what the standard library would import on first use, which is too late."""

import contextlib
import encodings
import importlib
import pkgutil
import re
import sys
from pathlib import Path

_INDENTED_IMPORT = re.compile(rb"^ +(?:import|from) ([a-z_][\w.]*)", re.MULTILINE)

# These are large, and only command lines, debugging or what a plugin cannot do would reach them.
_UNWANTED = frozenset(
    """argparse asyncio concurrent ctypes doctest getopt importlib multiprocessing pdb profile
    py_compile pydoc runpy site socket ssl subprocess sysconfig test tkinter tracemalloc unittest
    urllib.request webbrowser zipimport""".split()
)


def load() -> None:
    names = {f"encodings.{module.name}" for module in pkgutil.iter_modules(encodings.__path__)}
    # Code in C imports the first, and no source shows that.
    names |= {"_strptime"}
    if "importlib.resources" in sys.modules:
        names |= {"importlib.readers", "importlib.resources._adapters"}
    for name in filter(_is_standard, list(sys.modules)):
        names.update(filter(_is_wanted, _late_imports(name)))
    for name in sorted(names):
        # Some exist only on Windows, or need native code that is not there.
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def _late_imports(module: str) -> list[str]:
    try:
        source = Path(getattr(sys.modules[module], "__file__", None) or "").read_bytes()
    except OSError:
        return []
    return [name.decode() for name in _INDENTED_IMPORT.findall(source)]


def _is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def _is_wanted(name: str) -> bool:
    return _is_standard(name) and _UNWANTED.isdisjoint([name, name.partition(".")[0]])
