"""From a workload's name, as typed, to a pod like those that it makes."""

from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.model.wording import did_you_mean
from ullage.model.workload import Workload
from ullage.sources.kinds import POD
from ullage.triage.owners import has_current_template, workload_named
from ullage.whatif.plan import Maker, WhatIfPlan, recreated, with_owner

_SPELLINGS = {
    spelling: kind
    for kind, short in {
        "Deployment": "deploy",
        "StatefulSet": "sts",
        "ReplicaSet": "rs",
        "DaemonSet": "ds",
        "Job": "job",
        "ReplicationController": "rc",
        "Pod": "po",
    }.items()
    for spelling in (kind.lower(), f"{kind.lower()}s", short)
}


def find_workload(plan: WhatIfPlan, text: str) -> tuple[str, Maker, Pod]:
    """KIND/NAMESPACE/NAME, as its namespace, its maker, and a pod like those that it makes now."""
    parts = text.strip().split("/")
    if len(parts) != 3:
        raise ValueError("name the workload as KIND/NAMESPACE/NAME")
    kind, namespace, name = _SPELLINGS.get(parts[0].lower().removesuffix(".apps"), parts[0]), parts[1], parts[2]
    snapshot, maker = plan.snapshot, (kind, name)
    if (namespace, maker) in plan.scaled:
        return namespace, maker, plan.scaled[namespace, maker][1]
    workload, (running, coming) = workload_named(snapshot, namespace, kind, name), plan.members(namespace, maker)
    pods = [*reversed(running), *(one.template for one in coming)]
    if model := next((pod for pod in pods if has_current_template(snapshot, pod, workload)), None):
        return namespace, maker, recreated(model)
    if workload and workload.template:
        return namespace, maker, with_owner(_first_member(workload, workload.template), maker)
    if pods:
        return namespace, maker, recreated(pods[0])
    if not snapshot.sync_status(POD).covers(namespace):
        raise ValueError(snapshot.sync_status(POD).problem or "its pods have not loaded")
    known = {
        "/".join((pod.workload_ref[0], namespace, pod.workload_ref[1]))
        for pod in snapshot.pods.group(namespace).values()
    }
    raise ValueError("it has no pod to go by" if workload else f"there is no such workload{did_you_mean(text, known)}")


def _first_member(workload: Workload, template: Pod) -> Pod:
    """A StatefulSet's template lacks the claims that its controller adds to each pod."""
    if not workload.claim_templates:
        return template
    name = f"{workload.name}-0"
    claims = (*template.spec.volume_claims, *(f"{stem}-{name}" for stem in workload.claim_templates))
    return replace(template, name=name, spec=replace(template.spec, volume_claims=claims))
