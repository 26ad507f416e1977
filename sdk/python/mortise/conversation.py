"""Reading the conversation. Needs `conversation`, which `steer` includes."""

import dataclasses
import json
import re
from typing import Any, Literal, TypeVar

from wit_world.imports import conversation

from ._errors import from_host

_Record = TypeVar("_Record")


@dataclasses.dataclass
class Description:
    """What is not known is None. `model` is PROVIDER/ID, and `cost` is in US dollars."""

    session_id: str | None = None
    session_name: str | None = None
    model: str | None = None
    thinking: str | None = None
    message_count: int = 0
    context_tokens: int | None = None
    context_window: int | None = None
    cost: float | None = None
    is_running: bool = False
    is_planning: bool = False


@dataclasses.dataclass
class Call:
    call_id: str
    tool: str
    arguments: Any


@dataclasses.dataclass
class Message:
    """An `assistant` has `calls`. A `result` has `call_id`, `tool` and `is_error`."""

    role: Literal["user", "assistant", "result"]
    text: str
    calls: list[Call] = dataclasses.field(default_factory=list)
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False


@dataclasses.dataclass
class Tool:
    """It is not chosen if a plugin's `steer.choose_tools` leaves it out."""

    name: str
    description: str
    is_chosen: bool


@dataclasses.dataclass
class Command:
    name: str
    description: str
    source: Literal["plugin", "template", "skill"]


def describe() -> Description:
    with from_host():
        return _record(Description, json.loads(conversation.describe()))


def messages(last: int | None = None) -> list[Message]:
    """The messages in the model's context, or the `last` so many."""
    with from_host():
        found = json.loads(conversation.messages(last))
    for message in found:
        message["calls"] = [_record(Call, call) for call in message.get("calls", ())]
    return [_record(Message, message) for message in found]


def system_prompt() -> str:
    """That of the latest run, and empty before the first."""
    with from_host():
        return conversation.system_prompt()


def tools() -> list[Tool]:
    with from_host():
        return [_record(Tool, tool) for tool in json.loads(conversation.tools())]


def commands() -> list[Command]:
    """The slash commands besides Mortise's own."""
    with from_host():
        return [_record(Command, command) for command in json.loads(conversation.commands())]


def _record(kind: type[_Record], fields: dict[str, Any]) -> _Record:
    """Leaves out the keys that a newer Mortise adds."""
    renamed = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in fields.items()}
    return kind(**{key: value for key, value in renamed.items() if key in kind.__annotations__})
