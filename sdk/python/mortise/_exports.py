"""The contract's exports, over what the decorators collected."""

import contextlib
import encodings
import importlib
import json
import linecache
import os
import pkgutil
import sys
import traceback
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import tools
from wit_world.imports import environment, registry

from ._errors import MortiseError
from ._output import Output, to_json, to_output
from ._registry import entries

_sources: dict[str, list[str]] = {}


def remember_sources() -> None:
    """Source files exist only during the build, and a stack trace wants their lines."""
    here = os.path.dirname(sys.modules["plugin"].__file__ or "")
    for module in list(sys.modules.values()):
        if (path := getattr(module, "__file__", None) or "").startswith(here + "/"):
            _sources[path] = linecache.getlines(path)


def load_lazy_modules() -> None:
    """The standard library imports these on first use, which is too late."""
    codecs = [f"encodings.{module.name}" for module in pkgutil.iter_modules(encodings.__path__)]
    for name in ["_strptime", *codecs]:
        # Some codecs exist only on Windows.
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


class Tools(exports.Tools):
    def init(self) -> None:
        for entry in entries:
            if isinstance(entry.definition, registry.Tool):
                registry.register_tool(entry.definition)
            else:
                registry.register_hook(entry.definition)

    def execute(self, call_id: str, name: str, arguments: str) -> tools.Output:
        try:
            output = to_output(_run(name, arguments))
            details = None if output.details is None else to_json(output.details)
        except (Exception, SystemExit) as error:  # noqa: BLE001  (any becomes a result)
            output, details = Output(_report(error), is_error=True), None
        # A lone surrogate, as from a file name that is not UTF-8, cannot cross to the host.
        text = output.text.encode(errors="replace").decode()
        if output.is_error:
            raise Err(tools.Failure(text, details))
        images = [
            tools.Block_Image(tools.Image(image.media_type, image.data)) for image in output.images
        ]
        return tools.Output([tools.Block_Text(text), *images], details, output.terminate)


class Hooks(exports.Hooks):
    def run(self, name: str, input: str) -> str:
        try:
            reply = _run(name, input)
            return to_json({} if reply is None else reply)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            message = _report(error)
        raise Err(message)


def _run(name: str, arguments: str) -> Any:
    # Those directories existed only during the build, and looking in them would be denied.
    sys.path.clear()
    entry = next(entry for entry in entries if entry.definition.name == name)
    if any(need.startswith(("read:", "write:")) for need in entry.definition.needs):
        os.chdir(environment.initial_cwd() or "/")
    try:
        return entry.run(json.loads(arguments))
    finally:
        sys.stdout.flush()


def _report(error: BaseException) -> str:
    """Prints the stack for the author, and returns the message for the model."""
    print("Traceback (most recent call last):", file=sys.stderr)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if (path := frame.f_code.co_filename) in _sources:
            line = "".join(_sources[path][number - 1 : number]).strip()
            print(
                f'  File "{path.split("/", 2)[-1]}", line {number}, in {frame.f_code.co_name}\n    {line}',
                file=sys.stderr,
            )
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        message += ". Import it at the top of the file, so that it is built into the plugin."
    print(message, file=sys.stderr, flush=True)
    return str(error) if isinstance(error, MortiseError) else message
