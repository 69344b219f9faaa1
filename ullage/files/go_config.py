"""Reads a settings file as Go does: keys in any case, null for the default. Unknown keys are pointed out."""

from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from ullage.errors import UllageError
from ullage.files.documents import read_settings_documents
from ullage.model.wording import did_you_mean

T = TypeVar("T")


class UnknownKey(NamedTuple):
    name: str
    suggestion: str


def read_go_config_with_warnings(path: str, shape: type[T], notes: list[str]) -> T:
    settings, unknown = read_go_config(path, shape)
    notes += [f"{path}: unknown key {key.name} is ignored{key.suggestion}" for key in unknown]
    return settings


def read_go_config(path: str, shape: type[T], *, may_be_empty: bool = False) -> tuple[T, list[UnknownKey]]:
    found = read_settings_documents(path) or [b"{}"] * may_be_empty
    if len(found) != 1:
        raise UllageError(f"{path}: {f'holds {len(found)} documents, not one' if found else 'is empty'}")
    unknown: list[UnknownKey] = []
    try:
        respelled = _respelled(msgspec.json.decode(found[0]), inspect.type_info(shape), "", unknown)
        return msgspec.convert(respelled, shape), unknown
    except (ValueError, RecursionError) as error:
        raise UllageError(f"{path}: {str(error).replace('`$.', '`')}") from None


def _respelled(value: Any, shape: inspect.Type, place: str, unknown: list[UnknownKey]) -> Any:
    match shape, value:
        case inspect.VarTupleType(item_type=inner), list():
            return [_respelled(item, inner, f"{place[:-1]}[{at}].", unknown) for at, item in enumerate(value)]
        case inspect.DictType(key_type=keys, value_type=inspect.StructType() as inner), dict():
            return {
                _respelled(key, keys, place, unknown): _respelled(item or {}, inner, f"{place}{key}.", unknown)
                for key, item in value.items()
            }
        case inspect.UnionType(types=(inner, inspect.NoneType())), _:
            return _respelled(value, inner, place, unknown)
        case inspect.LiteralType(values=words), str():
            spellings = {str(word).lower(): word for word in words}
            if value.lower() not in spellings:
                raise ValueError(f"{place[:-1]}: {value[:60]!r} is not known{did_you_mean(value, map(str, words))}")
            return spellings[value.lower()]
        case inspect.StructType() as struct, dict():
            return _with_fields(value, struct, place, unknown)
    return value


def _with_fields(value: dict[str, Any], shape: inspect.StructType, place: str, unknown: list[UnknownKey]) -> Any:
    fields, respelled = {field.encode_name.lower(): field for field in shape.fields}, {}
    for key, item in value.items():
        if (field := fields.get(key.lower())) is None:
            unknown.append(UnknownKey(place + key, did_you_mean(key, [one.encode_name for one in shape.fields])))
        elif field.encode_name in respelled:
            raise ValueError(f"{place}{field.encode_name} is given twice, in different letter case")
        elif item is not None:
            respelled[field.encode_name] = _respelled(item, field.type, f"{place}{key}.", unknown)
    return respelled
