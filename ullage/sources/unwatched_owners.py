"""Finds the owner of an object of a kind that Ullage does not watch, such as an operator's resource."""

import re
from collections.abc import Callable
from urllib.parse import quote

from msgspec import Raw

from ullage.errors import UllageError, log_exception
from ullage.model.record import OwnerReference
from ullage.model.wire import ObjectMeta, WireStruct, decode

_CUSTOM_API_VERSION = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+/[a-z0-9]+")


class _AnyObject(WireStruct):
    metadata: ObjectMeta


class _ApiResource(WireStruct):
    name: str
    kind: str
    namespaced: bool = True


class _ApiResourceList(WireStruct):
    resources: tuple[_ApiResource, ...] = ()


class UnwatchedOwners:
    """The owners of the objects in files whose kinds are not otherwise read."""

    def __init__(self) -> None:
        self._owners: dict[tuple[str, str, str], OwnerReference] = {}

    def add(self, kind: str, document: Raw) -> None:
        """Note the owner of an object. One whose metadata can't be read is ignored, like the rest of it."""
        try:
            metadata = decode(document, _AnyObject).metadata
        except (ValueError, RecursionError):
            return
        if owner := _controller(metadata):
            self._owners[metadata.namespace, kind, metadata.name] = owner

    def owner_of(self, namespace: str, owned: OwnerReference) -> OwnerReference | None:
        in_namespace = self._owners.get((namespace, owned.kind, owned.name))
        return in_namespace or self._owners.get(("", owned.kind, owned.name))


def fetch_owner(get: Callable[[str], bytes], namespace: str, owned: OwnerReference) -> OwnerReference | None:
    """Return the owner of a custom resource. `get` reads a path from the API server.

    Built-in kinds are never fetched, since one of them is Secret.
    """
    if not _CUSTOM_API_VERSION.fullmatch(owned.api_version):
        return None
    try:
        for resource in decode(get(f"/apis/{owned.api_version}"), _ApiResourceList).resources:
            is_subresource = "/" in resource.name
            if resource.kind == owned.kind and not is_subresource:
                scope = ["namespaces", namespace] if resource.namespaced else []
                path = "/".join(quote(part, safe="") for part in (*scope, resource.name, owned.name))
                return _controller(decode(get(f"/apis/{owned.api_version}/{path}"), _AnyObject).metadata)
    except (UllageError, ValueError) as error:
        log_exception(f"reading the owner of {owned.kind} {namespace}/{owned.name}", error)
    return None


def _controller(metadata: ObjectMeta) -> OwnerReference | None:
    return max(metadata.owner_references, key=lambda owner: owner.controller, default=None)
