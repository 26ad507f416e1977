"""The decorators, and what they collect."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, overload

from wit_world.imports import registry

from ._schema import shape_of_call

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass
class Entry:
    definition: registry.Tool | registry.Hook
    run: Callable[[Any], Any]


entries: list[Entry] = []


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    needs: str | Sequence[str] = (),
    name: str | None = None,
    sequential: bool = False,
    time_limit: int | None = None,
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None,
    /,
    *,
    needs: str | Sequence[str] = (),
    name: str | None = None,
    sequential: bool = False,
    time_limit: int | None = None,
) -> Any:
    """Makes a function a tool, described by its docstring and its type hints.

    Describe a parameter with `Annotated[int, "What it means"]`.
    """

    def register(function: Function) -> Function:
        _require_plain(function)
        shape = shape_of_call(function)
        options = json.dumps({"sequential": sequential, "timeLimit": time_limit})
        description = inspect.getdoc(function) or ""
        definition = registry.Tool(
            name or function.__name__,
            description,
            json.dumps(shape.schema),
            _listed(needs),
            options,
        )
        entries.append(Entry(definition, shape.build))
        return function

    return register if function is None else register(function)


def hook(
    event: Literal["before-call", "after-call", "context"],
    *,
    needs: str | Sequence[str] = (),
    tools: str | Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Makes a function a hook. It takes the event's dict, and returns a dict of changes or None."""
    if not isinstance(event, str):
        raise TypeError('name the event, as in @mortise.hook("before-call")')

    def register(function: Function) -> Function:
        _require_plain(function)
        options = json.dumps({"tools": _listed(tools)})
        entries.append(
            Entry(registry.Hook(function.__name__, event, _listed(needs), options), function)
        )
        return function

    return register


def _require_plain(function: Callable[..., Any]) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError(
            f"{function.__name__} must not be async: each call has an instance to itself"
        )


def _listed(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
