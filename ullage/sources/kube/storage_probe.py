"""Notices when the API server is up but its storage, etcd, is not.

The server then goes on serving watches from its cache. They look healthy, and simply never bring a change.
"""

from http import HTTPStatus

from ullage.errors import LOGGER, UllageError
from ullage.sources.intervals import Intervals
from ullage.sources.kinds import POD
from ullage.sources.kube.api_errors import ApiTimeoutError, http_status
from ullage.sources.kube.client import ApiClient

OUTAGE = "the API server is up, but reads from its storage time out, so changes may be missed; check etcd"

_ONE_POD_THAT_DOES_NOT_EXIST = {"fieldSelector": "metadata.name=-", "limit": "1"}
"""A list without a resource version must ask etcd. This one reads a single key, and needs no right but `list`."""


def follow_storage(api: ApiClient, namespace: str, intervals: Intervals) -> None:
    """Keep `api.outage` current until the client is closed, and interrupt the watches when an outage begins."""
    while not api.closed.wait(intervals.watch / 2):
        is_down = _is_storage_down(api, namespace, timeout=2 * intervals.grace)
        had_outage = bool(api.outage)
        api.outage = OUTAGE if is_down else ""
        if is_down and not had_outage:
            LOGGER.warning("%s", OUTAGE)
            api.interrupt()


def _is_storage_down(api: ApiClient, namespace: str, timeout: float) -> bool:
    # If the server itself is silent, the watches notice that, and say so. The second read rules out a slow moment.
    return (
        _read_fails_in_storage(api, namespace, timeout)
        and _answers_without_storage(api, timeout)
        and _read_fails_in_storage(api, namespace, timeout)
    )


def _read_fails_in_storage(api: ApiClient, namespace: str, timeout: float) -> bool:
    try:
        api.get(POD.path(namespace), _ONE_POD_THAT_DOES_NOT_EXIST, timeout)
    except UllageError as error:
        timed_out = isinstance(error, ApiTimeoutError) or http_status(error) == HTTPStatus.GATEWAY_TIMEOUT
        return timed_out or "etcdserver:" in str(error)
    return False


def _answers_without_storage(api: ApiClient, timeout: float) -> bool:
    try:
        api.get("/version", timeout=timeout)
    except UllageError:
        return False
    return True
