"""kube-throttler's kinds, and the ConfigMap that holds its scheduler's configuration."""

from ullage.model.kind import Kind
from ullage.throttle.decode import decode_cluster_throttle, decode_throttle
from ullage.throttle.decode_config import decode_scheduler_config

THROTTLE = Kind(
    "Throttle",
    group="schedule.k8s.everpeace.github.com",
    versions=("v1alpha1",),
    plural="throttles",
    decode=decode_throttle,
    load_first=True,
    if_missing="No throttles",
)
CLUSTER_THROTTLE = Kind(
    "ClusterThrottle",
    group="schedule.k8s.everpeace.github.com",
    versions=("v1alpha1",),
    plural="clusterthrottles",
    decode=decode_cluster_throttle,
    namespaced=False,
    load_first=True,
    if_missing="No throttles",
)
SCHEDULER_CONFIG = Kind(
    "ConfigMap",
    group="",
    versions=("v1",),
    plural="configmaps",
    decode=decode_scheduler_config,
    if_missing="The throttler's name and scheduler are assumed",
)

THROTTLE_KINDS = (THROTTLE, CLUSTER_THROTTLE)
KINDS = (THROTTLE, CLUSTER_THROTTLE, SCHEDULER_CONFIG)
