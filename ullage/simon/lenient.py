"""Reads a settings file as Go does: keys in any case, null for the default. Unknown keys are pointed out."""

from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ullage.errors import UllageError
from ullage.model.wording import nearest
from ullage.sources.documents import documents, read_file

T = TypeVar("T")


def read_settings(path: str, shape: type[T], notes: list[str]) -> T:
    found = [document for _, document in documents(path, read_file(path))]
    if len(found) != 1:
        raise UllageError(f"{path}: {f'holds {len(found)} documents, not one' if found else 'is empty'}")
    unknown: list[str] = []
    try:
        settings = msgspec.convert(
            _respelled(msgspec.json.decode(found[0]), inspect.type_info(shape), "", unknown), shape
        )
    except (ValueError, RecursionError) as error:
        raise UllageError(f"{path}: {str(error).replace('`$.', '`')}") from None
    notes += [f"{path}: {remark}" for remark in unknown]
    return settings


def _respelled(value: Any, shape: inspect.Type, place: str, unknown: list[str]) -> Any:
    if isinstance(shape, inspect.VarTupleType) and isinstance(value, list):
        return [_respelled(item, shape.item_type, f"{place[:-1]}[{at}].", unknown) for at, item in enumerate(value)]
    if not (isinstance(shape, inspect.StructType) and isinstance(value, dict)):
        return value
    fields, respelled = {field.encode_name.lower(): field for field in shape.fields}, {}
    for key, item in value.items():
        if (field := fields.get(key.lower())) is None:
            unknown.append(f"unknown key {place}{key} is ignored{nearest(key, [f.encode_name for f in shape.fields])}")
        elif field.encode_name in respelled:
            raise ValueError(f"{place}{field.encode_name} is given twice, in different letter case")
        elif item is not None:
            respelled[field.encode_name] = _respelled(item, field.type, f"{place}{key}.", unknown)
    return respelled
