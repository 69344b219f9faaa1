"""What every kind has in common on the wire."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Raw, Struct, ValidationError, json

from ullage.model.quantity import parse_quantity
from ullage.model.record import Labels, OwnerReference, Time
from ullage.model.resources import Amounts

T = TypeVar("T")
Quantities = dict[str, str | int | float]

# Replicas arrive side by side, so a bounded cache shares nearly all that can be shared and never grows.
INTERN_CACHE_SIZE = 8192


class WireStruct(Struct, gc=False, rename="camel"):
    pass


class NameReference(WireStruct):
    name: str = ""


class ResourceRequirements(WireStruct):
    requests: Quantities = {}
    limits: Quantities = {}


class ObjectMeta(WireStruct):
    name: Annotated[str, Meta(min_length=1)]
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None


def decode(document: bytes | Raw, shape: type[T]) -> T:
    try:
        return json.decode(document, type=shape)
    except ValidationError:
        # To Kubernetes a null field is an absent one. That is rare, so it takes the slow way.
        return json.decode(json.encode(_without_nulls(json.decode(document))), type=shape)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def object_fields(metadata: ObjectMeta, *, namespaced: bool) -> tuple[str, str, Labels, datetime | None]:
    """The fields of `Object`."""
    namespace = interned(metadata.namespace or "default") if namespaced else ""
    return namespace, metadata.name, interned_labels(metadata.labels), metadata.creation_timestamp


@lru_cache(maxsize=4 * INTERN_CACHE_SIZE)
def interned(value: Any) -> Any:
    """The first of equal values, so that the others can be freed."""
    return value


def interned_labels(labels: dict[str, str]) -> Labels:
    return _labels(tuple(labels.items()))


@lru_cache(maxsize=INTERN_CACHE_SIZE)
def _labels(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return dict(pairs)


def parse_amounts(quantities: Quantities) -> Amounts:
    return _amounts(tuple(quantities.items()))


@lru_cache(maxsize=INTERN_CACHE_SIZE)
def _amounts(pairs: tuple[tuple[str, str | int | float], ...]) -> Amounts:
    parsed = {}
    for resource, quantity in pairs:
        try:
            parsed[resource] = parse_quantity(quantity)
        except ValueError as error:
            raise ValueError(f"{resource}: {error}") from None
    return parsed
