"""The contract's exports, over what the decorators collected."""

import json
import os
import sys
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import tools
from wit_world.imports import environment, registry

from ._errors import MortiseError
from ._output import Output, to_json, to_output
from ._registry import Command, Hook, Tool, entries, texts
from ._tracebacks import report


class Tools(exports.Tools):
    def init(self) -> None:
        for entry in entries:
            options = json.dumps(entry.options)
            match entry:
                case Tool(name, needs, description=description):
                    schema = json.dumps(entry.schema)
                    registry.register_tool(registry.Tool(name, description, schema, needs, options))
                case Hook(name, needs, event=event):
                    registry.register_hook(registry.Hook(name, event, needs, options))
                case Command(name, needs, description=description):
                    command = registry.SlashCommand(name[1:], description, needs, options)
                    registry.register_command(command)
        for path, text in texts:
            registry.register_text(path, text)

    def execute(self, call_id: str, name: str, arguments: str) -> tools.Output:
        try:
            output = to_output(_run(name, arguments))
            details = None if output.details is None else to_json(output.details)
        except (Exception, SystemExit) as error:  # noqa: BLE001  (any becomes a result)
            output, details = Output(report(error), is_error=True), None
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
            # What a hook or a command prints is shown to the user, and this error is meant for them.
            message = str(error) if isinstance(error, MortiseError) else report(error)
        raise Err(message)


def _run(name: str, arguments: str) -> Any:
    # Those directories existed only during the build, and looking in them would be denied.
    sys.path.clear()
    entry = next(entry for entry in entries if entry.name == name)
    if any(need.startswith(("read:", "write:")) for need in entry.needs):
        os.chdir(environment.initial_cwd() or "/")
    try:
        return entry.run(json.loads(arguments))
    finally:
        sys.stdout.flush()
