"""What runs during the build. The interpreter's memory after it is the plugin: files are gone."""

import ast
import importlib
import linecache
import sys
import traceback
from pathlib import Path

from .._tracebacks import GET_TZDATA, PROJECT, lacks_time_zones, own_modules, remember_sources
from . import data, lazy, memory_files
from .native import NativeCodeFinder

# `mortise plugin build` shows these files.
_WARNINGS = Path(PROJECT, ".mortise/warnings.txt")
_FAILURE = Path(PROJECT, ".mortise/failure.txt")


def load_plugin() -> None:
    """Imports the author's module, which registers its tools, and all that a call will need."""
    memory_files.install()
    with NativeCodeFinder() as native:
        try:
            importlib.import_module("plugin")
        except Exception as error:
            _FAILURE.write_text(_explain(error, native), errors="replace")
            raise
        messages = _load_late_imports(native) + native.notes()
    messages += _load_time_zones()
    lazy.load()
    remember_sources()
    files, notes = data.collect()
    _WARNINGS.write_text("".join(f"{line}\n" for line in messages + notes), errors="replace")
    memory_files.seal(files)


def _explain(error: Exception, native: NativeCodeFinder) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(PROJECT + "/")]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(own)] if own else []
    lines += traceback.format_exception_only(error)
    if remedy := GET_TZDATA if lacks_time_zones(error) else native.remedy(error):
        lines.append(f"error: {remedy}\n")
    return "".join(lines).replace(f'"{PROJECT}/', '"')


def _load_late_imports(native: NativeCodeFinder) -> list[str]:
    """Does the imports in the author's functions, which a call would be too late for."""
    warnings: list[str] = []
    done: set[str] = set()
    while pending := [(path, module) for path, module in own_modules() if path not in done]:
        for path, module in pending:
            done.add(path)
            for node in _imports_in_functions(path):
                code = compile(ast.Module([node], []), path, "exec")
                try:
                    exec(code, {"__package__": module.__package__})
                except Exception as error:  # noqa: BLE001  (the function may expect that)
                    place = f"{path.removeprefix(PROJECT + '/')}:{node.lineno}"
                    cause = native.remedy(error) or error
                    warnings.append(f"warning: {place}: this import will fail: {cause}")
    return warnings


def _imports_in_functions(path: str) -> list[ast.stmt]:
    tree = ast.parse("".join(linecache.getlines(path)))
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    nodes = dict.fromkeys(node for function in functions for node in ast.walk(function))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _load_time_zones() -> list[str]:
    if "zoneinfo" not in sys.modules:
        return []
    # The system's database is outside the sandbox, and looking for it would be denied.
    sys.modules["zoneinfo"].reset_tzpath([])
    try:
        importlib.import_module("tzdata")
    except ImportError:
        return [f"warning: {GET_TZDATA}"]
    importlib.import_module("importlib.resources")
    return []
