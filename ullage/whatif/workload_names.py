"""Finds the workload that the user has named, and a template for its pods."""

from typing import NamedTuple

from msgspec.structs import replace

from ullage.framework.ownership import owner_chain, owners_of_pod
from ullage.framework.templates import recreated, with_owner
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean, join_some
from ullage.model.workload import ManifestWorkload, Workload
from ullage.sources.kinds import POD, WORKLOAD_KINDS
from ullage.triage.apply.workloads import as_manifest_workload, current_template
from ullage.triage.owners import has_current_template, workload_named, workload_ref_of
from ullage.whatif.plan import WhatIfPlan

_SPELLINGS = {
    "Deployment": ("deployment", "deployments", "deploy"),
    "StatefulSet": ("statefulset", "statefulsets", "sts"),
    "ReplicaSet": ("replicaset", "replicasets", "rs"),
    "DaemonSet": ("daemonset", "daemonsets", "ds"),
    "Job": ("job", "jobs"),
    "ReplicationController": ("replicationcontroller", "replicationcontrollers", "rc"),
    "Pod": ("pod", "pods", "po"),
    "Rollout": ("rollout", "rollouts", "ro", "rollout.argoproj.io", "rollouts.argoproj.io"),
}
"""The names that kubectl accepts for each kind."""
_KIND_BY_SPELLING = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings}


class NamedWorkload(NamedTuple):
    """A workload that a change names."""

    reference: WorkloadRef
    workload: ManifestWorkload
    """How it makes pods now. Its `pod` is like those that it would create, but for the claims that each has alone."""


def find_workload(plan: WhatIfPlan, text: str) -> NamedWorkload:
    """Return the workload for text of the form [KIND/]NAMESPACE/NAME. The text may name any owner of its pods."""
    parts = text.strip().split("/")
    if len(parts) == 2:
        parts = [_only_kind_named(plan.snapshot, *parts), *parts]
    if len(parts) != 3:
        raise ValueError("name the workload as KIND/NAMESPACE/NAME")
    kind, namespace, name = parts
    named = WorkloadRef(_KIND_BY_SPELLING.get(kind.lower().removesuffix(".apps"), kind), name)
    snapshot = plan.snapshot
    reference = named
    if (namespace, named) not in plan.scaled:
        reference = _workload_behind(plan, namespace, named)
    if scale := plan.scaled.get((namespace, reference)):
        return NamedWorkload(reference, scale.workload)
    known = workload_named(snapshot, namespace, *reference)
    if template := _template(plan, namespace, reference, known):
        return NamedWorkload(reference, as_manifest_workload(snapshot, reference, template))
    pods = snapshot.sync_status(POD)
    if not pods.covers(namespace):
        raise ValueError(pods.problem or "its pods have not loaded yet")
    if known:
        raise ValueError("it has no pod that shows what its pods look like")
    owners = {f"{owner.kind}/{namespace}/{owner.name}" for owner in _workloads_by_owner(snapshot, namespace)}
    raise ValueError(f"there is no such workload{did_you_mean(text, sorted(owners))}")


def _only_kind_named(snapshot: Snapshot, namespace: str, name: str) -> str:
    """Return the kind of the one owner in the namespace that has this name."""
    kinds = sorted(owner.kind for owner in _workloads_by_owner(snapshot, namespace) if owner.name == name)
    if len(kinds) == 1:
        return kinds[0]
    choices = join_some(f"{kind}/{namespace}/{name}" for kind in kinds)
    raise ValueError(f"name the workload as KIND/NAMESPACE/NAME{f': {choices}' if kinds else ''}")


def _workload_behind(plan: WhatIfPlan, namespace: str, named: WorkloadRef) -> WorkloadRef:
    """Return the workload that makes the pods of the named owner, such as the StatefulSet of an operator's resource."""
    by_owner = _workloads_by_owner(plan.snapshot, namespace)
    owner = named if named in by_owner else next((other for other in by_owner if _is_spelled(other, named)), None)
    if owner is None:
        return named
    workloads = by_owner[owner]
    if owner in workloads:
        return owner
    if len(workloads) > 1:
        choices = join_some(sorted(f"{workload.kind}/{namespace}/{workload.name}" for workload in workloads))
        raise ValueError(f"{owner.kind} {owner.name} has several workloads; name one of them: {choices}")
    (workload,) = workloads
    both = f"{owner.kind} {owner.name} was evaluated as {workload.kind} {workload.name}"
    if owner.kind == "ReplicaSet":
        plan.add_caution(f"{both}, which owns it and would undo a change to the ReplicaSet alone")
    else:
        plan.notes.append(f"{both}, which makes its pods")
    return workload


def _workloads_by_owner(snapshot: Snapshot, namespace: str) -> dict[WorkloadRef, set[WorkloadRef]]:
    """Return, for every direct or indirect owner in a namespace, the workloads by which its pods are known."""
    by_owner: dict[WorkloadRef, set[WorkloadRef]] = {}
    pods = snapshot.pods.group(namespace).values()
    for pod in {pod.controller or pod.name: pod for pod in pods if not pod.finished}.values():
        workload = workload_ref_of(snapshot, pod)
        for owner in (workload, *owners_of_pod(snapshot, pod)):
            by_owner.setdefault(owner, set()).add(workload)
    for kind in WORKLOAD_KINDS:  # A workload that is scaled to zero has no pod to be found by.
        for known in snapshot.index(kind).group(namespace).values():
            if known.template:
                for owner in (WorkloadRef(known.kind, known.name), *owner_chain(snapshot, namespace, known.owner)):
                    by_owner.setdefault(owner, set()).add(known.known_as)
    return by_owner


def _is_spelled(owner: WorkloadRef, named: WorkloadRef) -> bool:
    """Return whether the user means this owner, by its kind in any letter case, in the plural or with its API group."""
    if owner.name != named.name or named.kind in _SPELLINGS:
        return False
    kind, _, _ = owner.kind.lower().partition(".")
    typed, _, _ = named.kind.lower().partition(".")
    return typed in (kind, f"{kind}s", f"{kind}es", f"{kind.removesuffix('y')}ies")


def _template(plan: WhatIfPlan, namespace: str, reference: WorkloadRef, workload: Workload | None) -> Pod | None:
    """Return a template for the workload's pods. A current pod is preferred, since it shows what webhooks add."""
    running, queued = plan.members(namespace, reference)
    pods = [*reversed(running), *(pod.template for pod in queued)]
    if current := next((pod for pod in pods if has_current_template(plan.snapshot, pod, workload)), None):
        return recreated(current)
    if workload and workload.template:
        return with_owner(workload.template, reference)
    lender = workload.template_from if workload else None
    if lender and (borrowed := current_template(plan.snapshot, namespace, lender)):
        return with_owner(replace(borrowed, name=reference.name), reference)
    return recreated(pods[0]) if pods else None
