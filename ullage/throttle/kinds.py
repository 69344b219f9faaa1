"""kube-throttler's kinds, and the ConfigMap that holds its scheduler's configuration."""

from ullage.model.kind import Kind, NamespaceSearch
from ullage.model.snapshot import Snapshot
from ullage.throttle.decode import decode_cluster_throttle, decode_throttle
from ullage.throttle.decode_config import decode_scheduler_config

_WITHOUT_THROTTLES = "Throttles are not shown, and pods are not checked against them"

THROTTLE = Kind(
    "Throttle",
    group="schedule.k8s.everpeace.github.com",
    versions=("v1alpha1",),
    plural="throttles",
    decode=decode_throttle,
    load_first=True,
    applied_with_manifests=True,
    if_missing=_WITHOUT_THROTTLES,
)
CLUSTER_THROTTLE = Kind(
    "ClusterThrottle",
    group="schedule.k8s.everpeace.github.com",
    versions=("v1alpha1",),
    plural="clusterthrottles",
    decode=decode_cluster_throttle,
    namespaced=False,
    load_first=True,
    applied_with_manifests=True,
    if_missing=_WITHOUT_THROTTLES,
)
THROTTLE_KINDS = (THROTTLE, CLUSTER_THROTTLE)


def _namespaces_running_throttler(snapshot: Snapshot) -> list[str]:
    return [
        pod.namespace
        for pod in snapshot.pods
        if any("throttler" in container.image for container in pod.spec.containers)
    ]


SCHEDULER_CONFIG = Kind(
    "ConfigMap",
    group="",
    versions=("v1",),
    plural="configmaps",
    decode=decode_scheduler_config,
    search=NamespaceSearch(
        "kube-throttler's scheduler configuration",
        needed_by=THROTTLE_KINDS,
        usual_namespaces=("kube-throttler", "kube-system"),
        more_namespaces=_namespaces_running_throttler,
        matches=lambda config: bool(config.profiles),
    ),
    if_missing="Ullage has to assume kube-throttler's name and which scheduler runs it",
)

KINDS = (THROTTLE, CLUSTER_THROTTLE, SCHEDULER_CONFIG)
