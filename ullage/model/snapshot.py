"""The cluster at one moment. Successive snapshots share every part that did not change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain
from typing import Any, Generic, TypeVar

from ullage.model.admission import Namespace
from ullage.model.feed import Feed, State
from ullage.model.katalyst import KatalystOffer
from ullage.model.metrics import Metrics
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Object
from ullage.model.throttle import Throttle

T = TypeVar("T")


class Input(StrEnum):
    """What a snapshot is made from: a kind of object, or a source of metrics."""

    NODES = "Node"
    PODS = "Pod"
    THROTTLES = "Throttle"
    CLUSTER_THROTTLES = "ClusterThrottle"
    QUOTAS = "ResourceQuota"
    AAQ_QUOTAS = "ApplicationAwareResourceQuota"
    AAQ_CLUSTER_QUOTAS = "ApplicationAwareClusterResourceQuota"
    AAQ_APPLIED_QUOTAS = "ApplicationAwareAppliedClusterResourceQuota"
    KATALYST = "CustomNodeResource"
    NAMESPACES = "Namespace"
    LIMIT_RANGES = "LimitRange"
    PRIORITY_CLASSES = "PriorityClass"
    RUNTIME_CLASSES = "RuntimeClass"
    SCHEDULER_CONFIGS = "ConfigMap"
    AAQ = "AAQ"
    KUBEVIRT = "KubeVirt"
    MACHINES = "VirtualMachineInstance"
    MIGRATIONS = "VirtualMachineInstanceMigration"
    REPLICA_SETS = "ReplicaSet"
    STATEFUL_SETS = "StatefulSet"
    DAEMON_SETS = "DaemonSet"
    JOBS = "Job"
    DEPLOYMENTS = "Deployment"
    SERVICES = "Service"
    BUDGETS = "PodDisruptionBudget"
    HORIZONTAL_AUTOSCALERS = "HorizontalPodAutoscaler"
    VERTICAL_AUTOSCALERS = "VerticalPodAutoscaler"
    CLAIMS = "PersistentVolumeClaim"
    VOLUMES = "PersistentVolume"
    STORAGE_CLASSES = "StorageClass"
    STORAGE_DRIVERS = "CSIDriver"
    EVENTS = "Event"
    QOS_CONFIGS = "AdminQoSConfiguration"
    NODE_CONFIGS = "CustomNodeConfig"
    CONFIG_TARGETS = "KatalystCustomConfig"
    PROMETHEUS = "prometheus"
    METRICS_SERVER = "metrics-server"


ROOM_INPUTS = (Input.NODES, Input.PODS, Input.KATALYST)
THROTTLE_INPUTS = (Input.THROTTLES, Input.CLUSTER_THROTTLES)
QUOTA_INPUTS = (Input.QUOTAS, Input.AAQ_QUOTAS, Input.AAQ_CLUSTER_QUOTAS, Input.AAQ_APPLIED_QUOTAS)
FIRST_INPUTS = (*ROOM_INPUTS, *THROTTLE_INPUTS, *QUOTA_INPUTS)
"""What the first picture needs. The other kinds load after these."""
WORKLOAD_INPUTS = (Input.DEPLOYMENTS, Input.REPLICA_SETS, Input.STATEFUL_SETS, Input.DAEMON_SETS, Input.JOBS)
MACHINE_INPUTS = (Input.KUBEVIRT, Input.MACHINES, Input.MIGRATIONS)
STORAGE_INPUTS = (Input.CLAIMS, Input.VOLUMES, Input.STORAGE_CLASSES, Input.STORAGE_DRIVERS)
AGENT_INPUTS = (Input.DAEMON_SETS, Input.QOS_CONFIGS, Input.NODE_CONFIGS, Input.CONFIG_TARGETS)
METRICS_INPUTS = (Input.PROMETHEUS, Input.METRICS_SERVER)


@dataclass(frozen=True)
class Index(Generic[T]):
    """Records in groups, so that a change copies one group and not the cluster."""

    groups: Mapping[str, Mapping[str, T]] = field(default_factory=dict)

    def group(self, name: str) -> Mapping[str, T]:
        return self.groups.get(name, _NOTHING)

    def by_name(self, group: str) -> list[T]:
        return [record for _, record in sorted(self.group(group).items())]

    def get(self, group: str, name: str) -> T | None:
        return self.group(group).get(name)

    def changes_since(self, before: "Index[T]") -> Iterator[tuple[T | None, T | None]]:
        """Each record that differs, as it was and as it is. Groups that are shared are not looked into."""
        for group in self.groups.keys() | before.groups.keys():
            old, new = before.group(group), self.group(group)
            if old is not new:
                yield from ((old.get(name), record) for name, record in new.items() if old.get(name) is not record)
                yield from ((record, None) for name, record in old.items() if name not in new)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(group.values() for group in self.groups.values())

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))


_NOTHING: Mapping[str, Any] = {}
_EMPTY: Index[Any] = Index()
_LOADING = Feed(State.LOADING)


@dataclass(frozen=True)
class Snapshot:
    objects: Mapping[Input, Index[Any]] = field(default_factory=dict)
    """Each kind's records, by namespace and name."""
    by_node: Index[Pod] = field(default_factory=Index)
    """Unfinished pods, by node and `namespace/name`. Unbound ones are under the empty name."""
    feeds: Mapping[Input, Feed] = field(default_factory=dict)
    skipped: Mapping[Input, Mapping[str, str]] = field(default_factory=dict)
    """The objects that could not be read, each with the reason."""
    metrics: Metrics | None = None

    def feed(self, source: Input) -> Feed:
        return self.feeds.get(source, _LOADING)

    def index(self, kind: Input) -> Index[Any]:
        return self.objects.get(kind, _EMPTY)

    def amended(self, kind: Input, record: Object) -> "Snapshot":
        """With that record put in. Not for pods, which are also kept by node."""
        index = self.index(kind)
        groups = {**index.groups, record.namespace: {**index.group(record.namespace), record.name: record}}
        return replace(self, objects={**self.objects, kind: Index(groups)})

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.index(Input.NODES).group("")

    @property
    def namespaces(self) -> Mapping[str, Namespace]:
        return self.index(Input.NAMESPACES).group("")

    @property
    def katalyst(self) -> Mapping[str, KatalystOffer]:
        return self.index(Input.KATALYST).group("")

    @property
    def pods(self) -> Index[Pod]:
        return self.index(Input.PODS)

    @property
    def unbound(self) -> Mapping[str, Pod]:
        return self.by_node.group("")

    @property
    def throttles(self) -> Iterator[Throttle]:
        return chain.from_iterable(map(self.index, THROTTLE_INPUTS))

    @property
    def quotas(self) -> Iterator[Quota]:
        return chain.from_iterable(map(self.index, QUOTA_INPUTS))
