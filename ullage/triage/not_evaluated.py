"""What a verdict on a pod could not take into account."""

from collections.abc import Container, Iterable, Iterator

from ullage.katalyst.kinds import CUSTOM_NODE_RESOURCE
from ullage.model.incomplete import incomplete_inputs
from ullage.model.pod import Pod
from ullage.model.resources import KATALYST_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.sync_status import SyncState
from ullage.quota.aaq.launcher import is_owned_by_vm
from ullage.quota.aaq.setup import gate_quotas, is_gated
from ullage.quota.audit import why_aaq_incomplete
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_QUOTA, RESOURCE_QUOTA, VM_KINDS
from ullage.quota.usage import pod_keys
from ullage.sources.kinds import (
    CSI_DRIVER,
    LIMIT_RANGE,
    NODE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    STORAGE_CLASS,
)
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.plugin import ThrottleDecision

_GATE_INPUTS = (AAQ_QUOTA, AAQ_APPLIED_QUOTA)
CREATION_INPUTS = (RESOURCE_QUOTA, LIMIT_RANGE, *_GATE_INPUTS)


def unread(snapshot: Snapshot, kinds: Iterable[str], namespace: str) -> Iterator[str]:
    for kind in kinds:
        if not (feed := snapshot.sync_status(kind)).covers(namespace):
            yield f"{kind} objects have not loaded" if feed.state is SyncState.LOADING else feed.problem


def of_creation(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from unread(snapshot, CREATION_INPUTS, pod.namespace)
    quotas = snapshot.index(RESOURCE_QUOTA).group(pod.namespace).values()
    if any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes):
        yield from unread(snapshot, [PRIORITY_CLASS], "")
    if pod.spec.runtime_class and not snapshot.sync_status(RUNTIME_CLASS).has_data:
        yield f"the overhead of RuntimeClass {pod.spec.runtime_class} is not known"
    if gate_quotas(snapshot, pod.namespace):
        yield from of_gate(snapshot, pod, sidecars)
        if is_gated(snapshot, pod.namespace) is None:
            yield f"whether AAQ gates {pod.namespace}: its labels are not known"


def of_other_objects(snapshot: Snapshot, namespace: str) -> Iterator[str]:
    """A workload is an object itself, and may make claims."""
    for quota in snapshot.index(RESOURCE_QUOTA).group(namespace).values():
        if others := sorted(quota.hard.keys() - pod_keys(quota.hard)):
            yield f"quota {quota.name} also limits {', '.join(others)}"


def of_gate(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from why_aaq_incomplete(snapshot, sidecars)
    yield from unread(snapshot, [*_GATE_INPUTS, *(VM_KINDS if is_owned_by_vm(pod) else ())], pod.namespace)


def of_throttles(
    snapshot: Snapshot, pod: Pod, audit: ThrottleAudit, decisions: Iterable[ThrottleDecision]
) -> Iterator[str]:
    yield from unread(snapshot, THROTTLE_KINDS, pod.namespace)
    for decision in decisions:
        yield from (f"throttle {key}: the labels of {pod.namespace} are not known" for key in decision.undecided)
        unwritten = (check.throttle.key for check in decision.checks if check.throttle.status is None)
        yield from (f"throttle {key} has no status, so the throttler takes it for unused" for key in unwritten)
    for throttle in audit.possibly_skipped_throttles(pod):
        yield f"throttle {throttle} selects it, but its scheduler, {pod.spec.scheduler}, is assumed not to check"


def of_nodes(snapshot: Snapshot) -> Iterator[str]:
    """Why no node can be judged."""
    yield from unread(snapshot, (NODE, POD), "")
    if not snapshot.nodes and any(snapshot.by_node.groups) and snapshot.sync_status(NODE).is_cluster_wide:
        yield "there are no nodes, though pods run on some"


def of_profile(snapshot: Snapshot, pod: Pod, schedulers: Container[str]) -> Iterator[str]:
    """Why the filters may be wrong about this pod, either way."""
    if pod.spec.scheduler not in schedulers and not pod.node:
        yield f"scheduler {pod.spec.scheduler} is not one that Ullage knows; --scheduler says that it is the usual one"
    if pod.requests.keys() & KATALYST_RESOURCES:
        yield from unread(snapshot, [CUSTOM_NODE_RESOURCE], "")
    if not snapshot.namespaces and any(str(term.namespace_selector or "") for term in pod.spec.affinity.pod_terms):
        yield "its affinity selects namespaces by their labels, which are not known"


def of_claims(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Why its claims must be left out of the filters."""
    if not pod.claims:
        return
    yield from unread(snapshot, [PERSISTENT_VOLUME_CLAIM], pod.namespace)
    claims: list[PersistentVolumeClaim | None] = [
        snapshot.index(PERSISTENT_VOLUME_CLAIM).get(pod.namespace, name) for name in pod.claims
    ]
    unbound = any(claim and claim.storage_class and not claim.volume for claim in claims)
    needed = [PERSISTENT_VOLUME] * any(claims) + [STORAGE_CLASS] * unbound
    yield from unread(snapshot, needed, "")
    # Files may simply have been made without a kind. Pods that run on claims show that it exists.
    absent = [
        feed for feed in map(snapshot.sync_status, [PERSISTENT_VOLUME_CLAIM, *needed]) if feed.state is SyncState.ABSENT
    ]
    if absent and any(other.node and other.claims for other in snapshot.by_node):
        yield f"{absent[0].problem}, though pods use some"


def of_placement(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """What may yet keep it off a node that passes the filters."""
    if pod.spec.resource_claims:
        yield f"its device claims ({', '.join(pod.spec.resource_claims)}): dynamic resource allocation is not modelled"
    yield from (gap.text for gap in incomplete_inputs(snapshot, [POD]) if snapshot.skipped.get(POD))
    for name in pod.claims:
        claim = snapshot.index(PERSISTENT_VOLUME_CLAIM).get(pod.namespace, name)
        made_by = claim and not claim.volume and snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
        if made_by and made_by.provisioner:
            yield from unread(snapshot, [CSI_DRIVER], "")
            if getattr(snapshot.index(CSI_DRIVER).get("", made_by.provisioner), "tracks_capacity", False):
                yield f"whether {made_by.provisioner} has space for claim {name}: storage capacity is not modelled"
