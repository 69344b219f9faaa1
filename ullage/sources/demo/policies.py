"""The demo's throttles and quotas, with the statuses that their controllers would write."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import PODS, Amounts, total
from ullage.sources.decode.wire import Quantities, amounts
from ullage.sources.demo.fleet import GPU, Manifest


class Limit(NamedTuple):
    key: str
    apps: tuple[str, ...]
    threshold: Quantities


THROTTLES = (
    Limit("shop/api", ("api",), {"cpu": "40", "memory": "96Gi"}),
    Limit("search/indexer", ("indexer",), {"cpu": "48", "pods": 20}),
    Limit("ci/runners", ("runner",), {"cpu": "64", "memory": "256Gi"}),
    Limit("data/reports", ("report",), {"pods": 12}),
    Limit("/gpu-experiments", ("notebook", "sweep"), {GPU: "6"}),
)
_QUOTAS: dict[str, Quantities] = {
    "ml/gpus": {f"requests.{GPU}": "35", "requests.cpu": "480"},
    "payments/compute": {"requests.cpu": "96", "requests.memory": "384Gi", "pods": "60"},
    "shop/compute": {"requests.cpu": "320", "requests.memory": "1Ti", "pods": "300"},
    "search/compute": {"requests.cpu": "200", "requests.memory": "900Gi"},
    "data/compute": {"requests.cpu": "256", "requests.memory": "1700Gi"},
    "ci/runners": {"pods": "50"},
    "identity/compute": {"requests.cpu": "32", "requests.memory": "64Gi"},
}
_AAQ_QUOTAS: dict[str, Quantities] = {"vision/gpus": {f"requests.{GPU}": "12", "requests.memory": "512Gi"}}
_MEDIA: Quantities = {"requests.cpu": "900", "requests.memory": "3Ti"}


def throttle_usage(limit: Limit, pods: Iterable[Pod]) -> Amounts:
    return total(pod.requests for pod in pods if pod.node and pod.labels["app"] in limit.apps)


def throttles(pods: Collection[Pod], start: datetime) -> Iterator[Manifest]:
    for limit in THROTTLES:
        namespace, name = limit.key.split("/")
        used, threshold = throttle_usage(limit, pods), amounts(limit.threshold)
        reached = {key: key in used and used[key] >= most for key, most in threshold.items()}
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": limit.apps}]}
        yield {
            "kind": "Throttle" if namespace else "ClusterThrottle",
            "metadata": _metadata(namespace, name, start),
            "spec": {
                "throttlerName": "kube-throttler",
                "selector": {"selectorTerms": [{"podSelector": selector}]},
                "threshold": _amount(threshold),
                "temporaryThresholdOverrides": [_sale(start)] if limit.key == "shop/api" else [],
            },
            "status": {
                "used": _amount(used),
                "calculatedThreshold": {"threshold": _amount(threshold), "calculatedAt": start},
                "throttled": {"resourceCounts": {"pod": reached.pop(PODS, False)}, "resourceRequests": reached},
            },
        }


def _sale(start: datetime) -> Manifest:
    begin = start.replace(minute=0, second=0, microsecond=0) + timedelta(hours=6)
    threshold = {"resourceRequests": {"cpu": "80", "memory": "192Gi"}}
    return {"begin": begin, "end": begin + timedelta(hours=12), "threshold": threshold}


def quotas(pods: Collection[Pod], start: datetime) -> Iterator[Manifest]:
    def status(hard: Quantities, *namespaces: str) -> Manifest:
        sums = total(pod.requests for pod in pods if pod.namespace in namespaces)
        return {"hard": hard, "used": {key: f"{sums.get(key.removeprefix('requests.'), 0)}m" for key in hard}}

    for kind, table in (("ResourceQuota", _QUOTAS), ("ApplicationAwareResourceQuota", _AAQ_QUOTAS)):
        for key, hard in table.items():
            namespace, name = key.split("/")
            metadata = _metadata(namespace, name, start)
            yield {"kind": kind, "metadata": metadata, "spec": {"hard": hard}, "status": status(hard, namespace)}
    yield {
        "kind": "ApplicationAwareClusterResourceQuota",
        "metadata": _metadata("", "revenue-teams", start),
        "spec": {"quota": {"hard": _MEDIA}, "selector": {"labels": {"matchLabels": {"group": "revenue"}}}},
        "status": {
            "total": status(_MEDIA, "ads", "media"),
            "namespaces": [{"namespace": name, "status": status(_MEDIA, name)} for name in ("ads", "media")],
        },
    }


def _metadata(namespace: str, name: str, start: datetime) -> Manifest:
    return {"namespace": namespace, "name": name, "creationTimestamp": start - timedelta(days=90)}


def _amount(figures: Amounts) -> Manifest:
    counts = {"resourceCounts": {"pod": figures[PODS] // UNIT}} if PODS in figures else {}
    return counts | {"resourceRequests": {key: f"{value}m" for key, value in figures.items() if key != PODS}}
