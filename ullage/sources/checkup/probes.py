"""Tries each read on a live cluster, as lightly as it can be tried. Only the server knows what it will allow."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool

import msgspec

from ullage.errors import UllageError
from ullage.model.feed import Feed, State
from ullage.model.snapshot import Input
from ullage.model.workload import Workload
from ullage.sources.checkup.checks import CONNECTION, COSTS, METRICS, OBJECTS, Check, of_feeds
from ullage.sources.kinds import KINDS, Kind
from ullage.sources.kube.client import ApiClient, status_of
from ullage.sources.kube.health import feed_after, feed_while_current
from ullage.sources.kube.listing import latest_version, list_batches
from ullage.sources.kube.metrics_server import API as METRICS_API
from ullage.sources.kube.scheduler_configs import USUAL_NAMESPACES, find_scheduler_configs
from ullage.sources.kube.scope import in_widest_scope
from ullage.sources.prometheus.client import Prometheus
from ullage.sources.prometheus.discovery import NoPrometheusError, discover
from ullage.sources.prometheus.settings import PrometheusSettings

MODELLED = "1.34"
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


def probe(api: ApiClient, own_namespace: str, settings: PrometheusSettings) -> Iterator[Check]:
    yield (server := _server(api))
    if server.state == "failed":
        return
    kinds = [kind for name, kind in KINDS.items() if name is not Input.SCHEDULER_CONFIGS]
    with ThreadPool(_AT_ONCE) as pool:
        feeds = dict(zip((k.name for k in kinds), pool.map(partial(_feed, api, own_namespace), kinds), strict=True))
    yield from of_feeds(feeds)
    if feeds[Input.THROTTLES].state is not State.ABSENT:
        yield _throttler_settings(api)
    yield from _logs(api, feeds[Input.DAEMON_SETS])
    yield from (series := list(_prometheus(api, settings)))
    if not any(check.name.startswith("container_memory") and check.state == "ok" for check in series):
        scope = f"namespaces/{within}/" if (within := feeds[Input.PODS].namespace) else ""
        for kind, place in (("nodes", ""), ("pods", scope)):
            path, cost = f"{METRICS_API}/{place}{kind}", f"The usage of {kind} is unknown"
            yield _tried(api, METRICS, f"{kind}.metrics.k8s.io", path, "list", cost)


def _server(api: ApiClient) -> Check:
    try:
        version = str(msgspec.json.decode(api.get("/version", timeout=10), type=dict)["gitVersion"])
    except (ValueError, KeyError):
        return Check(CONNECTION, "API server", "failed", f"{api.server} does not answer as one", "Nothing can be read")
    except UllageError as error:
        if status_of(error) == 403 and "impersonate" not in str(error):
            return Check(CONNECTION, "API server", "ok", "it does not tell its version")
        return Check(CONNECTION, "API server", "failed", str(error), "Nothing can be read")
    other = "" if version.startswith(f"v{MODELLED}.") else f"; verdicts follow the scheduler of {MODELLED}"
    return Check(CONNECTION, "API server", "ok", f"Kubernetes {version}{other}")


def _feed(api: ApiClient, own_namespace: str, kind: Kind) -> Feed:
    scope, version = "", ""
    try:
        scope, version = in_widest_scope(api, kind, own_namespace, lambda at: (at, latest_version(api, kind.path(at))))
        with api.stream(kind.path(scope), {"watch": "true", "resourceVersion": version, "timeoutSeconds": 1}):
            return feed_while_current(kind, scope)
    except UllageError as error:
        return feed_after(error, kind, None, scope, listed=bool(version))


def _tried(api: ApiClient, area: str, name: str, path: str, needs: str, cost: str) -> Check:
    try:
        api.get(path, {"limit": 1})
    except UllageError as error:
        outcomes = {403: ("forbidden", f"forbidden: needs {needs}"), 404: ("absent", "not installed")}
        return Check(area, name, *outcomes.get(status_of(error) or 0, ("failed", str(error))), cost)
    return Check(area, name, "ok")


def _throttler_settings(api: ApiClient) -> Check:
    check = partial(Check, OBJECTS, "configmaps", cost=COSTS[Input.SCHEDULER_CONFIGS])
    try:
        found, refusing = find_scheduler_configs(api, USUAL_NAMESPACES)
    except UllageError as error:
        return check("failed", str(error))
    if found:
        return check("ok", cost="")
    if USUAL_NAMESPACES[0] in refusing:
        return check("forbidden", f"forbidden: needs list on configmaps in {USUAL_NAMESPACES[0]}")
    return check("absent", "no scheduler configuration with kube-throttler was found")


def _logs(api: ApiClient, daemon_sets: Feed) -> Iterator[Check]:
    kind, homes = KINDS[Input.DAEMON_SETS], set()
    with suppress(UllageError, ValueError):
        for batch in list_batches(api, kind.path(daemon_sets.namespace)):
            homes |= {one.namespace for one in map(kind.decode, batch.items) if isinstance(one, Workload) and one.agent}
    for home in sorted(homes):
        # No pod has this name, and only those who may read logs are told so.
        path, needs = f"{KINDS[Input.PODS].path(home, '-')}/log", f"get on pods/log in {home}"
        check = _tried(api, OBJECTS, "pods/log", path, needs, "The Reporter has only an estimate to replay")
        yield Check(OBJECTS, check.name, "ok") if check.state == "absent" else check


def _prometheus(api: ApiClient, settings: PrometheusSettings) -> Iterator[Check]:
    cost = "No CPU throttling, trends or room from Caelus; usage only from metrics-server"
    if settings.target == "none":
        yield Check(METRICS, Input.PROMETHEUS, "absent", "turned off", cost)
        return
    try:
        prometheus = Prometheus(settings.target, settings, api) if settings.target else discover(api, settings)
        found = {name: prometheus.query(f"count({prometheus.select(name)})").series for name in _SERIES}
    except UllageError as error:
        refused = any(f"needs {verb} on services" in str(error) for verb in ("get", "list"))
        state = "absent" if isinstance(error, NoPrometheusError) else "forbidden" if refused else "failed"
        yield Check(
            METRICS, Input.PROMETHEUS, state, f"{error}" + "; try --prometheus URL" * (not settings.target), cost
        )
        return
    yield Check(METRICS, Input.PROMETHEUS, "ok", prometheus.address)
    for name, series in found.items():
        yield Check(METRICS, name, "ok") if series else Check(METRICS, name, "absent", "no series", _SERIES[name])
