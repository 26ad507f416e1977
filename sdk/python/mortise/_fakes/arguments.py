"""The part of the host's validation that a test needs: arguments that no call could bring fail."""

from typing import Any

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "null": (type(None),),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}


def checked(value: Any, schema: dict[str, Any], place: str) -> Any:
    """`value` without the nulls that the host drops. Raises ValueError if it does not fit."""
    if "anyOf" in schema:
        fitting = (option for option in schema["anyOf"] if _fits(value, option))
        schema = next(fitting, schema)
    if not _fits(value, schema):
        raise ValueError(f"{place} cannot be {value!r}; its schema is {schema}")
    if isinstance(value, list):
        items = schema.get("items", {})
        return [checked(item, items, f"{place}/{at}") for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value

    properties = schema.get("properties", {})
    fields = {}
    for name, field in value.items():
        inner = properties.get(name, schema.get("additionalProperties", {}))
        if inner is False:
            raise ValueError(f"{place} has no parameter `{name}`")
        if field is not None or name not in properties or _fits(None, inner):
            fields[name] = checked(field, inner, f"{place}/{name}")
    if missing := [name for name in schema.get("required", ()) if name not in fields]:
        raise ValueError(f"{place} needs `{missing[0]}`")
    return fields


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    if "anyOf" in schema:
        return any(_fits(value, option) for option in schema["anyOf"])
    if "type" in schema and type(value) not in _TYPES[schema["type"]]:
        return False
    if type(value) in _TYPES["number"] and not (
        schema.get("minimum", value) <= value <= schema.get("maximum", value)
    ):
        return False
    return value in schema.get("enum", [value])
