"""The demo's throttles and quotas, and the controllers' settings that go with them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from ullage.demo.fleet import GPU, Manifest
from ullage.demo.workloads import THROTTLER_SCHEDULER, WORKLOADS
from ullage.model.resources import PODS
from ullage.model.wire import Quantities

_THROTTLES: dict[str, tuple[list[str], Quantities]] = {
    "shop/api": (["api"], {"cpu": "40", "memory": "96Gi"}),
    "search/indexer": (["indexer"], {"cpu": "48", PODS: 20}),
    "ci/runners": (["runner"], {"cpu": "64", "memory": "256Gi"}),
    "data/reports": (["report"], {PODS: 12, "cpu": "32"}),
    "/gpu-experiments": (["notebook", "sweep"], {GPU: "6"}),
}
# Hours from now, and the threshold. The reports' override forgets their CPU limit, and so lifts it.
_OVERRIDES: dict[str, tuple[int, int, Quantities]] = {
    "shop/api": (6, 18, {"cpu": "80", "memory": "192Gi"}),
    "data/reports": (10, 14, {PODS: 40}),
}
_QUOTAS: dict[str, Quantities] = {
    "ml/gpus": {f"requests.{GPU}": "38", "requests.cpu": "480"},
    "payments/compute": {"requests.cpu": "96", "requests.memory": "384Gi", PODS: "60"},
    "shop/compute": {"requests.cpu": "320", "requests.memory": "1Ti", PODS: "300"},
    "search/compute": {"requests.cpu": "200", "requests.memory": "900Gi"},
    "data/compute": {"requests.cpu": "256", "requests.memory": "1700Gi"},
    "ci/runners": {PODS: "50"},
    "identity/compute": {"requests.cpu": "32", "requests.memory": "64Gi"},
}
_AAQ_QUOTAS: dict[str, Quantities] = {
    "vision/gpus": {f"requests.{GPU}": "8", "requests.memory": "512Gi"},
    "vms/guests": {"requests.cpu/vmi": "24", "requests.memory/vmi": "96Gi"},
}
_REVENUE = ("ads", "media")


def policy_manifests(start: datetime) -> Iterator[Manifest]:
    def made(kind: str, key: str, **parts: object) -> Manifest:
        namespace, _, name = key.rpartition("/")
        metadata = {"namespace": namespace, "name": name, "creationTimestamp": start - timedelta(days=90)}
        return {"kind": kind, "metadata": metadata | {"labels": parts.pop("labels", {})}, **parts}

    for name in sorted({workload.namespace for workload in WORKLOADS}):
        gated = name in _REVENUE or any(key.startswith(f"{name}/") for key in _AAQ_QUOTAS)
        labels = {"application-aware-quota/enable-gating": ""} if gated else {}
        yield made("Namespace", name, labels=labels | ({"group": "revenue"} if name in _REVENUE else {}))
    yield made("ConfigMap", "kube-throttler/scheduler-config", data={"config.yaml": _scheduler_configuration()})
    for key in _THROTTLES:
        yield made("ClusterThrottle" if key.startswith("/") else "Throttle", key, spec=_throttle(key, start))
    settings = {"allowApplicationAwareClusterResourceQuota": True, "vmiCalculatorConfiguration": {}}
    yield made("AAQ", "aaq", spec={"configuration": settings})
    for kind, table in (("ResourceQuota", _QUOTAS), ("ApplicationAwareResourceQuota", _AAQ_QUOTAS)):
        yield from (made(kind, key, spec={"hard": hard}) for key, hard in table.items())
    wide = {"hard": {"requests.cpu": "900", "requests.memory": "3Ti"}}
    selector = {"labels": {"matchLabels": {"group": "revenue"}}}
    yield made("ApplicationAwareClusterResourceQuota", "revenue-teams", spec={"quota": wide, "selector": selector})


def _scheduler_configuration() -> str:
    plugin = {"name": "kube-throttler"}
    profile = {
        "schedulerName": THROTTLER_SCHEDULER,
        "plugins": {"multiPoint": {"enabled": [plugin]}},
        "pluginConfig": [{**plugin, "args": {**plugin, "targetSchedulerName": THROTTLER_SCHEDULER}}],
    }
    return msgspec.json.encode({"kind": "KubeSchedulerConfiguration", "profiles": [profile]}).decode()


def _throttle(key: str, start: datetime) -> Manifest:
    (apps, threshold), hour = _THROTTLES[key], start.replace(minute=0, second=0, microsecond=0)
    overrides = [
        {"begin": hour + timedelta(hours=begin), "end": hour + timedelta(hours=end), "threshold": _amount(during)}
        for begin, end, during in filter(None, [_OVERRIDES.get(key)])
    ]
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
    return {
        "throttlerName": "kube-throttler",
        "selector": {"selectorTerms": [{"podSelector": selector}]},
        "threshold": _amount(threshold),
        "temporaryThresholdOverrides": overrides,
    }


def _amount(figures: Quantities) -> Manifest:
    counts = {"resourceCounts": {"pod": figures[PODS]}} if PODS in figures else {}
    return counts | {"resourceRequests": {key: value for key, value in figures.items() if key != PODS}}
