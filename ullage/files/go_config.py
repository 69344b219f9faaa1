"""Reads a configuration file as a Go program does: keys may be in any letter case, and null means the default.

Go ignores unknown keys silently. Here they are ignored too, but reported, because they are usually misspellings.
"""

from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from ullage.errors import UllageError
from ullage.files.documents import read_settings_documents
from ullage.model.wording import did_you_mean

T = TypeVar("T")


class UnknownKey(NamedTuple):
    """A key in a configuration file that matches no field."""

    name: str
    """The key's full path, such as `contexts.prod.promethus`."""
    suggestion: str
    """Text to append to a message, which suggests the right spelling. It may be empty."""


def read_go_config(path: str, shape: type[T], *, may_be_empty: bool = False) -> tuple[T, list[UnknownKey]]:
    """Return a file's only document as a struct of the given type, and the keys that were not recognised."""
    documents = read_settings_documents(path)
    if len(documents) > 1:
        raise UllageError(f"{path}: holds {len(documents)} documents, not one")
    if not documents and not may_be_empty:
        raise UllageError(f"{path}: is empty")
    unknown_keys: list[UnknownKey] = []
    try:
        value = msgspec.json.decode(documents[0]) if documents else {}
        return msgspec.convert(_normalize(value, inspect.type_info(shape), "", unknown_keys), shape), unknown_keys
    except (ValueError, RecursionError) as error:
        raise UllageError(f"{path}: {str(error).replace('`$.', '`')}") from None


def read_go_config_with_warnings(path: str, shape: type[T], warnings: list[str]) -> T:
    """Like `read_go_config`, but append a message to `warnings` for each unknown key."""
    config, unknown_keys = read_go_config(path, shape)
    warnings.extend(f"{path}: unknown key {key.name} is ignored{key.suggestion}" for key in unknown_keys)
    return config


def _normalize(value: Any, shape: inspect.Type, prefix: str, unknown_keys: list[UnknownKey]) -> Any:
    """Return a value with its keys and enumerated words in the letter case that the type declares.

    `prefix` is the value's path in the file, ending in a dot, for messages.
    """
    path = prefix.removesuffix(".")
    match shape, value:
        case inspect.VarTupleType(item_type=item_type), list():
            return [_normalize(item, item_type, f"{path}[{index}].", unknown_keys) for index, item in enumerate(value)]
        case inspect.DictType(key_type=key_type, value_type=inspect.StructType() as item_type), dict():
            normalized = {}
            for key, item in value.items():
                normalized_key = _normalize(key, key_type, prefix, unknown_keys)
                normalized[normalized_key] = _normalize(item or {}, item_type, f"{prefix}{key}.", unknown_keys)
            return normalized
        case inspect.UnionType(types=(optional_type, inspect.NoneType())), _:
            return _normalize(value, optional_type, prefix, unknown_keys)
        case inspect.LiteralType(values=words), str():
            spellings = {str(word).lower(): word for word in words}
            if value.lower() not in spellings:
                raise ValueError(f"{path}: {value[:60]!r} is not known{did_you_mean(value, map(str, words))}")
            return spellings[value.lower()]
        case inspect.StructType() as struct, dict():
            return _normalize_struct(value, struct, prefix, unknown_keys)
    return value


def _normalize_struct(
    value: dict[str, Any], shape: inspect.StructType, prefix: str, unknown_keys: list[UnknownKey]
) -> dict[str, Any]:
    fields = {field.encode_name.lower(): field for field in shape.fields}
    normalized = {}
    for key, item in value.items():
        field = fields.get(key.lower())
        if field is None:
            suggestion = did_you_mean(key, [known.encode_name for known in shape.fields])
            unknown_keys.append(UnknownKey(prefix + key, suggestion))
        elif field.encode_name in normalized:
            raise ValueError(f"{prefix}{field.encode_name} is given twice, in different letter case")
        elif item is not None:
            normalized[field.encode_name] = _normalize(item, field.type, f"{prefix}{key}.", unknown_keys)
    return normalized
