"""Asks the API server whether one object exists."""

from http import HTTPStatus
from urllib.parse import quote

from ullage.errors import UllageError, log_exception
from ullage.model.manifest_object import ManifestObject
from ullage.sources.kube.api_errors import http_status
from ullage.sources.kube.client import ApiClient


def object_exists(api: ApiClient, wanted: ManifestObject) -> bool | None:
    """Return whether the object exists, or None if the server won't say.

    The object may be a Secret, so only the status of the reply is looked at, and its body is never read.
    """
    api_path = ["apis", wanted.group] if wanted.group else ["api"]
    parts = [*api_path, wanted.version, "namespaces", wanted.namespace, wanted.plural, wanted.name]
    try:
        with api.stream("".join(f"/{quote(part, safe='')}" for part in parts)):
            return True
    except UllageError as error:
        if http_status(error) == HTTPStatus.NOT_FOUND:
            return False
        log_exception(f"looking for {wanted.kind} {wanted.key}", error)
        return None
