"""Follows owner references upwards, from a pod or a workload to the objects that own it at any depth."""

from collections.abc import Callable, Iterator

from ullage.model.pod import Pod
from ullage.model.record import OwnerReference, WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import CRON_JOB, WORKLOAD_KINDS

OWNER_KINDS = {kind.name: kind for kind in (*WORKLOAD_KINDS, CRON_JOB)}
"""The kinds whose own owners are known, by the name that an owner reference has for them."""

OwnerLookup = Callable[[str, OwnerReference], OwnerReference | None]
"""Is given a namespace and an object whose kind is not in the snapshot, and returns that object's owner."""
_MAX_LOOKUPS = 100


def owner_record(snapshot: Snapshot, namespace: str, owner: WorkloadRef) -> Workload | None:
    """Return the record of an owner, or None if it is not in the snapshot or is of a kind that Ullage does not read."""
    kind = OWNER_KINDS.get(owner.kind)
    return snapshot.index(kind).get(namespace, owner.name) if kind else None


def owner_chain(snapshot: Snapshot, namespace: str, owner: OwnerReference | None) -> list[WorkloadRef]:
    """Return the owner, its owner, and so on. The chain ends with the first one that the snapshot does not hold."""
    chain: list[WorkloadRef] = []
    while owner:
        reference = WorkloadRef(owner.full_kind, owner.name)
        if reference in chain:
            break
        chain.append(reference)
        record = owner_record(snapshot, namespace, reference)
        owner = record.owner if record else None
    return chain


def owners_of_pod(snapshot: Snapshot, pod: Pod) -> list[WorkloadRef]:
    """Return all that own the pod, the nearest first. If its ReplicaSet can't be read, its labels name the next."""
    # Some operators own their pods without being marked as their controller.
    chain = owner_chain(snapshot, pod.namespace, pod.controller or next(iter(pod.owners), None))
    if pod.controller and len(chain) == 1 and pod.workload_ref not in chain:
        workload = owner_record(snapshot, pod.namespace, pod.workload_ref)
        chain += [pod.workload_ref, *owner_chain(snapshot, pod.namespace, workload.owner if workload else None)]
    return chain


def is_among(owners: list[WorkloadRef], name: str, kind: str = "") -> bool:
    """Return whether one of the owners has this name, and this kind in any letter case if a kind is given."""
    return any(owner.name == name and kind.lower() in ("", owner.kind.lower()) for owner in owners)


def pods_owned_by(snapshot: Snapshot, namespace: str, name: str, kind: str = "") -> Iterator[Pod]:
    """Yield the pods that an object owns at any depth, including those that have finished or are being deleted."""
    is_owned: dict[tuple[OwnerReference, ...], bool] = {}
    for pod in snapshot.pods.group(namespace).values():
        if pod.owners not in is_owned:
            is_owned[pod.owners] = is_among(owners_of_pod(snapshot, pod), name, kind)
        if is_owned[pod.owners]:
            yield pod


def workloads_owned_by(snapshot: Snapshot, namespace: str, name: str, kind: str = "") -> Iterator[Workload]:
    """Yield the workloads of this name, and those that an object of this name owns at any depth."""
    for owner_kind in OWNER_KINDS.values():
        for workload in snapshot.index(owner_kind).by_name(namespace):
            owners = [WorkloadRef(workload.kind, workload.name), *owner_chain(snapshot, namespace, workload.owner)]
            if is_among(owners, name, kind):
                yield workload


def known_owners_below(
    snapshot: Snapshot, owner_of: OwnerLookup, namespace: str, name: str, kind: str = ""
) -> list[WorkloadRef]:
    """Return the last known owners of pods and workloads that an object owns through kinds that are not watched.

    A lookup may be a request to the API server, so only so many are made, first for the most similar names.
    """
    references = {owner for pod in snapshot.pods.group(namespace).values() for owner in pod.owners}
    for owner_kind in OWNER_KINDS.values():
        references.update(
            workload.owner for workload in snapshot.index(owner_kind).by_name(namespace) if workload.owner
        )
    unwatched = [owner for owner in references if owner.full_kind not in OWNER_KINDS]
    owners: dict[OwnerReference, OwnerReference | None] = {}
    below = []
    for start in sorted(unwatched, key=lambda owner: (name not in owner.name, owner.name, owner.kind)):
        chain = [start]
        while chain[-1] in owners or len(owners) < _MAX_LOOKUPS:
            if chain[-1] not in owners:
                owners[chain[-1]] = owner_of(namespace, chain[-1])
            owner = owners[chain[-1]]
            if owner is None or owner in chain:
                break
            chain.append(owner)
        if is_among([WorkloadRef(owner.full_kind, owner.name) for owner in chain], name, kind):
            below.append(WorkloadRef(start.full_kind, start.name))
    return below
