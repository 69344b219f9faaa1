"""Looks among the cluster's Services for a Prometheus that has container metrics."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from multiprocessing.pool import ThreadPool

import msgspec

from ullage.errors import UllageError, log_exception
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.sources.kinds import SERVICE
from ullage.sources.kube.api_errors import http_status
from ullage.sources.kube.client import ApiClient
from ullage.sources.prometheus import openshift
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.settings import PrometheusSettings, proxy_path
from ullage.sources.prometheus.survey import has_container_metrics
from ullage.sources.prometheus.transports import ServiceForbiddenError

_NAME_LABEL = "app.kubernetes.io/name"
_COMPONENT_LABEL = "app.kubernetes.io/component"
# The label values used by the Prometheus operator, the community charts, Rancher, Thanos and VictoriaMetrics.
_APP_NAMES = (
    "prometheus,prometheus-server,kube-prometheus-stack-prometheus,rancher-monitoring-prometheus,"
    "prometheus-operator-prometheus,thanos,thanos-query,thanos-querier,"
    "vmsingle,vmselect,victoria-metrics,victoria-metrics-single,victoria-metrics-cluster"
)
_SELECTORS = (f"{_NAME_LABEL} in ({_APP_NAMES})", f"app in ({_APP_NAMES})", "operated-prometheus=true")
_VMSELECT = "vmselect"
_VMSELECT_PREFIX = "/select/0/prometheus"
"""The path of the default tenant's query API in a cluster of VictoriaMetrics."""
_QUERY_COMPONENTS = {"thanos": ("query", "query-frontend"), "victoria-metrics-cluster": (_VMSELECT,)}
"""These charts give all their Services one name label. Only the listed components answer queries."""
_WEB_PORTS = (9090, 8428, 8429, 8481)
_WEB_PORT_NAMES = ("web", "http-web", "http", "https")
_HTTPS_PORT = 443
_OTHER_COMPONENTS = ("alertmanager", "exporter", "pushgateway", "kube-state-metrics", "operator", "grpc")
"""A Service whose name ends like this has the same labels as Prometheus, but answers no queries."""
_TENANT_HEADER = "x-scope-orgid"
_MAX_CANDIDATES = 8


class NoPrometheusError(UllageError):
    """The cluster has no suitable Prometheus. A Prometheus that exists and fails raises another error."""


class _ServicePort(WireStruct):
    port: int
    name: str = ""
    app_protocol: str = ""


class _ServiceSpec(WireStruct):
    ports: tuple[_ServicePort, ...] = ()


class _Service(WireStruct):
    metadata: ObjectMeta
    spec: _ServiceSpec = msgspec.field(default_factory=_ServiceSpec)


class _ServiceList(WireStruct):
    items: tuple[_Service, ...] = ()


def discover_prometheus(api: ApiClient, settings: PrometheusSettings) -> PrometheusClient:
    """Return a client for the first Prometheus that has container metrics, or raise the most useful error.

    Anyone who may create a Service can make it look like Prometheus, so none gets the user's Prometheus credentials.
    """
    settings = _without_credentials(settings)
    services = [service for selector in _SELECTORS for service in _list_services(api, selector)]
    errors: list[UllageError] = []
    if any(map(_is_openshift_querier, services)):
        try:
            return _require_container_metrics(openshift.connect_to_querier(api, settings))
        except UllageError as error:
            log_exception("trying OpenShift's monitoring", error)
            errors.append(error)

    targets = list(dict.fromkeys(_candidate_targets(services)))[:_MAX_CANDIDATES]
    if targets:
        # All are pinged at once, so that several Services that don't answer take no longer than one.
        with ThreadPool(len(targets)) as pool:
            pings = [pool.apply_async(_connect, (target, settings, api)) for target in targets]
            for target, ping in zip(targets, pings, strict=True):
                try:
                    return _require_container_metrics(ping.get())
                except UllageError as error:
                    log_exception(f"trying {target} as Prometheus", error)
                    errors.append(error)
    errors.append(NoPrometheusError("no Prometheus was found among the Services"))
    failures = (error for error in errors if not isinstance(error, NoPrometheusError))
    raise next(failures, errors[0])


def _without_credentials(settings: PrometheusSettings) -> PrometheusSettings:
    """Return the settings that hold no secret. Of the headers, only the tenant's name is known to be none."""
    headers = {name: value for name, value in settings.headers.items() if name.lower() == _TENANT_HEADER}
    return PrometheusSettings(
        matcher=settings.matcher, headers=headers, ca_file=settings.ca_file, timeout=settings.timeout
    )


def _connect(target: str, settings: PrometheusSettings, api: ApiClient) -> PrometheusClient:
    prometheus = PrometheusClient(target, settings, api)
    prometheus.ping()
    return prometheus


def _require_container_metrics(prometheus: PrometheusClient) -> PrometheusClient:
    if not has_container_metrics(prometheus):
        raise NoPrometheusError(f"{prometheus.address} has no container metrics")
    return prometheus


def _is_openshift_querier(service: _Service) -> bool:
    return (service.metadata.namespace, service.metadata.name) == (openshift.NAMESPACE, openshift.QUERIER)


def _candidate_targets(services: Sequence[_Service]) -> Iterator[str]:
    for service in filter(_answers_queries, services):
        port = _web_port(service.spec.ports)
        scheme = "https:" if _uses_tls(port) else ""
        prefix = _VMSELECT_PREFIX if _VMSELECT in _components(service) else ""
        target = f"service/{service.metadata.namespace}/{scheme}{service.metadata.name}:{port.port}{prefix}"
        if proxy_path(target):
            yield target


def _answers_queries(service: _Service) -> bool:
    """Return whether a Service may answer a query that comes through the API server's proxy, without a token."""
    metadata = service.metadata
    if not service.spec.ports or metadata.name.endswith(_OTHER_COMPONENTS) or metadata.namespace == openshift.NAMESPACE:
        return False
    wanted = _QUERY_COMPONENTS.get(metadata.labels.get(_NAME_LABEL, ""))
    return wanted is None or not _components(service).isdisjoint(wanted)


def _components(service: _Service) -> set[str]:
    """Return the values of the labels in which charts say which part of a system a Service is."""
    return {service.metadata.labels.get(label, "") for label in (_NAME_LABEL, _COMPONENT_LABEL, "app")}


def _uses_tls(port: _ServicePort) -> bool:
    return port.port == _HTTPS_PORT or "https" in (port.name, port.app_protocol)


def _list_services(api: ApiClient, selector: str) -> Sequence[_Service]:
    try:
        reply = api.get(SERVICE.path(), {"labelSelector": selector, "resourceVersion": "0"})
        return decode(reply, _ServiceList).items
    except (UllageError, ValueError) as error:
        if http_status(error) == HTTPStatus.FORBIDDEN:
            raise ServiceForbiddenError("can't look for Prometheus: needs list on services") from None
        raise UllageError(f"can't look for Prometheus: {error}") from None


def _web_port(ports: Sequence[_ServicePort]) -> _ServicePort:
    for port in ports:
        if port.port in _WEB_PORTS or port.name in _WEB_PORT_NAMES:
            return port
    return ports[0]
