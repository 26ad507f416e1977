"""Values that outlive the call, private to the plugin and kept as JSON. Needs `state`."""

import json
from collections.abc import Callable
from typing import Any

from wit_world.imports import state

from ._errors import from_host
from ._output import to_json


def get(key: str, default: Any = None) -> Any:
    with from_host():
        stored = state.get(key)
    return default if stored is None else json.loads(stored)


def set(key: str, value: object) -> None:
    with from_host():
        state.set(key, to_json(value).encode())


def remove(key: str) -> None:
    with from_host():
        state.set(key, None)


def update(key: str, change: Callable[[Any], Any], default: Any = None) -> Any:
    """Stores `change(old)` and returns it. If another call got there first, `change` runs again."""
    with from_host():
        while True:
            old = state.get(key)
            new = change(default if old is None else json.loads(old))
            if state.swap(key, old, to_json(new).encode()):
                return new


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, in order."""
    with from_host():
        return state.keys(prefix)
