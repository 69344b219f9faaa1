"""Reads usage from the metrics API (metrics-server), for clusters without Prometheus."""

from collections.abc import Iterable
from http import HTTPStatus

import msgspec

from ullage.errors import UllageError, log_exception
from ullage.model import clock
from ullage.model.metrics import METRICS_SERVER, Metrics, NodeUsage
from ullage.model.resources import Amounts, total
from ullage.model.wire import Quantities, WireStruct, parse_amounts
from ullage.sources.kube.api_errors import ApiError
from ullage.sources.kube.client import ApiClient
from ullage.sources.kube.listing import list_items

METRICS_API_PATH = "/apis/metrics.k8s.io/v1beta1"


class _Metadata(WireStruct):
    name: str
    namespace: str = ""


class _ContainerMetrics(WireStruct):
    usage: Quantities = {}


class _NodeOrPodMetrics(WireStruct):
    """A node's metrics have `usage`, and a pod's have `containers`."""

    metadata: _Metadata
    usage: Quantities = {}
    containers: list[_ContainerMetrics] | None = None


def read_metrics_server(api: ApiClient, own_namespace: str) -> Metrics:
    """Return as much as the user may read. A node's usage is that of the whole machine, as in `kubectl top node`."""
    nodes = _list_if_permitted(api, "nodes")
    pods = _list_if_permitted(api, "pods")
    if pods is None:
        pods = _list_if_permitted(api, f"namespaces/{own_namespace}/pods")
    if nodes is None and pods is None:
        raise ApiError(HTTPStatus.FORBIDDEN.value, "forbidden")

    pod_usage = {}
    for pod in pods or ():
        key = f"{pod.metadata.namespace}/{pod.metadata.name}"
        pod_usage[key] = _total_usage(container.usage for container in pod.containers or ())
    node_usage = {}
    for node in nodes or ():
        if used := _total_usage([node.usage]):
            node_usage[node.metadata.name] = NodeUsage(used)
    return Metrics(METRICS_SERVER, clock.now(), pods=pod_usage, nodes=node_usage)


def _list_if_permitted(api: ApiClient, path: str) -> list[_NodeOrPodMetrics] | None:
    try:
        items = list_items(api, f"{METRICS_API_PATH}/{path}")
        return [msgspec.json.decode(item, type=_NodeOrPodMetrics) for item in items]
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None
    except ValueError as error:
        raise UllageError(f"metrics-server's reply can't be read: {error}") from None


def _total_usage(parts: Iterable[Quantities]) -> Amounts:
    """Return the sum, or nothing (which means unknown) if a quantity can't be parsed."""
    try:
        return total(parse_amounts(part) for part in parts)
    except ValueError as error:
        log_exception("parsing usage from metrics-server", error)
        return {}
