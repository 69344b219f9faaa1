"""What the changes come to before any pod is placed: other nodes and limits, pods that go, and pods that arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.pod import Pod, PodSpec
from ullage.model.record import Owner, Record
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Proposal
from ullage.sources.store import Store
from ullage.triage.makers import maker_of, pods_of
from ullage.triage.pods import likeness
from ullage.triage.why import Judge

Maker = tuple[str, str]
"""A workload's kind and name."""


class Role(StrEnum):
    DAEMON = "daemon"
    WAITING = "waiting"
    """It waits today, or its creation is being refused."""
    DISPLACED = "displaced"
    ADDED = "added"
    PREEMPTED = "preempted"


class Arrival(Record, frozen=True):
    """A pod that needs a node. Replicas share their template."""

    name: str
    template: Pod
    role: Role
    exists: Pod | None = None
    """The pod itself, if it has been created already."""
    left: str = ""
    """The node that it was on."""

    @property
    def key(self) -> str:
        return f"{self.template.namespace}/{self.name}"


class Hitch(NamedTuple):
    """What the scheduler would let happen, and the operator would not want."""

    text: str
    fatal: bool = False
    """Pods that have a node in the end would never get to run."""
    proviso: str = ""
    """For the verdict, where "fits" alone would mislead."""


@dataclass
class Plan:
    judge: Judge
    """Of the cluster as it is."""
    store: Store
    """Its nodes, limits and rules change. Its pods don't, so that what has been counted of them stays good."""
    now: datetime
    arrivals: list[Arrival]
    gone: dict[str, Pod] = field(default_factory=dict)
    evicted: list[Pod] = field(default_factory=list)
    """By a drain, which budgets have a say in."""
    added: list[Node] = field(default_factory=list)
    moulds: list[Node] = field(default_factory=list)
    """The nodes of which to add, in turn, as few as will do."""
    daemon_sets: list[Pod] = field(default_factory=list)
    """The templates of new ones."""
    resized_daemons: dict[tuple[str, Maker], PodSpec] = field(default_factory=dict)
    scaled: dict[tuple[str, Maker], tuple[int, Pod]] = field(default_factory=dict)
    """The number and template that a workload has been given, by namespace and maker."""
    relieved: set[str] = field(default_factory=set)
    """Namespaces in which a change may free what waits; the empty name is all."""
    cautions: list[str] = field(default_factory=list)
    hitches: list[Hitch] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    rollouts: dict[tuple[str, Maker], Proposal] = field(default_factory=dict)
    """Their pods might fit in the end, and yet the first of them have no room beside the old ones."""

    @property
    def snapshot(self) -> Snapshot:
        return self.store.snapshot()

    def members(self, namespace: str, maker: Maker) -> tuple[list[Pod], list[Arrival]]:
        """A workload's running pods, the newest last, and those on their way."""
        snapshot = self.snapshot
        running = [pod for pod in pods_of(snapshot, namespace, maker) if pod.node and pod.key not in self.gone]
        coming = [one for one in self.arrivals if one.template.namespace == namespace]
        running.sort(key=lambda pod: pod.seniority)
        return running, [one for one in coming if maker_of(snapshot, one.template) == maker]

    def delete(self, pods: Iterable[Pod], arrivals: Iterable[Arrival] = ()) -> None:
        dropped = {id(one): one for one in arrivals}
        self.gone |= {pod.key: pod for pod in (*pods, *(one.exists for one in dropped.values() if one.exists))}
        self.arrivals = [one for one in self.arrivals if id(one) not in dropped] if dropped else self.arrivals

    def fresh_names(self, namespace: str, stem: str) -> Iterator[str]:
        taken = {one.name for one in self.arrivals if one.template.namespace == namespace}
        taken |= {pod.name for pod in self.snapshot.pods.group(namespace).values() if pod.key not in self.gone}
        return (name for number in count() if (name := f"{stem}-{number}") not in taken)


def new_plan(judge: Judge) -> Plan:
    """With no change yet. The pods that wait today are in the queue, the oldest first."""
    waiting = [pod for pod in judge.snapshot.unbound.values() if not pod.deleted]
    waiting.sort(key=lambda pod: pod.seniority)
    models = {likeness(pod): pod for pod in waiting}
    arrivals = [Arrival(pod.name, models[likeness(pod)], Role.WAITING, pod) for pod in waiting]
    plan = Plan(judge, Store(judge.snapshot), judge.now, arrivals)
    for refused in judge.refusals:
        if refused.template and refused.is_for_pod_quota and refused.kind != "DaemonSet":
            template, names = (
                owned(refused.template, (refused.kind, refused.name)),
                plan.fresh_names(refused.namespace, refused.name),
            )
            plan.arrivals += [Arrival(next(names), template, Role.WAITING) for _ in range(refused.missing or 0)]
    return plan


def owned(template: Pod, maker: Maker) -> Pod:
    return template if maker[0] == "Pod" else replace(template, owners=(Owner(*maker, controller=True),))


def successors(pods: Iterable[Pod], role: Role) -> list[Arrival]:
    """What their controllers would make in their place. Each keeps its name, by which people know it."""
    alike: dict[object, list[Pod]] = {}
    for pod in pods:
        alike.setdefault(likeness(pod), []).append(pod)
    return [
        Arrival(pod.name, template, role, left=pod.node)
        for group in alike.values()
        for template in [remade(group[0])]
        for pod in group
    ]


def remade(pod: Pod) -> Pod:
    """An ephemeral volume goes with its pod, and the next gets one wherever it lands."""
    spec = replace(pod.spec, ephemeral_volumes=()) if pod.spec.ephemeral_volumes else pod.spec
    return replace(pod, spec=spec, node="", nominated_node="", uid="", started=None, created=None)


def is_static(pod: Pod) -> bool:
    return pod.maker[0] == "Node" or "kubernetes.io/config.mirror" in pod.annotations


def is_resident(pod: Pod) -> bool:
    """It belongs to its node."""
    return pod.maker[0] == "DaemonSet" or is_static(pod)
