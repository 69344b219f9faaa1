"""Looks among the cluster's Services for a Prometheus that has container metrics."""

from collections.abc import Iterator

import msgspec

from ullage.errors import UllageError
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.sources.kube.client import ApiClient, http_status
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.queries import has_container_metrics
from ullage.sources.prometheus.settings import PrometheusSettings, proxy_path

# What the operator, the community charts, kube-prometheus, Rancher, Thanos and VictoriaMetrics label theirs.
_NAMES = (
    "prometheus,prometheus-server,kube-prometheus-stack-prometheus,rancher-monitoring-prometheus,"
    "prometheus-operator-prometheus,thanos-query,thanos-querier,vmsingle"
)
_SELECTORS = (f"app.kubernetes.io/name in ({_NAMES})", f"app in ({_NAMES})", "operated-prometheus=true")
_WEB_PORTS = ("web", "http-web", "http")
_NOT_SERVERS = ("alertmanager", "exporter", "pushgateway", "kube-state-metrics", "operator")
_MOST_TRIED = 4


class NoPrometheusError(UllageError):
    """As opposed to one that fails."""


class _Port(WireStruct):
    port: int
    name: str = ""


class _Spec(WireStruct):
    ports: tuple[_Port, ...] = ()


class _Service(WireStruct):
    metadata: ObjectMeta
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _Services(WireStruct):
    items: tuple[_Service, ...] = ()


def discover_prometheus(api: ApiClient, settings: PrometheusSettings) -> PrometheusClient:
    """A service that is found gets the label matcher, but none of the user's Prometheus credentials."""
    unusable: UllageError = NoPrometheusError("no Prometheus was found among the Services")
    for target in list(dict.fromkeys(_candidates(api)))[:_MOST_TRIED]:
        prometheus = PrometheusClient(target, settings, api)
        try:
            if has_container_metrics(prometheus):
                return prometheus
            unusable = NoPrometheusError(f"{target} has no container metrics")
        except UllageError as error:
            unusable = error
    raise unusable


def _candidates(api: ApiClient) -> Iterator[str]:
    for selector in _SELECTORS:
        try:
            found = api.get("/api/v1/services", {"labelSelector": selector, "resourceVersion": "0"})
            services = decode(found, _Services).items
        except (UllageError, ValueError) as error:
            forbidden = http_status(error) == 403
            raise UllageError(
                f"can't look for Prometheus: {'needs list on services' if forbidden else error}"
            ) from None
        for service in services:
            name, ports = service.metadata.name, service.spec.ports
            if ports and not name.endswith(_NOT_SERVERS):
                port = next((p for p in ports if p.port == 9090 or p.name in _WEB_PORTS), ports[0])
                target = f"service/{service.metadata.namespace}/{name}:{port.port}"
                if proxy_path(target):
                    yield target
