"""Tells an import that needs native code from one that is merely missing."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType
from typing import Self

# The parts of the standard library that Python for WebAssembly is built without.
_LEFT_OUT = {"_bz2", "_ctypes", "_curses", "_lzma", "_multiprocessing", "_ssl", "_zstd", "mmap"}
_REMEDY = "which a plugin cannot load. Use a pure-Python package, or run a program with exec:"


class NativeCodeFinder:
    """Within its `with` block, machine code counts as missing, so a package can fall back."""

    def __init__(self) -> None:
        self._refused: set[str] = set()
        self._reported: set[str] = set()

    def __enter__(self) -> Self:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        return self

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and isinstance(spec.loader, ExtensionFileLoader):
            with open(spec.loader.path, "rb") as file:
                is_native = file.read(4) != b"\0asm"
        else:
            is_missing = spec is None or spec.loader is None
            is_native = is_missing and _has_library(name, sys.path if path is None else path)
        if is_native:
            self._refused.add(name)
            raise ModuleNotFoundError(f"{name} is native code", name=name)
        return spec

    def remedy(self, error: BaseException | None) -> str | None:
        """What to say if native code is behind `error`, which a package may have wrapped."""
        while error is not None:
            if isinstance(error, ImportError) and (name := error.name):
                # `from package import module` fails under the package's name.
                if {name, f"{name}.{getattr(error, 'name_from', '')}"} & self._refused:
                    self._reported.add(_package(name))
                    return f"the package {_package(name)} needs native code, {_REMEDY}"
                if name in _LEFT_OUT:
                    return f"the module {name} is native code, {_REMEDY}"
            error = error.__cause__ or error.__context__
        return None

    def notes(self) -> list[str]:
        """About the packages that went on without their native code."""
        return [
            f"note: the native code of {package} is left out, so only its pure-Python parts work"
            for package in sorted(set(map(_package, self._refused)) - self._reported)
        ]


def _package(module: str) -> str:
    return module.partition(".")[0]


def _has_library(module: str, directories: Sequence[str]) -> bool:
    stem = module.rpartition(".")[2] + "."
    files = (file for it in directories if os.path.isdir(it) for file in os.listdir(it))
    return any(file.startswith(stem) and file.endswith((".so", ".pyd")) for file in files)
