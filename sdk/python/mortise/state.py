"""Values that outlive the call, private to the plugin and kept as JSON. Needs `state`.

This module's functions keep them for the user, `workspace` for one workspace, and `session` for one
session, where they follow its branches.
"""

import json
from collections.abc import Callable
from typing import Any

from wit_world.imports import scoped_state, state

from ._errors import from_host
from ._output import to_json


class _Unscoped:
    def get(self, key: str) -> str | None:
        stored = state.get(key)
        return None if stored is None else stored.decode()

    def set(self, key: str, value: str | None) -> None:
        state.set(key, _encode(value))

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        return state.swap(key, _encode(expected), _encode(value))

    def keys(self, prefix: str) -> list[str]:
        return state.keys(prefix)


class _Scoped:
    def __init__(self, scope: scoped_state.Scope) -> None:
        self._scope = scope

    def get(self, key: str) -> str | None:
        return scoped_state.get(self._scope, key)

    def set(self, key: str, value: str | None) -> None:
        scoped_state.set(self._scope, key, value)

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        return scoped_state.swap(self._scope, key, expected, value)

    def keys(self, prefix: str) -> list[str]:
        return scoped_state.keys(self._scope, prefix)


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


class Store:
    """The values of one scope."""

    def __init__(self, texts: _Unscoped | _Scoped) -> None:
        self._texts = texts

    def get(self, key: str, default: Any = None) -> Any:
        with from_host():
            stored = self._texts.get(key)
        return default if stored is None else json.loads(stored)

    def set(self, key: str, value: object) -> None:
        with from_host():
            self._texts.set(key, to_json(value))

    def remove(self, key: str) -> None:
        with from_host():
            self._texts.set(key, None)

    def update(self, key: str, change: Callable[[Any], Any], default: Any = None) -> Any:
        """Stores and returns `change(old)`. If another call got there first, that runs again."""
        with from_host():
            while True:
                old = self._texts.get(key)
                new = change(default if old is None else json.loads(old))
                if self._texts.swap(key, old, to_json(new)):
                    return new

    def keys(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`, in order."""
        with from_host():
            return self._texts.keys(prefix)


workspace = Store(_Scoped(scoped_state.Scope.WORKSPACE))
session = Store(_Scoped(scoped_state.Scope.SESSION))

_everywhere = Store(_Unscoped())
get = _everywhere.get
set = _everywhere.set
remove = _everywhere.remove
update = _everywhere.update
keys = _everywhere.keys
