"""Usage from the metrics API, for clusters without Prometheus."""

import msgspec

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.metrics import METRICS_SERVER, Metrics, NodeUsage
from ullage.model.resources import Amounts, total
from ullage.model.wire import Quantities, WireStruct, parse_amounts
from ullage.sources.kube.client import ApiClient, ApiError
from ullage.sources.kube.listing import list_batches

METRICS_API_PATH = "/apis/metrics.k8s.io/v1beta1"


class _Name(WireStruct):
    name: str
    namespace: str = ""


class _Container(WireStruct):
    usage: Quantities = {}


class _Sample(_Container, kw_only=True):
    metadata: _Name
    containers: list[_Container] | None = None


def read_metrics_server(api: ApiClient, own_namespace: str) -> Metrics:
    """A node's figure is the whole machine's, as in `kubectl top node`. Reads what the user's rights allow."""
    nodes = _permitted(api, "nodes")
    pods = _permitted(api, "pods")
    if pods is None:
        pods = _permitted(api, f"namespaces/{own_namespace}/pods")
    if nodes is None and pods is None:
        raise ApiError(403, "forbidden")
    return Metrics(
        METRICS_SERVER,
        clock.now(),
        pods={f"{s.metadata.namespace}/{s.metadata.name}": _usage(s.containers or []) for s in pods or ()},
        nodes={s.metadata.name: NodeUsage(used) for s in nodes or () if (used := _usage([s]))},
    )


def _permitted(api: ApiClient, path: str) -> list[_Sample] | None:
    try:
        batches = list_batches(api, f"{METRICS_API_PATH}/{path}")
        return [msgspec.json.decode(item, type=_Sample) for batch in batches for item in batch.items]
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    except ValueError as error:
        raise UllageError(f"metrics-server's reply can't be read: {error}") from None


def _usage(parts: list[_Container]) -> Amounts:
    try:
        return total(parse_amounts(part.usage) for part in parts)
    except ValueError:
        return {}
