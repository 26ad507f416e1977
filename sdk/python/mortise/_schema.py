"""From type hints to a JSON Schema, and from valid JSON back to those types."""

import dataclasses
import datetime
import enum
import inspect
import pathlib
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Shape(NamedTuple):
    schema: dict[str, Any]
    build: Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


_SIMPLE: dict[object, Shape] = {
    Any: Shape({}, _same),
    str: Shape({"type": "string"}, _same),
    bool: Shape({"type": "boolean"}, _same),
    int: Shape({"type": "integer"}, int),
    float: Shape({"type": "number"}, float),
    pathlib.Path: Shape({"type": "string"}, pathlib.Path),
    datetime.date: Shape({"type": "string", "format": "date"}, datetime.date.fromisoformat),
    datetime.datetime: Shape(
        {"type": "string", "format": "date-time"}, datetime.datetime.fromisoformat
    ),
}


def shape_of_call(function: Callable[..., Any]) -> Shape:
    """The arguments of a function or dataclass. Building them makes the call."""
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    if missing := [name for name in parameters if name not in hints]:
        raise TypeError(f"{function.__name__}: the parameter `{missing[0]}` needs a type hint")
    required = [
        name for name, parameter in parameters.items() if parameter.default is parameter.empty
    ]
    shape = _shape_of_fields({name: hints[name] for name in parameters}, required)
    for name, parameter in parameters.items():
        if type(parameter.default) in (str, int, float, bool):
            shape.schema["properties"][name]["default"] = parameter.default
    return Shape(shape.schema, lambda fields: function(**shape.build(fields)))


def _shape_of_fields(hints: Mapping[str, Any], required: Sequence[str]) -> Shape:
    shapes = {name: _shape(hint) for name, hint in hints.items()}
    # The host drops a null, so a field that may be None may also be missing.
    absent = {name: None for name in required if _may_be_none(hints[name])}
    schema = {
        "type": "object",
        "properties": {name: dict(shape.schema) for name, shape in shapes.items()},
        "required": [name for name in required if name not in absent],
        "additionalProperties": False,
    }
    return Shape(
        schema,
        lambda fields: absent | {name: shapes[name].build(value) for name, value in fields.items()},
    )


def _may_be_none(hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _may_be_none(arguments[0])
    return origin in (typing.Union, types.UnionType) and types.NoneType in arguments


def _shape(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        return _annotate(_shape(arguments[0]), arguments[1:])
    if origin in (typing.Required, typing.NotRequired):
        return _shape(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return _shape_of_union(
            [_shape(option) for option in arguments if option is not types.NoneType]
        )
    if origin is typing.Literal:
        return Shape(_choices(arguments), _same)
    if origin in (list, Sequence):
        item = _shape_of_item(arguments[0] if arguments else Any)
        return Shape(
            {"type": "array", "items": item.schema},
            lambda items: [item.build(one) for one in items],
        )
    if origin in (dict, Mapping):
        entry = _shape_of_item(arguments[1] if arguments else Any)
        schema = {"type": "object", "additionalProperties": entry.schema}
        return Shape(
            schema, lambda entries: {key: entry.build(one) for key, one in entries.items()}
        )
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        return _shape_of_fields(hints, [name for name in hints if name in hint.__required_keys__])
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return Shape(_choices([member.value for member in hint]), hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return shape_of_call(hint)
    if hint in _SIMPLE:
        return _SIMPLE[hint]
    raise TypeError(
        f"a model cannot send a {hint!r}; use JSON's types, dates, enums or dataclasses"
    )


def _shape_of_item(hint: Any) -> Shape:
    """Unlike a field, an item cannot be left out, so here None is null."""
    shape = _shape(hint)
    if not _may_be_none(hint):
        return shape
    schema = {"anyOf": [shape.schema, {"type": "null"}]}
    return Shape(schema, lambda value: None if value is None else shape.build(value))


def _annotate(shape: Shape, notes: Sequence[object]) -> Shape:
    """A string describes the parameter, and a dict adds keywords such as {"minimum": 1}."""
    schema = dict(shape.schema)
    for note in notes:
        schema |= (
            {"description": note}
            if isinstance(note, str)
            else note
            if isinstance(note, dict)
            else {}
        )
    return Shape(schema, shape.build)


def _shape_of_union(options: Sequence[Shape]) -> Shape:
    if len(options) == 1:
        return options[0]
    if any(option.build not in (_same, int, float) for option in options):
        raise TypeError("a union can hold only str, int, float, bool, Literal and None")
    return Shape({"anyOf": [option.schema for option in options]}, _same)


def _choices(values: Sequence[object]) -> dict[str, Any]:
    kinds = {type(value) for value in values}
    return (_SIMPLE[kinds.pop()].schema if len(kinds) == 1 else {}) | {"enum": list(values)}
