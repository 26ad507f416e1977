"""Chooses the data files that are built into the plugin."""

import ast
import linecache
import os
from collections.abc import Iterator
from pathlib import Path

from .._tracebacks import PROJECT, imported_modules, own_modules
from .memory_files import is_build_path

_MAX_PACKAGE_BYTES = 32 << 20
_MAX_NAMES_SHOWN = 20
_CODE = (".py", ".pyc", ".pyi", ".pyx", ".pxd", ".c", ".h", ".so", ".pyd", "py.typed")
_SKIPPED = {"__pycache__", "node_modules", "tests"}


def collect() -> tuple[dict[str, bytes], list[str]]:
    """The files by their paths, and what the author should be told."""
    files: dict[str, bytes] = {}
    notes: list[str] = []
    for top in sorted(_packages() | _named_beside_modules()):
        paths = list(_data_files(top))
        if sum(map(os.path.getsize, paths)) > _MAX_PACKAGE_BYTES:
            size = f"over {_MAX_PACKAGE_BYTES >> 20} MiB"
            notes.append(f"warning: the data of {os.path.basename(top)} is left out: it is {size}")
            continue
        files |= {path: Path(path).read_bytes() for path in paths}

    own = [os.path.relpath(path, PROJECT) for path in files if path.startswith(PROJECT + "/")]
    if own:
        more = f" and {len(own) - _MAX_NAMES_SHOWN} more" if len(own) > _MAX_NAMES_SHOWN else ""
        notes.append(f"note: built in: {', '.join(own[:_MAX_NAMES_SHOWN])}{more}")
    return files | _initialisers(files), notes


def _packages() -> set[str]:
    """The directories of the outermost packages that were imported."""
    found = {
        directory
        for module in imported_modules()
        if module.__name__.partition(".")[0] != "mortise"
        for directory in vars(module).get("__path__") or ()
        if is_build_path(directory)
    }
    return {directory for directory in found if os.path.dirname(directory) not in found}


def _named_beside_modules() -> set[str]:
    """A project's top directory can hold anything, keys too. So take only what is asked for: what
    a string names, in a module that looks for files of its own."""
    names: set[str] = set()
    for path, _ in own_modules():
        source = "".join(linecache.getlines(path))
        if "__file__" in source or "resources" in source or "get_data" in source:
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    names.update(node.value.split("/"))
    names &= set(os.listdir(PROJECT))
    return {f"{PROJECT}/{name}" for name in names - {"dist"}}


def _data_files(path: str) -> Iterator[str]:
    name = os.path.basename(path)
    if name.startswith(".") or name in _SKIPPED:
        return
    if os.path.isfile(path):
        if not name.endswith(_CODE):
            yield path
    elif os.path.isdir(path) and not os.path.islink(path):
        for inner in sorted(os.listdir(path)):
            yield from _data_files(f"{path}/{inner}")


def _initialisers(files: dict[str, bytes]) -> dict[str, bytes]:
    """`importlib.resources` imports the package that holds a file, when it is asked for it."""
    directories = {parent for path in files for parent in Path(path).parents[:-2]}
    paths = (directory / "__init__.py" for directory in directories)
    return {str(path): path.read_bytes() for path in paths if path.is_file()}
