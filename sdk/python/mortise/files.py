"""What `open` and `os` cannot do under WASI. Links are followed."""

import os

from wit_world.imports import files

from ._errors import from_host

StrPath = str | os.PathLike[str]


def replace(path: StrPath, contents: str | bytes) -> None:
    """Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode."""
    with from_host():
        files.replace(_absolute(path), contents.encode() if isinstance(contents, str) else contents)


def mode(path: StrPath) -> int:
    """The permission bits, such as 0o755."""
    with from_host():
        return files.mode(_absolute(path))


def set_mode(path: StrPath, mode: int) -> None:
    with from_host():
        files.set_mode(_absolute(path), mode)


def _absolute(path: StrPath) -> str:
    return os.path.join(os.getcwd(), path)
