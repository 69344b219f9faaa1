"""What every kind has in common on the wire."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Raw, Struct, ValidationError, json

from ullage.model.quantity import parse_quantity
from ullage.model.record import Labels, Owner, Time
from ullage.model.resources import Amounts

T = TypeVar("T")
Quantities = dict[str, str | int | float]

# Replicas arrive side by side, so a bounded cache shares nearly all that can be shared and never grows.
SHARING = 8192


class Wire(Struct, gc=False, rename="camel"):
    pass


class Named(Wire):
    name: str = ""


class Resources(Wire):
    requests: Quantities = {}
    limits: Quantities = {}


class Metadata(Wire):
    name: Annotated[str, Meta(min_length=1)]
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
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


def identity(metadata: Metadata, *, namespaced: bool) -> tuple[str, str, Labels, datetime | None]:
    """The fields of `Object`."""
    namespace = shared(metadata.namespace or "default") if namespaced else ""
    return namespace, metadata.name, shared_labels(metadata.labels), metadata.creation_timestamp


@lru_cache(maxsize=4 * SHARING)
def shared(value: Any) -> Any:
    """The first of equal values, so that the others can be freed."""
    return value


def shared_labels(labels: dict[str, str]) -> Labels:
    return _labels(tuple(labels.items()))


@lru_cache(maxsize=SHARING)
def _labels(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return dict(pairs)


def amounts(quantities: Quantities) -> Amounts:
    return _amounts(tuple(quantities.items()))


@lru_cache(maxsize=SHARING)
def _amounts(pairs: tuple[tuple[str, str | int | float], ...]) -> Amounts:
    parsed = {}
    for resource, quantity in pairs:
        try:
            parsed[resource] = parse_quantity(quantity)
        except ValueError as error:
            raise ValueError(f"{resource}: {error}") from None
    return parsed
