"""Finds the workload that the user has named, and a template for its pods."""

from typing import NamedTuple

from msgspec.structs import replace

from ullage.framework.templates import recreated, with_owner
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.wording import did_you_mean
from ullage.model.workload import Workload
from ullage.sources.kinds import POD
from ullage.triage.owners import has_current_template, workload_named
from ullage.whatif.plan import WhatIfPlan

_SPELLINGS = {
    "Deployment": ("deployment", "deployments", "deploy"),
    "StatefulSet": ("statefulset", "statefulsets", "sts"),
    "ReplicaSet": ("replicaset", "replicasets", "rs"),
    "DaemonSet": ("daemonset", "daemonsets", "ds"),
    "Job": ("job", "jobs"),
    "ReplicationController": ("replicationcontroller", "replicationcontrollers", "rc"),
    "Pod": ("pod", "pods", "po"),
}
"""The names that kubectl accepts for each kind."""
_KIND_BY_SPELLING = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings}


class NamedWorkload(NamedTuple):
    """A workload that a change names."""

    reference: WorkloadRef
    template: Pod
    """A pod like those that it would create now."""


def find_workload(plan: WhatIfPlan, text: str) -> NamedWorkload:
    """Return the workload for text of the form KIND/NAMESPACE/NAME."""
    parts = text.strip().split("/")
    if len(parts) != 3:
        raise ValueError("name the workload as KIND/NAMESPACE/NAME")
    kind, namespace, name = parts
    reference = WorkloadRef(_KIND_BY_SPELLING.get(kind.lower().removesuffix(".apps"), kind), name)
    snapshot = plan.snapshot
    workload = workload_named(snapshot, namespace, reference.kind, name)
    if template := _template(plan, namespace, reference, workload):
        return NamedWorkload(reference, template)
    pods = snapshot.sync_status(POD)
    if not pods.covers(namespace):
        raise ValueError(pods.problem or "its pods have not loaded yet")
    if workload:
        raise ValueError("it has no pod that shows what its pods look like")
    known = {f"{pod.workload_ref.kind}/{namespace}/{pod.workload}" for pod in snapshot.pods.group(namespace).values()}
    raise ValueError(f"there is no such workload{did_you_mean(text, known)}")


def _template(plan: WhatIfPlan, namespace: str, reference: WorkloadRef, workload: Workload | None) -> Pod | None:
    """Return a template for the workload's pods. A current pod is preferred, since it shows what webhooks add."""
    if scale := plan.scaled.get((namespace, reference)):
        return scale.template
    running, queued = plan.members(namespace, reference)
    pods = [*reversed(running), *(pod.template for pod in queued)]
    if current := next((pod for pod in pods if has_current_template(plan.snapshot, pod, workload)), None):
        return recreated(current)
    if workload and workload.template:
        return with_owner(_with_claims(workload, workload.template), reference)
    return recreated(pods[0]) if pods else None


def _with_claims(workload: Workload, template: Pod) -> Pod:
    """Return a StatefulSet's first pod, with the claims that its controller adds. Other templates are unchanged."""
    if not workload.claim_templates:
        return template
    name = f"{workload.name}-0"
    claims = (*template.spec.volume_claims, *(f"{prefix}-{name}" for prefix in workload.claim_templates))
    return replace(template, name=name, spec=replace(template.spec, volume_claims=claims))
