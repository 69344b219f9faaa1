"""The workload that a fix is aimed at, and how a change would reach its pods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from ullage.model.pod import Pod, PodSpec
from ullage.model.record import Owner
from ullage.model.snapshot import WORKLOAD_INPUTS, Input, Snapshot
from ullage.model.workload import USUAL_STRATEGIES, Strategy, Workload
from ullage.quota.defaults import as_created
from ullage.triage.wait import Wait

REVISION = "controller-revision-hash"
_ADDED_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class Reach(Enum):
    TEMPLATE = auto()
    """Its template can be patched."""
    IMMUTABLE = auto()
    """A Pod or a Job: little of it can be changed."""
    FOREIGN = auto()
    """A kind that Ullage doesn't know makes its pods."""


@dataclass(frozen=True)
class Target:
    namespace: str
    kind: str
    name: str
    workload: Workload | None
    """None for a bare pod, and where it can't be read."""
    strategy: Strategy
    model: Pod
    """Like those that it makes now, with whatever admission adds."""
    template: PodSpec
    """As written, or our best guess."""
    waiting: Sequence[Pod]
    running: Sequence[Pod]
    """The newest first, as a controller would stop them."""
    missing: int
    refused_by: Workload | None
    """The controller that has been refused, and so is backing off."""
    outdated: bool
    """It is a StatefulSet whose waiting pods were made from an earlier template, and won't be replaced unasked."""

    @property
    def reach(self) -> Reach:
        if self.kind in ("Pod", "Job"):
            return Reach.IMMUTABLE
        return Reach.TEMPLATE if self.kind in WORKLOAD_INPUTS else Reach.FOREIGN

    @property
    def replicas(self) -> int:
        counted = len(self.waiting) + len(self.running) + self.missing
        return self.workload.wanted if self.workload and self.kind == "Deployment" else counted

    @property
    def frozen(self) -> str:
        """Why a change of its template would not simply roll out."""
        if self.workload and self.workload.paused:
            return "its rollout is paused"
        if self.kind == "StatefulSet" and (unready := [pod.name for pod in self.running if pod.unready]):
            return f"{unready[0]} is not ready, and a StatefulSet waits for that"
        return "its rollout is partitioned" if self.strategy.partition else ""

    def is_current(self, pod: Pod) -> bool:
        return (pod.controller, pod.labels.get(REVISION)) == (self.model.controller, self.model.labels.get(REVISION))


def target_of(snapshot: Snapshot, wait: Wait) -> Target:
    """The wait must have a pod, or a template that was judged."""
    namespace, witness = wait.subject.partition("/")[0], wait.refused.witness if wait.refused else None
    refused_by = witness if isinstance(witness, Workload) else None
    kind, name = refused_by.known_as if refused_by else maker_of(snapshot, wait.pods[0])
    workload = workload_named(snapshot, namespace, kind, name)
    pods = sorted(pods_of(snapshot, namespace, (kind, name)), key=lambda pod: pod.name)
    waiting, running = [pod for pod in pods if not pod.node], [pod for pod in pods if pod.node]
    written = next((owner.template for owner in (workload, refused_by) if owner and owner.template), None)
    current = (pod for pod in (*wait.pods, *waiting, *running) if is_of(snapshot, pod, refused_by or workload))
    model = next(current, None) or (as_created(written, snapshot) if written else wait.pods[0])
    return Target(
        namespace,
        kind,
        name,
        workload,
        workload.strategy if workload else USUAL_STRATEGIES.get(kind, Strategy()),
        model,
        written.spec if written else _as_written(model.spec),
        waiting,
        sorted(running, key=lambda pod: pod.created.timestamp() if pod.created else 0, reverse=True),
        _missing(workload, refused_by, len(pods)),
        refused_by,
        outdated=bool(written) and kind == "StatefulSet" and not all(is_of(snapshot, p, workload) for p in waiting),
    )


def _missing(workload: Workload | None, refused_by: Workload | None, present: int) -> int:
    """A StatefulSet makes no further pod while one waits, so those are missing without having been refused."""
    if workload and workload.missing and workload.kind in ("Deployment", "StatefulSet"):
        return max(0, workload.wanted - present)
    return refused_by.missing if refused_by else 0


def pods_of(snapshot: Snapshot, namespace: str, maker: tuple[str, str]) -> Iterator[Pod]:
    makers: dict[tuple[Owner, ...], tuple[str, str]] = {}
    for pod in snapshot.pods.group(namespace).values():
        if pod.owners not in makers or makers[pod.owners][0] == "Pod":
            makers[pod.owners] = maker_of(snapshot, pod)
        if makers[pod.owners] == maker and not (pod.finished or pod.deleted):
            yield pod


def maker_of(snapshot: Snapshot, pod: Pod) -> tuple[str, str]:
    owner = pod.controller
    known = workload_named(snapshot, pod.namespace, owner.full_kind, owner.name) if owner else None
    return known.known_as if known else pod.maker


def workload_named(snapshot: Snapshot, namespace: str, kind: str, name: str) -> Workload | None:
    return snapshot.index(Input(kind)).get(namespace, name) if kind in WORKLOAD_INPUTS else None


def revision_of(snapshot: Snapshot, pod: Pod) -> str | None:
    owner = pod.controller
    replica_set = owner and workload_named(snapshot, pod.namespace, Input.REPLICA_SETS, owner.name)
    return replica_set.revision if replica_set and owner and owner.kind == "ReplicaSet" else pod.labels.get(REVISION)


def is_of(snapshot: Snapshot, pod: Pod, workload: Workload | None) -> bool:
    """Whether it was made from the workload's present template, as far as can be told."""
    if workload and workload.kind == "ReplicaSet":
        return any(owner.name == workload.name for owner in pod.owners)
    return not (workload and workload.revision) or revision_of(snapshot, pod) in (None, workload.revision)


def _as_written(spec: PodSpec) -> PodSpec:
    added = [one for one in spec.tolerations if one.key in _ADDED_TOLERATIONS and one.toleration_seconds == 300]
    return replace(spec, tolerations=tuple(one for one in spec.tolerations if one not in added))
