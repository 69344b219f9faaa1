"""The workload that a fix is aimed at, and how a change would reach its pods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

from msgspec.structs import replace

from ullage.model.placement import Affinity, PodTerm, Spread
from ullage.model.pod import Pod, PodSpec
from ullage.model.record import Owner
from ullage.model.snapshot import WORKLOAD_INPUTS, Input, Snapshot
from ullage.model.workload import Strategy, Workload
from ullage.quota.defaults import as_created
from ullage.triage.wait import Wait
from ullage.triage.why import without_claims

_Rule = TypeVar("_Rule", Spread, PodTerm)
_REVISION = "controller-revision-hash"
_ADDED_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_USUAL_STRATEGIES = {
    "Deployment": Strategy(True, "25%", "25%"),
    "StatefulSet": Strategy(True, "0", "1"),
    "DaemonSet": Strategy(True, "0", "1"),
}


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
    model: Pod
    """Like those that it makes now, with whatever admission adds."""
    template: PodSpec
    """As written, or our best guess."""
    waiting: Sequence[Pod]
    running: Sequence[Pod]
    missing: int
    refused_by: Workload | None
    """The controller that has been refused, and so is backing off."""
    outdated: bool
    """The pods that wait were made from an earlier template."""

    @property
    def reach(self) -> Reach:
        if self.kind in ("Pod", "Job"):
            return Reach.IMMUTABLE
        return Reach.TEMPLATE if self.kind in WORKLOAD_INPUTS else Reach.FOREIGN

    @property
    def strategy(self) -> Strategy:
        return self.workload.strategy if self.workload else _USUAL_STRATEGIES.get(self.kind, Strategy())

    @property
    def replicas(self) -> int:
        counted = len(self.waiting) + len(self.running) + self.missing
        return self.workload.wanted if self.workload and self.kind == "Deployment" else counted

    @property
    def frozen(self) -> str:
        """Why a change of its template would not simply roll out."""
        if self.workload and self.workload.paused:
            return "its rollout is paused"
        return "its rollout is partitioned" if self.strategy.partition else ""

    def is_current(self, pod: Pod) -> bool:
        return (pod.controller, pod.labels.get(_REVISION)) == (self.model.controller, self.model.labels.get(_REVISION))


def target_of(snapshot: Snapshot, wait: Wait) -> Target | None:
    """None where nothing tells what its pods look like."""
    namespace, witness = wait.subject.partition("/")[0], wait.refused.witness if wait.refused else None
    refused_by = witness if isinstance(witness, Workload) else None
    if not (wait.pods or (refused_by and refused_by.template)):
        return None
    kind, name = refused_by.known_as if refused_by else _maker(snapshot, wait.pods[0])
    workload = _workload(snapshot, namespace, kind, name)
    pods = sorted(_pods_of(snapshot, namespace, (kind, name)), key=lambda pod: pod.name)
    waiting, running = [pod for pod in pods if not pod.node], [pod for pod in pods if pod.node]
    written = (workload and workload.template) or (refused_by and refused_by.template) or None
    current = [pod for pod in (*wait.pods, *waiting, *running) if _is_of(snapshot, pod, workload)]
    if refused_by:
        current = [pod for pod in current if pod.controller and pod.controller.name == refused_by.name]
    model = current[0] if current else as_created(written, snapshot) if written else wait.pods[0]
    # A StatefulSet makes no further pod while one waits, so those are missing without having been refused.
    counted = workload if workload and kind in ("Deployment", "StatefulSet") else None
    missing = counted.wanted - len(pods) if counted and counted.missing else refused_by.missing if refused_by else 0
    return Target(
        namespace,
        kind,
        name,
        workload,
        model,
        written.spec if written else _as_written(model.spec),
        waiting,
        sorted(running, key=lambda pod: pod.created.timestamp() if pod.created else 0, reverse=True),
        max(0, missing),
        refused_by,
        outdated=bool(written)
        and kind == "StatefulSet"
        and not all(_is_of(snapshot, pod, workload) for pod in waiting),
    )


def successor(target: Target, spec: PodSpec, predecessor: Pod | None = None, *, revised: bool) -> Pod:
    """A pod that the workload would make. It inherits its predecessor's claims and, in a DaemonSet, its node."""
    model = target.model
    labels = {
        **model.labels,
        **{key: "next" for key in ("pod-template-hash", _REVISION) if revised and key in model.labels},
    }
    made = replace(model, spec=_unmerged(spec), labels=labels, node="", nominated_node="")
    if predecessor is None:
        return without_claims(made) if target.kind == "StatefulSet" or spec.ephemeral_volumes else made
    spec = replace(made.spec, volume_claims=predecessor.spec.volume_claims, ephemeral_volumes=())
    if target.kind == "DaemonSet":
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=predecessor.spec.affinity.node_affinity))
    return replace(made, name=predecessor.name, spec=spec)


def _unmerged(spec: PodSpec) -> PodSpec:
    """Without what the API server merged into its selectors from its labels, since a new revision has others."""

    def bare(rule: _Rule) -> _Rule:
        keys, selector = (*rule.match_label_keys, *getattr(rule, "mismatch_label_keys", ())), rule.label_selector
        if not (keys and selector):
            return rule
        kept = tuple(one for one in selector.match_expressions if one.key not in keys)
        return replace(rule, label_selector=replace(selector, match_expressions=kept))

    affinity = spec.affinity
    if affinity.pod_terms:
        sides = (affinity.pod_affinity, affinity.pod_anti_affinity)
        affinity = Affinity(affinity.node_affinity, *(replace(s, required=tuple(map(bare, s.required))) for s in sides))
    return replace(spec, spread=tuple(map(bare, spec.spread)), affinity=affinity)


def _pods_of(snapshot: Snapshot, namespace: str, maker: tuple[str, str]) -> Iterator[Pod]:
    makers: dict[tuple[Owner, ...], tuple[str, str]] = {}
    for pod in snapshot.pods.group(namespace).values():
        if pod.owners not in makers or makers[pod.owners][0] == "Pod":
            makers[pod.owners] = _maker(snapshot, pod)
        if makers[pod.owners] == maker and not (pod.finished or pod.deleted):
            yield pod


def _maker(snapshot: Snapshot, pod: Pod) -> tuple[str, str]:
    owner = pod.controller
    known = _workload(snapshot, pod.namespace, owner.kind, owner.name) if owner else None
    return known.known_as if known else pod.maker


def _workload(snapshot: Snapshot, namespace: str, kind: str, name: str) -> Workload | None:
    return snapshot.index(Input(kind)).get(namespace, name) if kind in WORKLOAD_INPUTS else None


def _is_of(snapshot: Snapshot, pod: Pod, workload: Workload | None) -> bool:
    """Whether it was made from the workload's present template, as far as can be told."""
    if not (workload and workload.revision and pod.controller):
        return True
    replica_set = _workload(snapshot, pod.namespace, Input.REPLICA_SETS, pod.controller.name)
    revision = replica_set.revision if replica_set and workload.kind == "Deployment" else pod.labels.get(_REVISION)
    return revision in (None, workload.revision)


def _as_written(spec: PodSpec) -> PodSpec:
    added = [one for one in spec.tolerations if one.key in _ADDED_TOLERATIONS and one.toleration_seconds == 300]
    return replace(spec, tolerations=tuple(one for one in spec.tolerations if one not in added))
