"""Which workload made a pod, and whether from its present template."""

from collections.abc import Iterator

from ullage.model.pod import Pod
from ullage.model.record import OwnerReference
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.quota.defaults import apply_defaults
from ullage.sources.kinds import REPLICA_SET, WORKLOAD_KINDS

REVISION = "controller-revision-hash"


def pods_of(snapshot: Snapshot, namespace: str, maker: tuple[str, str]) -> Iterator[Pod]:
    makers: dict[tuple[OwnerReference, ...], tuple[str, str]] = {}
    for pod in snapshot.pods.group(namespace).values():
        if pod.owners not in makers or makers[pod.owners][0] == "Pod":
            makers[pod.owners] = workload_ref_of(snapshot, pod)
        if makers[pod.owners] == maker and not (pod.finished or pod.deleted):
            yield pod


def workload_ref_of(snapshot: Snapshot, pod: Pod) -> tuple[str, str]:
    owner = pod.controller
    known = workload_named(snapshot, pod.namespace, owner.full_kind, owner.name) if owner else None
    return known.known_as if known else pod.workload_ref


def workload_named(snapshot: Snapshot, namespace: str, kind: str, name: str) -> Workload | None:
    return snapshot.index(kind).get(namespace, name) if kind in WORKLOAD_KINDS else None


def revision_of(snapshot: Snapshot, pod: Pod) -> str | None:
    owner = pod.controller
    replica_set = owner and workload_named(snapshot, pod.namespace, REPLICA_SET, owner.name)
    return replica_set.revision if replica_set and owner and owner.kind == "ReplicaSet" else pod.labels.get(REVISION)


def has_current_template(snapshot: Snapshot, pod: Pod, workload: Workload | None) -> bool:
    """Whether it was made from the workload's present template, as far as can be told."""
    if workload and workload.kind == "ReplicaSet":
        return any(owner.name == workload.name for owner in pod.owners)
    return not (workload and workload.revision) or revision_of(snapshot, pod) in (None, workload.revision)


def would_replace(snapshot: Snapshot, template: Pod, pod: Pod) -> bool:
    """Whether a manifest's template differs from the pod in anything that is read of either."""
    return _as_asked(apply_defaults(template, snapshot), pod.name) != _as_asked(pod, pod.name)


def _as_asked(pod: Pod, member: str) -> object:
    """Without the tolerations that admission adds, or the claims that a StatefulSet does."""
    spec = pod.spec
    tolerated = {
        t for t in spec.tolerations if not t.key.startswith("node.kubernetes.io/") and t.key not in pod.requests
    }
    claims = {claim for claim in spec.volume_claims if not claim.endswith(f"-{member}")}
    sizes = spec.containers, spec.init_containers, spec.pod_requests, spec.pod_limits
    places = spec.node_selector, spec.affinity, spec.spread, tolerated, claims
    return sizes, places, spec.priority_class, spec.runtime_class, spec.scheduler
