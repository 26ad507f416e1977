"""Tracebacks in the author's own files and lines."""

import linecache
import os
import sys
import traceback
from types import ModuleType

from ._errors import MortiseError

# Where componentize-py puts the first `--python-path` during the build.
PROJECT = "/0"
GET_TZDATA = "zoneinfo needs the tzdata package: install it in .venv, and build again"

_sources: dict[str, list[str]] = {}


def own_modules() -> list[tuple[str, ModuleType]]:
    """The project's modules that have been imported, each with its file."""
    files = ((vars(it).get("__file__") or "", it) for it in imported_modules())
    return [(path, module) for path, module in files if path.startswith(PROJECT + "/")]


def imported_modules() -> list[ModuleType]:
    return [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]


def remember_sources() -> None:
    """Source files exist only during the build, and a traceback wants their lines."""
    for path, _ in own_modules():
        _sources[path] = linecache.getlines(path)


def report(error: BaseException) -> str:
    """Prints the traceback for the author, and returns the message for the model."""
    print("Traceback (most recent call last):", file=sys.stderr)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if (path := frame.f_code.co_filename) in _sources:
            line = "".join(_sources[path][number - 1 : number]).strip()
            file = os.path.relpath(path, PROJECT)
            print(f'  File "{file}", line {number}, in {frame.f_code.co_name}', file=sys.stderr)
            print(f"    {line}", file=sys.stderr)
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        message += ". Import it at the top of the file, so that it is built into the plugin."
    if lacks_time_zones(error):
        message += f". {GET_TZDATA}."
    print(message, file=sys.stderr, flush=True)
    return str(error) if isinstance(error, MortiseError) else message


def lacks_time_zones(error: BaseException) -> bool:
    return type(error).__name__ == "ZoneInfoNotFoundError" and "tzdata" not in sys.modules
