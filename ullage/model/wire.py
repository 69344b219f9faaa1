"""The building blocks of decoders, which turn the API server's JSON into Ullage's records.

A decoder declares the JSON's shape "on the wire" as structs that have only the fields that it needs. Equal values
are interned (shared between records), because a large cluster is mostly replicas.
"""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Raw, Struct, ValidationError, json

from ullage.model.quantity import parse_quantity
from ullage.model.record import Labels, OwnerReference, Time
from ullage.model.resources import Amounts

T = TypeVar("T")

Quantities = dict[str, str | int | float]
"""A Kubernetes ResourceList as it is written, such as `{"cpu": "500m"}`."""

# Replicas arrive next to each other, so a bounded cache shares nearly all that can be shared, and never grows.
INTERN_CACHE_SIZE = 8192


class WireStruct(Struct, gc=False, rename="camel"):
    """A part of an object's JSON. Fields are in camel case there, and fields that are not declared are ignored."""


class NameReference(WireStruct):
    """Any part of an object of which only the `name` field is needed."""

    name: str = ""


class ResourceRequirements(WireStruct):
    """The `resources` field of a container, a pod or a claim."""

    requests: Quantities = {}
    limits: Quantities = {}


class ObjectMeta(WireStruct):
    """The `metadata` field of an object."""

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
    """Return JSON as a struct of the given type. As in Kubernetes, a null field counts as an absent one."""
    try:
        return json.decode(document, type=shape)
    except ValidationError:
        # Nulls are rare, so they are only removed after the fast way has failed.
        return json.decode(json.encode(_without_nulls(json.decode(document))), type=shape)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def object_fields(metadata: ObjectMeta, *, namespaced: bool) -> tuple[str, str, Labels, datetime | None]:
    """Return the first four fields of every record: its namespace, name, labels and creation time."""
    namespace = interned(metadata.namespace or "default") if namespaced else ""
    return namespace, metadata.name, interned_labels(metadata.labels), metadata.creation_timestamp


@lru_cache(maxsize=4 * INTERN_CACHE_SIZE)
def interned(value: Any) -> Any:
    """Return the first value seen that is equal to this one, so that the copies can be freed."""
    return value


def interned_labels(labels: dict[str, str]) -> Labels:
    """Return one shared mapping for all equal sets of labels."""
    return _cached_labels(tuple(labels.items()))


@lru_cache(maxsize=INTERN_CACHE_SIZE)
def _cached_labels(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return dict(pairs)


def parse_amounts(quantities: Quantities) -> Amounts:
    """Return each quantity as a number. Raise ValueError, naming the resource, if one is not a quantity."""
    return _cached_amounts(tuple(quantities.items()))


@lru_cache(maxsize=INTERN_CACHE_SIZE)
def _cached_amounts(pairs: tuple[tuple[str, str | int | float], ...]) -> Amounts:
    amounts = {}
    for resource, quantity in pairs:
        try:
            amounts[resource] = parse_quantity(quantity)
        except ValueError as error:
            raise ValueError(f"{resource}: {error}") from None
    return amounts
