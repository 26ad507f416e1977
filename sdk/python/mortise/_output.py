"""What tools and commands return."""

import dataclasses
import datetime
import decimal
import enum
import json
import os
from collections.abc import Mapping, Sequence


@dataclasses.dataclass
class Image:
    """A PNG, JPEG, GIF or WebP image for the model."""

    media_type: str
    data: bytes


@dataclasses.dataclass
class Output:
    """A result with more to it than text. `details` are for front ends, and not the model."""

    text: str
    images: Sequence[Image] = ()
    details: object = None
    is_error: bool = False
    terminate: bool = False


@dataclasses.dataclass
class CommandOutput:
    """A command's `text`, which is Markdown for the user, and a `prompt` for the model to run."""

    text: str | None = None
    prompt: str | None = None


@dataclasses.dataclass
class Completion:
    """A word that a command's argument could go on with."""

    label: str
    detail: str | None = None


def without_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def to_output(value: object) -> Output:
    """A string is shown as it is, and anything else as JSON."""
    if isinstance(value, Output):
        return value
    if value is None:
        return Output("")
    return Output(value if isinstance(value, str) else to_json(value))


def to_json(value: object) -> str:
    return _ENCODER.encode(value)


def _simplify(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, decimal.Decimal | os.PathLike):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be turned into JSON")


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_simplify
)
