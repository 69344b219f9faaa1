"""The workload that a fix is aimed at, and how a change would reach its pods."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from ullage.model.pod import Pod, PodSpec
from ullage.model.snapshot import Snapshot
from ullage.model.workload import DEFAULT_STRATEGIES, UpdateStrategy, Workload
from ullage.quota.defaults import apply_defaults
from ullage.sources.kinds import WORKLOAD_KINDS
from ullage.triage.owners import REVISION, has_current_template, pods_of, workload_named, workload_ref_of
from ullage.triage.pending_workload import PendingWorkload

_ADDED_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class Mutability(Enum):
    TEMPLATE = auto()
    """Its template can be patched."""
    IMMUTABLE = auto()
    """A Pod or a Job: little of it can be changed."""
    FOREIGN = auto()
    """A kind that Ullage doesn't know makes its pods."""


@dataclass(frozen=True)
class TargetWorkload:
    namespace: str
    kind: str
    name: str
    workload: Workload | None
    """None for a bare pod, and where it can't be read."""
    strategy: UpdateStrategy
    example_pod: Pod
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
    def mutability(self) -> Mutability:
        if self.kind in ("Pod", "Job"):
            return Mutability.IMMUTABLE
        return Mutability.TEMPLATE if self.kind in WORKLOAD_KINDS else Mutability.FOREIGN

    @property
    def replicas(self) -> int:
        counted = len(self.waiting) + len(self.running) + self.missing
        return self.workload.wanted if self.workload and self.kind == "Deployment" else counted

    @property
    def why_frozen(self) -> str:
        """Why a change of its template would not simply roll out."""
        if self.workload and self.workload.paused:
            return "its rollout is paused"
        if self.kind == "StatefulSet" and (unready := [pod.name for pod in self.running if pod.unready]):
            return f"{unready[0]} is not ready, and a StatefulSet waits for that"
        return "its rollout is partitioned" if self.strategy.partition else ""

    def is_current(self, pod: Pod) -> bool:
        return (pod.controller, pod.labels.get(REVISION)) == (
            self.example_pod.controller,
            self.example_pod.labels.get(REVISION),
        )


def target_of(snapshot: Snapshot, wait: PendingWorkload) -> TargetWorkload:
    """The wait must have a pod, or a template that was judged."""
    namespace, witness = wait.subject.partition("/")[0], wait.failed_create.reported_by if wait.failed_create else None
    refused_by = witness if isinstance(witness, Workload) else None
    kind, name = refused_by.known_as if refused_by else workload_ref_of(snapshot, wait.pods[0])
    workload = workload_named(snapshot, namespace, kind, name)
    pods = sorted(pods_of(snapshot, namespace, (kind, name)), key=lambda pod: pod.name)
    waiting, running = [pod for pod in pods if not pod.node], [pod for pod in pods if pod.node]
    written = next((owner.template for owner in (workload, refused_by) if owner and owner.template), None)
    current = (
        pod for pod in (*wait.pods, *waiting, *running) if has_current_template(snapshot, pod, refused_by or workload)
    )
    model = next(current, None) or (apply_defaults(written, snapshot) if written else wait.pods[0])
    return TargetWorkload(
        namespace,
        kind,
        name,
        workload,
        workload.strategy if workload else DEFAULT_STRATEGIES.get(kind, UpdateStrategy()),
        model,
        written.spec if written else _as_written(model.spec),
        waiting,
        sorted(running, key=lambda pod: pod.creation_order[0], reverse=True),
        _missing(workload, refused_by, len(pods)),
        refused_by,
        outdated=bool(written)
        and kind == "StatefulSet"
        and not all(has_current_template(snapshot, p, workload) for p in waiting),
    )


def _missing(workload: Workload | None, refused_by: Workload | None, present: int) -> int:
    """A StatefulSet makes no further pod while one waits, so those are missing without having been refused."""
    if workload and workload.missing and workload.kind in ("Deployment", "StatefulSet"):
        return max(0, workload.wanted - present)
    return refused_by.missing if refused_by else 0


def _as_written(spec: PodSpec) -> PodSpec:
    added = [one for one in spec.tolerations if one.key in _ADDED_TOLERATIONS and one.toleration_seconds == 300]
    return replace(spec, tolerations=tuple(one for one in spec.tolerations if one not in added))
