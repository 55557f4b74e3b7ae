"""Turns pydantic's errors into lines that an author can act on."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..words import suggestion
from .yaml_tree import Location, Tree


def describe(error: ValidationError, model: type[BaseModel], tree: Tree) -> list[str]:
    details = error.errors()
    meant = {
        (*item["loc"][:-1], hint)
        for item in details
        if item["type"] == "extra_forbidden"
        for hint in _fields_at(model, item["loc"][:-1])
        if suggestion(str(item["loc"][-1]), [hint])
    }
    lines = []
    for item in details:
        location = tuple(key for key in item["loc"] if key != "[key]")
        has_bad_items = any(o["loc"][: len(location)] == location for o in details if o is not item)
        if item["type"] == "extra_forbidden":
            known = _fields_at(model, location[:-1])
            hint = suggestion(str(location[-1]), known) or f"; expected {', '.join(known)}"
            message = f"unknown key{hint}"
        elif item["type"] == "missing":
            if location in meant:
                continue
            message = "is required"
        elif item["type"] == "too_short":
            if has_bad_items:
                continue
            message = "must not be empty"
        elif item["type"] == "tuple_type":
            message = "should be a list, such as [a, b]"
        elif item["type"] in ("model_type", "dict_type"):
            message = "should be a mapping of keys to values"
        else:
            message = item["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if item["type"] != "value_error" and isinstance(item["input"], str):
                message += f", not {item['input'][:60]!r}"
        lines.append(f"{tree.where(location)}: {message}")
    return lines


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    for key in location:
        if field := model.model_fields.get(str(key)):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
