"""Stands in for the generated bindings outside WebAssembly, so that a plugin's tests can run."""

import sys
from types import ModuleType
from typing import NoReturn

from . import imports


class _Absent:
    """A part of the contract that has no fake. It can be imported, but not called."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "_Absent":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Absent(f"{self._name}.{name}")

    def __call__(self, *_: object) -> NoReturn:
        raise NotImplementedError(f"{self._name} has no fake; try this with `mortise call`")


def install() -> None:
    def interface(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Absent(name)

    members = {
        "componentize_py_types": {"Err": imports.Err, "Ok": _Absent("Ok")},
        "wit_world": {},
        "wit_world.imports": {**imports.INTERFACES, "__getattr__": interface},
    }
    for name, contents in members.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents)
