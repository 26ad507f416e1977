"""The decorators, and what they collect."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeVar, overload

from ._output import CommandOutput, Completion, without_none
from ._schema import shape_of_call

Function = TypeVar("Function", bound=Callable[..., Any])
Completer = Callable[[str], Iterable[str | Completion]]
Event = Literal[
    "before-call",
    "after-call",
    "context",
    "input",
    "before-switch",
    "before-compact",
    "session-start",
    "model-change",
    "prompt",
    "turn-start",
    "turn-end",
    "after-compact",
    "settling",
    "settled",
    "exit",
]


@dataclasses.dataclass
class Entry:
    name: str
    needs: list[str]
    options: dict[str, Any]
    # Takes the host's JSON, parsed.
    run: Callable[[Any], Any]


@dataclasses.dataclass
class Tool(Entry):
    description: str
    schema: dict[str, Any]


@dataclasses.dataclass
class Hook(Entry):
    event: str


@dataclasses.dataclass
class Command(Entry):
    """Its `name` starts with a slash, as it does when the host runs it."""

    description: str


entries: list[Entry] = []
texts: list[tuple[str, str]] = []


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
        options = {"sequential": sequential, "timeLimit": time_limit}
        description = inspect.getdoc(function) or ""
        known_as = name or function.__name__
        entries.append(
            Tool(known_as, listed(needs), options, shape.build, description, shape.schema)
        )
        return function

    return register if function is None else register(function)


def hook(
    event: Event,
    *,
    needs: str | Sequence[str] = (),
    tools: str | Sequence[str] = (),
    time_limit: int | None = None,
) -> Callable[[Function], Function]:
    """Makes a function a hook. It takes the event's dict, and returns a dict of changes or None."""
    if not isinstance(event, str):
        raise TypeError('name the event, as in @mortise.hook("before-call")')

    def register(function: Function) -> Function:
        _require_plain(function)
        options = {"tools": listed(tools), "timeLimit": time_limit}
        entries.append(Hook(function.__name__, listed(needs), options, function, event))
        return function

    return register


@overload
def command(function: Function, /) -> Function: ...
@overload
def command(
    *,
    needs: str | Sequence[str] = (),
    argument_hint: str | None = None,
    complete: Completer | None = None,
    time_limit: int | None = None,
    name: str | None = None,
) -> Callable[[Function], Function]: ...
def command(
    function: Any = None,
    /,
    *,
    needs: str | Sequence[str] = (),
    argument_hint: str | None = None,
    complete: Completer | None = None,
    time_limit: int | None = None,
    name: str | None = None,
) -> Any:
    """Makes a function a slash command, described by its docstring.

    It may take what the user typed after the name, and returns None, Markdown for the user, or a
    `CommandOutput`. `complete` takes the words before the one being typed, and gives candidates.
    It has 1 s, can ask nothing, and can only read.
    """

    def register(function: Function) -> Function:
        _require_plain(function)
        parameters = inspect.signature(function).parameters
        if len(parameters) > 1:
            raise TypeError(f"{function.__name__} can take one parameter: all that the user typed")

        def run(request: dict[str, str]) -> object:
            if "complete" in request:
                found = complete(request["complete"]) if complete else ()
                return {"completions": [_completion(one) for one in found]}
            return _command_reply(function(request["argument"]) if parameters else function())

        options = {
            "argumentHint": argument_hint,
            "completes": complete is not None,
            "timeLimit": time_limit,
        }
        description = inspect.getdoc(function) or ""
        entries.append(
            Command(f"/{name or function.__name__}", listed(needs), options, run, description)
        )
        return function

    return register if function is None else register(function)


def skill(name: str, markdown: str) -> None:
    """Brings a skill. `markdown` is its SKILL.md, with a `description` in the front matter."""
    text(f"skills/{name}/SKILL.md", markdown)


def template(name: str, markdown: str) -> None:
    """Brings a prompt template, which the user runs as `/NAME`."""
    text(f"prompts/{name}.md", markdown)


def text(path: str, text: str) -> None:
    """Brings another file of a skill, such as `skills/NAME/reference.md`."""
    texts.append((path, text))


def _completion(one: str | Completion) -> object:
    return without_none(vars(one)) if isinstance(one, Completion) else {"label": str(one)}


def _command_reply(value: object) -> object:
    if value is None or isinstance(value, str):
        value = CommandOutput(value)
    if not isinstance(value, CommandOutput):
        raise TypeError(
            f"a command returns None, a str or a CommandOutput, not a {type(value).__name__}"
        )
    return without_none(vars(value))


def _require_plain(function: Callable[..., Any]) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError(
            f"{function.__name__} must not be async: each call has an instance to itself"
        )


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
