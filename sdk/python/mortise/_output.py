"""What a tool returns."""

import dataclasses
import datetime
import decimal
import enum
import json
import os
from collections.abc import Sequence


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
