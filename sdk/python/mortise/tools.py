"""Calling other tools. Needs `tool:NAME`."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from wit_world.imports import calls

from ._errors import MortiseError, from_host
from ._output import Image, to_json


@dataclasses.dataclass
class Offer:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclasses.dataclass
class Reply:
    text: str
    images: list[Image]
    details: Any
    is_error: bool


def offers() -> list[Offer]:
    """The tools on offer that this tool holds or may ask for."""
    return [Offer(it.name, it.description, json.loads(it.parameters)) for it in calls.offers()]


def is_nested() -> bool:
    """Whether another tool made this call, and so should get a whole result or an error."""
    return calls.is_nested()


def call(name: str, arguments: Mapping[str, object] | None = None) -> Reply:
    """Calls a tool and waits for it. A tool that fails raises, with its text."""
    reply = Call(name, arguments).finish()
    if reply.is_error:
        raise MortiseError(reply.text)
    return reply


class Call:
    """A call under way, so that several can run at once."""

    def __init__(self, name: str, arguments: Mapping[str, object] | None = None) -> None:
        with from_host():
            self._call = calls.Call.start(name, to_json(dict(arguments or {})))

    def finish(self) -> Reply:
        """Waits for the reply, which may be an error."""
        reply = calls.Call.finish(self._call)
        images = [Image(image.media_type, image.data) for image in reply.images]
        return Reply(reply.text, images, json.loads(reply.details or "null"), reply.is_error)

    def cancel(self) -> None:
        with self._call:
            pass
