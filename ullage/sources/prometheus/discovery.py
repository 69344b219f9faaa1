"""Looks among the cluster's Services for a Prometheus that has container metrics."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus

import msgspec

from ullage.errors import UllageError, log_exception
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.sources.kinds import SERVICE
from ullage.sources.kube.client import ApiClient, http_status
from ullage.sources.prometheus.client import PrometheusClient, ServiceForbiddenError
from ullage.sources.prometheus.queries import has_container_metrics
from ullage.sources.prometheus.settings import PrometheusSettings, proxy_path

# The label values used by the Prometheus operator, the community charts, Rancher, Thanos and VictoriaMetrics.
_APP_NAMES = (
    "prometheus,prometheus-server,kube-prometheus-stack-prometheus,rancher-monitoring-prometheus,"
    "prometheus-operator-prometheus,thanos-query,thanos-querier,vmsingle"
)
_SELECTORS = (f"app.kubernetes.io/name in ({_APP_NAMES})", f"app in ({_APP_NAMES})", "operated-prometheus=true")
_WEB_PORT = 9090
_WEB_PORT_NAMES = ("web", "http-web", "http")
_OTHER_COMPONENTS = ("alertmanager", "exporter", "pushgateway", "kube-state-metrics", "operator")
"""A Service whose name ends like this has the same labels as Prometheus, but answers no queries."""
_MAX_CANDIDATES = 4


class NoPrometheusError(UllageError):
    """The cluster has no suitable Prometheus. A Prometheus that exists and fails raises another error."""


class _ServicePort(WireStruct):
    port: int
    name: str = ""


class _ServiceSpec(WireStruct):
    ports: tuple[_ServicePort, ...] = ()


class _Service(WireStruct):
    metadata: ObjectMeta
    spec: _ServiceSpec = msgspec.field(default_factory=_ServiceSpec)


class _ServiceList(WireStruct):
    items: tuple[_Service, ...] = ()


def discover_prometheus(api: ApiClient, settings: PrometheusSettings) -> PrometheusClient:
    """Return a client for the first Prometheus that has container metrics, or raise the last candidate's error.

    The client uses the user's label matchers, but none of the user's Prometheus credentials.
    """
    last_error: UllageError = NoPrometheusError("no Prometheus was found among the Services")
    for target in list(dict.fromkeys(_candidate_targets(api)))[:_MAX_CANDIDATES]:
        prometheus = PrometheusClient(target, settings, api)
        try:
            if has_container_metrics(prometheus):
                return prometheus
            last_error = NoPrometheusError(f"{target} has no container metrics")
        except UllageError as error:
            log_exception(f"trying {target} as Prometheus", error)
            last_error = error
    raise last_error


def _candidate_targets(api: ApiClient) -> Iterator[str]:
    for selector in _SELECTORS:
        for service in _list_services(api, selector):
            name = service.metadata.name
            if not service.spec.ports or name.endswith(_OTHER_COMPONENTS):
                continue
            target = f"service/{service.metadata.namespace}/{name}:{_web_port(service.spec.ports)}"
            if proxy_path(target):
                yield target


def _list_services(api: ApiClient, selector: str) -> Sequence[_Service]:
    try:
        reply = api.get(SERVICE.path(), {"labelSelector": selector, "resourceVersion": "0"})
        return decode(reply, _ServiceList).items
    except (UllageError, ValueError) as error:
        if http_status(error) == HTTPStatus.FORBIDDEN:
            raise ServiceForbiddenError("can't look for Prometheus: needs list on services") from None
        raise UllageError(f"can't look for Prometheus: {error}") from None


def _web_port(ports: Sequence[_ServicePort]) -> int:
    for port in ports:
        if port.port == _WEB_PORT or port.name in _WEB_PORT_NAMES:
            return port.port
    return ports[0].port
