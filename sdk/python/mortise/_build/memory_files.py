"""Serves the built-in data files from memory, at the paths that they had during the build."""

import builtins
import dataclasses
import errno
import functools
import importlib.util
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import IO, Any, NoReturn, Self

# componentize-py numbers the directories of the project, the SDK and the packages.
_BUILD_PATH = re.compile(r"/\d(/|$)")
_NOT_BUILT_IN = "Not built into the plugin; name it in a string, or keep it in a package"

_files: dict[str, bytes] = {}
_directories: dict[str, set[str]] = {}
_roots: list[str] = []


def is_build_path(path: str) -> bool:
    return _BUILD_PATH.match(path) is not None


def install() -> None:
    """Comes before the plugin's imports, since a module can keep a reference to `open`."""
    stand_ins: list[tuple[Any, str, Callable[..., Any]]] = [
        (builtins, "open", _open),
        (io, "open", _open),
        (os, "stat", _stat),
        (os, "lstat", _stat),
        (os, "access", _access),
        (os, "listdir", _list),
        (os, "scandir", _Entries),
    ]
    for module, name, stand_in in stand_ins:
        real = getattr(module, name)
        switch = _Switch(real, stand_in)
        setattr(module, name, switch)
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(switch)


def seal(files: dict[str, bytes]) -> None:
    """From now on the build's directories hold these files and no others."""
    _roots.extend(filter(is_build_path, sys.path))
    _files.update(files)
    _directories.update({root: set() for root in _roots})
    for path in files:
        while path not in _roots:
            path, name = os.path.split(path)
            _directories.setdefault(path, set()).add(name)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _DataPackageFinder())
    # `pkgutil.get_data` reads through a module's loader.
    SourceFileLoader.get_data = _get_data  # type: ignore[method-assign]


def _get_data(self: object, path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class _Switch:
    """Calls the stand-in for a built-in path. Like `open`, and unlike a function, it does not
    become a method when a class holds it."""

    def __init__(self, real: Callable[..., Any], stand_in: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real)
        self._real = real
        self._stand_in = stand_in

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if _roots and arguments and isinstance(arguments[0], str | os.PathLike):
            path = os.fsdecode(arguments[0])
            if path[:3].rstrip("/") in _roots:
                return self._stand_in(os.path.normpath(path), *arguments[1:], **options)
        return self._real(*arguments, **options)


def _fail(code: int, path: str) -> NoReturn:
    raise OSError(code, _NOT_BUILT_IN if code == errno.ENOENT else os.strerror(code), path)


def _read(path: str) -> bytes:
    if path not in _files:
        _fail(errno.EISDIR if path in _directories else errno.ENOENT, path)
    return _files[path]


def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: object,
    **__: object,
) -> IO[Any]:
    if set(mode) - set("rbt"):
        _fail(errno.EROFS, path)
    contents = io.BytesIO(_read(path))
    contents.name = path
    return contents if "b" in mode else io.TextIOWrapper(contents, encoding, errors, newline)


def _stat(path: str, **_: object) -> os.stat_result:
    is_directory = path in _directories
    mode = stat.S_IFDIR | 0o555 if is_directory else stat.S_IFREG | 0o444
    size = 0 if is_directory else len(_read(path))
    return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0))


def _access(path: str, mode: int, **_: object) -> bool:
    return not mode & os.W_OK and (path in _files or path in _directories)


def _list(path: str) -> list[str]:
    if path not in _directories:
        _fail(errno.ENOTDIR if path in _files else errno.ENOENT, path)
    return sorted(_directories[path])


@dataclasses.dataclass
class _Entry:
    """Stands in for `os.DirEntry`."""

    name: str
    path: str

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: object) -> bool:
        return self.path in _directories

    def is_file(self, **_: object) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **_: object) -> os.stat_result:
        return _stat(self.path)


class _Entries(Iterator[_Entry]):
    """Stands in for what `os.scandir` gives."""

    def __init__(self, path: str) -> None:
        self._entries = iter([_Entry(name, f"{path}/{name}") for name in _list(path)])

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    close = __exit__


class _DataPackageLoader(SourceFileLoader):
    def get_code(self, name: str) -> Any:
        return compile(_files.get(self.path, b""), self.path, "exec")


class _DataPackageFinder:
    """Imports a package that holds data, such as `tzdata.zoneinfo.Asia`, during a call."""

    def find_spec(self, name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        for parent in _roots if path is None else path:
            if (directory := f"{parent}/{name.rpartition('.')[2]}") in _directories:
                file = f"{directory}/__init__.py"
                loader = _DataPackageLoader(name, file)
                return importlib.util.spec_from_file_location(name, file, loader=loader)
        return None
