"""The kinds of Kubernetes itself that every feature builds on. A feature declares its own in its folder."""

from ullage.model.kind import Kind
from ullage.sources.decode.admission import (
    decode_limit_range,
    decode_namespace,
    decode_priority_class,
    decode_runtime_class,
)
from ullage.sources.decode.companions import (
    decode_disruption_budget,
    decode_event,
    decode_horizontal_autoscaler,
    decode_service,
    decode_vertical_autoscaler,
)
from ullage.sources.decode.nodes import decode_node
from ullage.sources.decode.pods import decode_pod
from ullage.sources.decode.storage import decode_claim, decode_csi_driver, decode_storage_class, decode_volume
from ullage.sources.decode.workloads import workload_decoder

POD = Kind(
    "Pod",
    group="",
    versions=("v1",),
    plural="pods",
    decode=decode_pod,
    load_first=True,
    if_missing="No free room, no verdict on nodes, no what-if",
)
NODE = Kind(
    "Node",
    group="",
    versions=("v1",),
    plural="nodes",
    decode=decode_node,
    namespaced=False,
    load_first=True,
    if_missing="No free room, no verdict on nodes, no what-if",
)
NAMESPACE = Kind(
    "Namespace",
    group="",
    versions=("v1",),
    plural="namespaces",
    decode=decode_namespace,
    namespaced=False,
    if_missing='Verdicts and recounts that depend on them become "can\'t tell"',
)
LIMIT_RANGE = Kind(
    "LimitRange",
    group="",
    versions=("v1",),
    plural="limitranges",
    decode=decode_limit_range,
    if_missing='Verdicts and recounts that depend on them become "can\'t tell"',
)
PRIORITY_CLASS = Kind(
    "PriorityClass",
    group="scheduling.k8s.io",
    versions=("v1",),
    plural="priorityclasses",
    decode=decode_priority_class,
    namespaced=False,
    if_missing='Verdicts and recounts that depend on them become "can\'t tell"',
)
RUNTIME_CLASS = Kind(
    "RuntimeClass",
    group="node.k8s.io",
    versions=("v1",),
    plural="runtimeclasses",
    decode=decode_runtime_class,
    namespaced=False,
    if_missing='Verdicts and recounts that depend on them become "can\'t tell"',
)
REPLICA_SET = Kind(
    "ReplicaSet",
    group="apps",
    versions=("v1",),
    plural="replicasets",
    decode=workload_decoder("ReplicaSet"),
    if_missing="Refused workloads are missed, and fixes guess at the template",
)
STATEFUL_SET = Kind(
    "StatefulSet",
    group="apps",
    versions=("v1",),
    plural="statefulsets",
    decode=workload_decoder("StatefulSet"),
    if_missing="Refused workloads are missed, and fixes guess at the template",
)
DAEMON_SET = Kind(
    "DaemonSet",
    group="apps",
    versions=("v1",),
    plural="daemonsets",
    decode=workload_decoder("DaemonSet"),
    if_missing="Refused workloads are missed, and fixes guess at the template",
)
JOB = Kind(
    "Job",
    group="batch",
    versions=("v1",),
    plural="jobs",
    decode=workload_decoder("Job"),
    if_missing="Refused workloads are missed, and fixes guess at the template",
)
DEPLOYMENT = Kind(
    "Deployment",
    group="apps",
    versions=("v1",),
    plural="deployments",
    decode=workload_decoder("Deployment"),
    if_missing="Refused workloads are missed, and fixes guess at the template",
)
SERVICE = Kind(
    "Service",
    group="",
    versions=("v1",),
    plural="services",
    decode=decode_service,
    if_missing="The best node, preemption's victims and a drain's blocks may be off",
)
POD_DISRUPTION_BUDGET = Kind(
    "PodDisruptionBudget",
    group="policy",
    versions=("v1",),
    plural="poddisruptionbudgets",
    decode=decode_disruption_budget,
    if_missing="The best node, preemption's victims and a drain's blocks may be off",
)
HORIZONTAL_POD_AUTOSCALER = Kind(
    "HorizontalPodAutoscaler",
    group="autoscaling",
    versions=("v2",),
    plural="horizontalpodautoscalers",
    decode=decode_horizontal_autoscaler,
    if_missing="Fixes can't warn of these autoscalers",
)
VERTICAL_POD_AUTOSCALER = Kind(
    "VerticalPodAutoscaler",
    group="autoscaling.k8s.io",
    versions=("v1",),
    plural="verticalpodautoscalers",
    decode=decode_vertical_autoscaler,
    if_missing="Fixes can't warn of these autoscalers",
)
PERSISTENT_VOLUME_CLAIM = Kind(
    "PersistentVolumeClaim",
    group="",
    versions=("v1",),
    plural="persistentvolumeclaims",
    decode=decode_claim,
    if_missing='"Can\'t tell" for pods with claims',
)
PERSISTENT_VOLUME = Kind(
    "PersistentVolume",
    group="",
    versions=("v1",),
    plural="persistentvolumes",
    decode=decode_volume,
    namespaced=False,
    if_missing='"Can\'t tell" for pods with claims',
)
STORAGE_CLASS = Kind(
    "StorageClass",
    group="storage.k8s.io",
    versions=("v1",),
    plural="storageclasses",
    decode=decode_storage_class,
    namespaced=False,
    if_missing='"Can\'t tell" for pods with claims',
)
CSI_DRIVER = Kind(
    "CSIDriver",
    group="storage.k8s.io",
    versions=("v1",),
    plural="csidrivers",
    decode=decode_csi_driver,
    namespaced=False,
    if_missing='"Can\'t tell" for pods with claims',
)
EVENT = Kind(
    "Event",
    group="",
    versions=("v1",),
    plural="events",
    decode=decode_event,
    field_selector="reason=FailedCreate",
    if_missing="Refused workloads are missed, and fixes guess at the template",
)

WORKLOAD_KINDS = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB)
STORAGE_KINDS = (PERSISTENT_VOLUME_CLAIM, PERSISTENT_VOLUME, STORAGE_CLASS, CSI_DRIVER)
CORE_KINDS = (
    POD,
    NODE,
    NAMESPACE,
    LIMIT_RANGE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    REPLICA_SET,
    STATEFUL_SET,
    DAEMON_SET,
    JOB,
    DEPLOYMENT,
    SERVICE,
    POD_DISRUPTION_BUDGET,
    HORIZONTAL_POD_AUTOSCALER,
    VERTICAL_POD_AUTOSCALER,
    PERSISTENT_VOLUME_CLAIM,
    PERSISTENT_VOLUME,
    STORAGE_CLASS,
    CSI_DRIVER,
    EVENT,
)
