"""What the changes come to before any pod is placed: other nodes and limits, pods that go, and pods that arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from ullage import compat
from ullage.model.node import Node
from ullage.model.pod import Pod, PodSpec
from ullage.model.record import OwnerReference, Record
from ullage.model.snapshot import Snapshot
from ullage.model.workload import ManifestWorkload
from ullage.sources.store import Store
from ullage.triage.explainer import Explainer
from ullage.triage.owners import pods_of, workload_ref_of
from ullage.triage.pods import equivalence_key

Maker = tuple[str, str]
"""A workload's kind and name."""


class QueueReason(StrEnum):
    DAEMON = "daemon"
    WAITING = "waiting"
    """It waits today, or its creation is being refused."""
    DISPLACED = "displaced"
    ADDED = "added"
    PREEMPTED = "preempted"


class QueuedPod(Record, frozen=True):
    """A pod that needs a node. Replicas share their template."""

    name: str
    template: Pod
    reason: QueueReason
    existing_pod: Pod | None = None
    """The pod itself, if it has been created already."""
    previous_node: str = ""
    """The node that it was on."""

    @property
    def key(self) -> str:
        return f"{self.template.namespace}/{self.name}"


class Caution(NamedTuple):
    """What the scheduler would let happen, and the operator would not want."""

    text: str
    fatal: bool = False
    """Pods that have a node in the end would never get to run."""
    verdict_suffix: str = ""
    """For the verdict, where "fits" alone would mislead."""


@dataclass
class WhatIfPlan:
    explainer: Explainer
    """Of the cluster as it is."""
    store: Store
    """Its nodes, limits and rules change. Its pods don't, so that what has been counted of them stays good."""
    now: datetime
    queue: list[QueuedPod]
    deleted: dict[str, Pod] = field(default_factory=dict)
    evicted: list[Pod] = field(default_factory=list)
    """By a drain, which budgets have a say in."""
    added_nodes: list[Node] = field(default_factory=list)
    node_templates: list[Node] = field(default_factory=list)
    """The nodes of which to add, in turn, as few as will do."""
    daemon_sets: list[Pod] = field(default_factory=list)
    """The templates of new ones."""
    resized_daemons: dict[tuple[str, Maker], PodSpec] = field(default_factory=dict)
    scaled: dict[tuple[str, Maker], tuple[int, Pod]] = field(default_factory=dict)
    """The number and template that a workload has been given, by namespace and maker."""
    namespaces_to_retry: set[str] = field(default_factory=set)
    """Namespaces in which a change may free what waits; the empty name is all."""
    cautions: list[str] = field(default_factory=list)
    verdict_cautions: list[Caution] = field(default_factory=list)
    not_evaluated: list[str] = field(default_factory=list)
    rollouts: dict[tuple[str, Maker], ManifestWorkload] = field(default_factory=dict)
    """Their pods might fit in the end, and yet the first of them have no room beside the old ones."""

    @property
    def snapshot(self) -> Snapshot:
        return self.store.snapshot()

    def members(self, namespace: str, maker: Maker) -> tuple[list[Pod], list[QueuedPod]]:
        """A workload's running pods, the newest last, and those on their way."""
        snapshot = self.snapshot
        running = [pod for pod in pods_of(snapshot, namespace, maker) if pod.node and pod.key not in self.deleted]
        coming = [one for one in self.queue if one.template.namespace == namespace]
        running.sort(key=lambda pod: pod.creation_order)
        return running, [one for one in coming if workload_ref_of(snapshot, one.template) == maker]

    def delete(self, pods: Iterable[Pod], arrivals: Iterable[QueuedPod] = ()) -> None:
        dropped = {id(one): one for one in arrivals}
        self.deleted |= {
            pod.key: pod for pod in (*pods, *(one.existing_pod for one in dropped.values() if one.existing_pod))
        }
        self.queue = [one for one in self.queue if id(one) not in dropped] if dropped else self.queue

    def fresh_names(self, namespace: str, stem: str) -> Iterator[str]:
        taken = {one.name for one in self.queue if one.template.namespace == namespace}
        taken |= {pod.name for pod in self.snapshot.pods.group(namespace).values() if pod.key not in self.deleted}
        return (name for number in count() if (name := f"{stem}-{number}") not in taken)


def new_plan(judge: Explainer) -> WhatIfPlan:
    """With no change yet. The pods that wait today are in the queue, the oldest first."""
    waiting = [pod for pod in judge.snapshot.unbound.values() if not pod.deleted]
    waiting.sort(key=lambda pod: pod.creation_order)
    models = {equivalence_key(pod): pod for pod in waiting}
    arrivals = [QueuedPod(pod.name, models[equivalence_key(pod)], QueueReason.WAITING, pod) for pod in waiting]
    plan = WhatIfPlan(judge, Store(judge.snapshot), judge.now, arrivals)
    for refused in judge.failed_creates:
        if refused.template and refused.is_for_pod_quota and refused.kind != "DaemonSet":
            template, names = (
                with_owner(refused.template, (refused.kind, refused.name)),
                plan.fresh_names(refused.namespace, refused.name),
            )
            plan.queue += [QueuedPod(next(names), template, QueueReason.WAITING) for _ in range(refused.missing or 0)]
    return plan


def with_owner(template: Pod, maker: Maker) -> Pod:
    return template if maker[0] == "Pod" else replace(template, owners=(OwnerReference(*maker, controller=True),))


def replacements(pods: Iterable[Pod], role: QueueReason) -> list[QueuedPod]:
    """What their controllers would make in their place. Each keeps its name, by which people know it."""
    alike: dict[object, list[Pod]] = {}
    for pod in pods:
        alike.setdefault(equivalence_key(pod), []).append(pod)
    return [
        QueuedPod(pod.name, template, role, previous_node=pod.node)
        for group in alike.values()
        for template in [recreated(group[0])]
        for pod in group
    ]


def recreated(pod: Pod) -> Pod:
    """An ephemeral volume goes with its pod, and the next gets one wherever it lands."""
    spec = replace(pod.spec, ephemeral_volumes=()) if pod.spec.ephemeral_volumes else pod.spec
    return replace(pod, spec=spec, node="", nominated_node="", uid="", started=None, created=None)


def is_static(pod: Pod) -> bool:
    return pod.workload_ref[0] == "Node" or "kubernetes.io/config.mirror" in pod.annotations


def is_node_bound(pod: Pod) -> bool:
    """It belongs to its node."""
    return pod.workload_ref[0] == "DaemonSet" or is_static(pod)


# Names from the first release.
Arrival = QueuedPod
Hitch = Caution
Plan = WhatIfPlan
Role = QueueReason
compat.keep_old_attributes(QueuedPod, exists="existing_pod", left="previous_node", role="reason")
compat.keep_old_attributes(Caution, proviso="verdict_suffix")
compat.keep_old_attributes(
    WhatIfPlan,
    arrivals="queue",
    gone="deleted",
    added="added_nodes",
    moulds="node_templates",
    relieved="namespaces_to_retry",
)
