"""Tries each read on a live cluster, as lightly as it can be tried. Only the server knows what it will allow."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool

import msgspec

from ullage.errors import UllageError
from ullage.model.kind import Kind
from ullage.model.metrics import PROMETHEUS
from ullage.model.record import Object
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.workload import Workload
from ullage.registry import kinds_by_key
from ullage.sources.doctor.checks import CONNECTION, METRICS, OBJECTS, DoctorCheck, checks_from_sync_statuses
from ullage.sources.kinds import DAEMON_SET, POD
from ullage.sources.kube.client import ApiClient, http_status
from ullage.sources.kube.listing import latest_resource_version, list_batches
from ullage.sources.kube.metrics_server import METRICS_API_PATH as METRICS_API
from ullage.sources.kube.scheduler_configs import USUAL_NAMESPACES, find_scheduler_configs
from ullage.sources.kube.scope import read_in_widest_scope
from ullage.sources.kube.sync_status import status_after_error, status_when_synced
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.discovery import NoPrometheusError, discover_prometheus
from ullage.sources.prometheus.settings import PrometheusSettings
from ullage.throttle.kinds import SCHEDULER_CONFIG, THROTTLE

MODELLED_VERSION = "1.34"
_AT_ONCE = 4
_SERIES = {
    "container_cpu_usage_seconds_total": "No CPU usage from Prometheus",
    "container_memory_working_set_bytes": "No memory usage from Prometheus",
    "container_cpu_cfs_periods_total": "No CPU throttling",
    "container_cpu_cfs_throttled_periods_total": "No CPU throttling",
    "kube_resourcequota": "No trend for quotas",
    "kube_application_aware_resourcequota": "No trend for AAQ's quotas",
    "caelus_node_resource": "No room from Caelus",
    "headroom_report_result": "No evictions or estimated headroom from Katalyst",
    "cpu_advisor_pool_size": "No evictions or estimated headroom from Katalyst",
}


def probe_cluster(api: ApiClient, own_namespace: str, settings: PrometheusSettings) -> Iterator[DoctorCheck]:
    yield (server := _server(api))
    if server.state == "failed":
        return
    kinds = [kind for name, kind in kinds_by_key().items() if name != SCHEDULER_CONFIG]
    with ThreadPool(_AT_ONCE) as pool:
        feeds = dict(zip((k.name for k in kinds), pool.map(partial(_feed, api, own_namespace), kinds), strict=True))
    yield from checks_from_sync_statuses(feeds)
    if feeds[THROTTLE].state is not SyncState.ABSENT:
        yield _throttler_settings(api)
    yield from _logs(api, feeds[DAEMON_SET])
    yield from (series := list(_prometheus(api, settings)))
    if not any(check.name.startswith("container_memory") and check.state == "ok" for check in series):
        scope = f"namespaces/{within}/" if (within := feeds[POD].namespace) else ""
        for kind, place in (("nodes", ""), ("pods", scope)):
            path, cost = f"{METRICS_API}/{place}{kind}", f"The usage of {kind} is unknown"
            yield _tried(api, METRICS, f"{kind}.metrics.k8s.io", path, "list", cost)


def _server(api: ApiClient) -> DoctorCheck:
    try:
        version = str(msgspec.json.decode(api.get("/version", timeout=10), type=dict)["gitVersion"])
    except (ValueError, KeyError):
        return DoctorCheck(
            CONNECTION, "API server", "failed", f"{api.server} does not answer as one", "Nothing can be read"
        )
    except UllageError as error:
        if http_status(error) == 403 and "impersonate" not in str(error):
            return DoctorCheck(CONNECTION, "API server", "ok", "it does not tell its version")
        return DoctorCheck(CONNECTION, "API server", "failed", str(error), "Nothing can be read")
    other = (
        "" if version.startswith(f"v{MODELLED_VERSION}.") else f"; verdicts follow the scheduler of {MODELLED_VERSION}"
    )
    return DoctorCheck(CONNECTION, "API server", "ok", f"Kubernetes {version}{other}")


def _feed(api: ApiClient, own_namespace: str, kind: Kind[Object]) -> SyncStatus:
    scope, version = "", ""
    try:
        scope, version = read_in_widest_scope(
            api, kind, own_namespace, lambda at: (at, latest_resource_version(api, kind.path(at)))
        )
        with api.stream(kind.path(scope), {"watch": "true", "resourceVersion": version, "timeoutSeconds": 1}):
            return status_when_synced(kind, scope)
    except UllageError as error:
        return status_after_error(error, kind, None, scope, listed=bool(version))


def _tried(api: ApiClient, area: str, name: str, path: str, needs: str, cost: str) -> DoctorCheck:
    try:
        api.get(path, {"limit": 1})
    except UllageError as error:
        outcomes = {403: ("forbidden", f"forbidden: needs {needs}"), 404: ("absent", "not installed")}
        return DoctorCheck(area, name, *outcomes.get(http_status(error) or 0, ("failed", str(error))), cost)
    return DoctorCheck(area, name, "ok")


def _throttler_settings(api: ApiClient) -> DoctorCheck:
    check = partial(DoctorCheck, OBJECTS, "configmaps", cost=SCHEDULER_CONFIG.if_missing)
    try:
        found, refusing = find_scheduler_configs(api, USUAL_NAMESPACES)
    except UllageError as error:
        return check("failed", str(error))
    if found:
        return check("ok", cost="")
    if USUAL_NAMESPACES[0] in refusing:
        return check("forbidden", f"forbidden: needs list on configmaps in {USUAL_NAMESPACES[0]}")
    return check("absent", "no scheduler configuration with kube-throttler was found")


def _logs(api: ApiClient, daemon_sets: SyncStatus) -> Iterator[DoctorCheck]:
    kind, homes = DAEMON_SET, set()
    with suppress(UllageError, ValueError):
        for batch in list_batches(api, kind.path(daemon_sets.namespace)):
            homes |= {one.namespace for one in map(kind.decode, batch.items) if isinstance(one, Workload) and one.agent}
    for home in sorted(homes):
        # No pod has this name, and only those who may read logs are told so.
        path, needs = f"{POD.path(home, '-')}/log", f"get on pods/log in {home}"
        check = _tried(api, OBJECTS, "pods/log", path, needs, "The Reporter has only an estimate to replay")
        yield DoctorCheck(OBJECTS, check.name, "ok") if check.state == "absent" else check


def _prometheus(api: ApiClient, settings: PrometheusSettings) -> Iterator[DoctorCheck]:
    cost = "No CPU throttling, trends or room from Caelus; usage only from metrics-server"
    if settings.target == "none":
        yield DoctorCheck(METRICS, PROMETHEUS, "absent", "turned off", cost)
        return
    try:
        prometheus = (
            PrometheusClient(settings.target, settings, api) if settings.target else discover_prometheus(api, settings)
        )
        found = {name: prometheus.query(f"count({prometheus.select(name)})").series for name in _SERIES}
    except UllageError as error:
        refused = any(f"needs {verb} on services" in str(error) for verb in ("get", "list"))
        state = "absent" if isinstance(error, NoPrometheusError) else "forbidden" if refused else "failed"
        yield DoctorCheck(
            METRICS, PROMETHEUS, state, f"{error}" + "; try --prometheus URL" * (not settings.target), cost
        )
        return
    yield DoctorCheck(METRICS, PROMETHEUS, "ok", prometheus.address)
    for name, series in found.items():
        yield (
            DoctorCheck(METRICS, name, "ok")
            if series
            else DoctorCheck(METRICS, name, "absent", "no series", _SERIES[name])
        )
