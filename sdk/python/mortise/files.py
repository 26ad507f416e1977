"""What `open` and `os` cannot do under WASI. Links are followed."""

import os
from typing import Literal

from wit_world.imports import drafts, files, permissions

from ._errors import from_host

StrPath = str | os.PathLike[str]


def replace(path: StrPath, contents: str | bytes) -> None:
    """Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode."""
    with from_host():
        files.replace(_absolute(path), _bytes(contents))


class Draft:
    """A file's next contents, which land only if nobody else has changed it.

    Start one before you read the file. A draft that is not committed leaves nothing behind.
    """

    def __init__(self, path: StrPath) -> None:
        with from_host():
            self._draft = drafts.Draft.start(_absolute(path), drafts.Target.CONTENTS)

    def write(self, data: str | bytes) -> None:
        """Appends all of `data`."""
        with from_host():
            self._draft.write(_bytes(data))

    def commit(self) -> bool:
        """False, with nothing changed, if the file is no longer as it was at the start."""
        draft = self._draft
        del self._draft
        with from_host():
            return drafts.Draft.commit(draft, None)


def mode(path: StrPath) -> int:
    """The permission bits, such as 0o755."""
    with from_host():
        return files.mode(_absolute(path))


def set_mode(path: StrPath, mode: int) -> None:
    """A file keeps a setuid or setgid bit that it has, and never gains one. A directory can."""
    with from_host():
        files.set_mode(_absolute(path), mode)


def umask() -> int:
    """The bits that new files are made without, such as 0o022."""
    return permissions.umask()


def allows(path: StrPath, access: Literal["read", "write", "execute"]) -> bool:
    """Whether `path` exists, and both the system and the tool's rights allow `access`."""
    return permissions.allows(_absolute(path), permissions.Access[access.upper()])


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _absolute(path: StrPath) -> str:
    return os.path.join(os.getcwd(), path)
