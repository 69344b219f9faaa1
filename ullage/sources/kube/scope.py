"""Where a kind can be read: everywhere, in one namespace, or not at all."""

from collections.abc import Callable
from typing import TypeVar

from ullage.errors import UllageError
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.sources.kube.client import ApiClient, ApiError

T = TypeVar("T")


def read_in_widest_scope(api: ApiClient, kind: Kind[Object], own_namespace: str, read: Callable[[str], T]) -> T:
    """`read` takes a namespace, or nothing for all. A kind that is not installed raises a 404."""
    try:
        return read("")
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        # Permission is checked before existence, so a 403 doesn't say that there is anything to permit.
        if kind.group and _is_absent(api, kind):
            raise ApiError(404, error.message) from None
        if error.status == 404:
            raise UllageError(f"{api.server} does not answer as an API server: is its path right?") from None
        if not kind.namespaced:
            raise
        return read(own_namespace)


def _is_absent(api: ApiClient, kind: Kind[Object]) -> bool:
    """A 404 is believed only of a server that shows itself to be Kubernetes."""
    for path in (kind.api_path, "/api"):
        try:
            return f'"{kind.plural}"'.encode() not in api.get(path)
        except ApiError as error:
            if error.status == 403:
                return False
            if error.status != 404:
                raise
    return False
