"""What the model has seen of files, so that a tool can refuse to replace what it has not."""

from typing import Literal, cast

from wit_world.imports import seen

from ._errors import from_host
from .files import StrPath, _absolute

Sight = Literal["whole", "part", "stale", "unseen", "unknown"]


def mark(path: StrPath, first: int = 1, last: int | None = None) -> None:
    """Notes that this call shows the model these lines of a file, as the call last opened or
    committed it, or shows that it is missing."""
    with from_host():
        seen.mark(_absolute(path), seen.Lines(first, last))


def status(path: StrPath) -> Sight:
    """What the model had seen of `path` when it made this call. Outside a conversation, a file
    that no call has shown is `unknown`."""
    with from_host():
        return cast(Sight, seen.status(_absolute(path)).name.lower())
