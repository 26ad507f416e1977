"""Write a Mortise tool as one decorated function.

    @mortise.tool(needs="read:.")
    def count_lines(path: Annotated[str, "The file to measure"]) -> int:
        \"\"\"Counts the lines of a text file.\"\"\"
        return len(Path(path).read_text().splitlines())

`open`, `pathlib` and `os.environ` work, within what the tool declared and the user granted.
Modules are read when the plugin is built, so import them at the top of a file.
"""

from wit_world.imports import grants as _grants
from wit_world.imports import progress as _progress

from . import files, http, process, seen, sql, state, tools
from ._errors import MortiseError, from_host
from ._output import Image, Output
from ._registry import hook, tool

__all__ = [
    "Image",
    "MortiseError",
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
