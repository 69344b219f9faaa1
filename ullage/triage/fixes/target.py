"""The workload that a fix is aimed at, and how a change would reach its pods."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from ullage.model.pod import Pod, PodSpec
from ullage.model.snapshot import WORKLOAD_INPUTS, Snapshot
from ullage.model.workload import USUAL_STRATEGIES, Strategy, Workload
from ullage.quota.defaults import as_created
from ullage.triage.makers import REVISION, is_of, maker_of, pods_of, workload_named
from ullage.triage.wait import Wait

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
        sorted(running, key=lambda pod: pod.seniority[0], reverse=True),
        _missing(workload, refused_by, len(pods)),
        refused_by,
        outdated=bool(written) and kind == "StatefulSet" and not all(is_of(snapshot, p, workload) for p in waiting),
    )


def _missing(workload: Workload | None, refused_by: Workload | None, present: int) -> int:
    """A StatefulSet makes no further pod while one waits, so those are missing without having been refused."""
    if workload and workload.missing and workload.kind in ("Deployment", "StatefulSet"):
        return max(0, workload.wanted - present)
    return refused_by.missing if refused_by else 0


def _as_written(spec: PodSpec) -> PodSpec:
    added = [one for one in spec.tolerations if one.key in _ADDED_TOLERATIONS and one.toleration_seconds == 300]
    return replace(spec, tolerations=tuple(one for one in spec.tolerations if one not in added))
