"""Which workload made a pod, and whether it made the pod from its current template."""

from collections.abc import Iterator

from msgspec.structs import replace

from ullage.admission.node_selector import namespace_node_selector
from ullage.admission.tolerations import default_tolerations
from ullage.framework.defaults import apply_defaults
from ullage.model.pod import Pod
from ullage.model.record import OwnerReference, WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import REPLICA_SET, WORKLOAD_KINDS

REVISION_LABEL = "controller-revision-hash"


def pods_of(snapshot: Snapshot, namespace: str, workload: WorkloadRef) -> Iterator[Pod]:
    """Yield the workload's pods that are neither finished nor being deleted."""
    by_owners: dict[tuple[OwnerReference, ...], WorkloadRef] = {}
    for pod in snapshot.pods.group(namespace).values():
        known = by_owners.get(pod.owners)
        if known is None or known.kind == "Pod":  # A bare pod is its own workload, so that result can't be reused.
            known = by_owners[pod.owners] = workload_ref_of(snapshot, pod)
        if known == workload and not (pod.finished or pod.deleted):
            yield pod


def workload_ref_of(snapshot: Snapshot, pod: Pod) -> WorkloadRef:
    """Return the pod's workload. It follows the owner references if it can, and otherwise goes by the pod's labels."""
    owner = pod.controller
    workload = workload_named(snapshot, pod.namespace, owner.full_kind, owner.name) if owner else None
    return workload.known_as if workload else pod.workload_ref


def workload_named(snapshot: Snapshot, namespace: str, kind: str, name: str) -> Workload | None:
    """Return the workload, or None if it is not in the snapshot or is of a kind that Ullage does not read."""
    return snapshot.index(kind).get(namespace, name) if kind in WORKLOAD_KINDS else None


def revision_of(snapshot: Snapshot, pod: Pod) -> str | None:
    """Return the revision of the template that the pod was made from, if that is known."""
    owner = pod.controller
    if owner and owner.kind == "ReplicaSet":
        replica_set = snapshot.index(REPLICA_SET).get(pod.namespace, owner.name)
        if replica_set:
            return replica_set.revision
    return pod.labels.get(REVISION_LABEL)


def has_current_template(snapshot: Snapshot, pod: Pod, workload: Workload | None) -> bool:
    """Return False if the pod is known to come from an earlier template of the workload."""
    if workload and workload.kind == "ReplicaSet":
        return any(owner.name == workload.name for owner in pod.owners)
    if not workload or not workload.revision:
        return True
    return revision_of(snapshot, pod) in (None, workload.revision)


def is_left_on_old_template(snapshot: Snapshot, pod: Pod) -> bool:
    """Return whether a StatefulSet's pod has an earlier template, and would come back with the present one.

    It is False while a pod of the present template is not ready either, since that template may be the broken one.
    """
    reference = pod.workload_ref
    if reference.kind != "StatefulSet" or pod.deleted:
        return False
    stateful_set = workload_named(snapshot, pod.namespace, reference.kind, reference.name)
    if stateful_set is None or has_current_template(snapshot, pod, stateful_set):
        return False
    if stateful_set.strategy.partition or stateful_set.strategy.keeps_revisions:
        return False
    return not any(
        (other.unready or other.phase == "Pending") and has_current_template(snapshot, other, stateful_set)
        for other in pods_of(snapshot, pod.namespace, reference)
    )


def would_replace(snapshot: Snapshot, template: Pod, pod: Pod) -> bool:
    """Return whether a manifest's template differs from a running pod, in any field that Ullage reads."""
    new_pod = apply_defaults(template, snapshot)
    # What the running pod may have got from its namespace's annotations is no difference.
    tolerations = set(default_tolerations(snapshot, pod.namespace)).intersection(pod.spec.tolerations)
    inherited = namespace_node_selector(snapshot, pod.namespace).items() & pod.spec.node_selector.items()
    new_spec = replace(
        new_pod.spec,
        node_selector={**dict(inherited), **new_pod.spec.node_selector},
        tolerations=(*new_pod.spec.tolerations, *tolerations),
    )
    return _template_fields(replace(new_pod, spec=new_spec), pod.name) != _template_fields(pod, pod.name)


def _template_fields(pod: Pod, pod_name: str) -> tuple[object, ...]:
    """Return the pod's fields without the tolerations that admission adds, or the claims that a StatefulSet adds."""
    spec = pod.spec
    tolerations = {
        toleration
        for toleration in spec.tolerations
        if not toleration.key.startswith("node.kubernetes.io/") and toleration.key not in pod.requests
    }
    claims = {claim for claim in spec.volume_claims if not claim.endswith(f"-{pod_name}")}
    resources = spec.containers, spec.init_containers, spec.pod_requests, spec.pod_limits
    placement = spec.node_selector, spec.affinity, spec.spread, tolerations, claims
    return resources, placement, spec.priority_class, spec.runtime_class, spec.scheduler
