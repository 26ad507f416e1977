"""Write a Mortise tool as one decorated function.

    @mortise.tool(needs="read:.")
    def count_lines(path: Annotated[str, "The file to measure"]) -> int:
        \"\"\"Counts the lines of a text file.\"\"\"
        return len(Path(path).read_text().splitlines())

`open`, `pathlib` and `os.environ` work, within what the tool declared and the user granted.
Modules and their data files are read when the plugin is built. `mortise.testing` runs it in a test.
"""

import sys as _sys

if _sys.platform != "wasi":
    from ._fakes import install as _install

    _install()

from wit_world.imports import grants as _grants
from wit_world.imports import progress as _progress

from . import conversation as conversation
from . import files, http, process, seen, sql, state, tools
from . import model as model
from . import steer as steer
from . import user as user
from ._errors import MortiseError, from_host
from ._output import CommandOutput, Completion, Image, Output
from ._registry import command as command
from ._registry import hook, tool
from ._registry import skill as skill
from ._registry import template as template
from ._registry import text as text
from .user import NoAnswer

# `import *` leaves out common words such as `model` and `user`, which would hide a plugin's own.
__all__ = [
    "CommandOutput",
    "Completion",
    "Image",
    "MortiseError",
    "NoAnswer",
    "Output",
    "files",
    "hook",
    "http",
    "process",
    "progress",
    "request",
    "seen",
    "sql",
    "state",
    "tool",
    "tools",
]


def progress(text: str) -> None:
    """Shows the user more text while the call runs. The model does not see it."""
    _progress.report(text)


def request(capability: str) -> None:
    """Returns if the tool holds `capability` or the user now grants it, and otherwise raises.

    HTTP, SQL, programs and state ask by themselves. File operations never do.
    """
    with from_host():
        _grants.request(capability)
