"""What a verdict on a pod could not take into account."""

from collections.abc import Container, Iterable, Iterator

from ullage.model.feed import State
from ullage.model.gaps import gaps
from ullage.model.pod import Pod
from ullage.model.resources import KATALYST
from ullage.model.snapshot import MACHINE_INPUTS, THROTTLE_INPUTS, Input, Snapshot
from ullage.model.storage import Claim
from ullage.quota.aaq.launcher import is_owned_by_machine
from ullage.quota.aaq.setup import gate_quotas, is_gated
from ullage.quota.audit import aaq_doubts
from ullage.quota.usage import pod_keys
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.plugin import Decision

_GATE_INPUTS = (Input.AAQ_QUOTAS, Input.AAQ_APPLIED_QUOTAS)
CREATION_INPUTS = (Input.QUOTAS, Input.LIMIT_RANGES, *_GATE_INPUTS)


def unread(snapshot: Snapshot, kinds: Iterable[Input], namespace: str) -> Iterator[str]:
    for kind in kinds:
        if not (feed := snapshot.feed(kind)).covers(namespace):
            yield f"{kind} objects have not loaded" if feed.state is State.LOADING else feed.problem


def of_creation(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from unread(snapshot, CREATION_INPUTS, pod.namespace)
    quotas = snapshot.index(Input.QUOTAS).group(pod.namespace).values()
    if any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes):
        yield from unread(snapshot, [Input.PRIORITY_CLASSES], "")
    if pod.spec.runtime_class and not snapshot.feed(Input.RUNTIME_CLASSES).has_data:
        yield f"the overhead of RuntimeClass {pod.spec.runtime_class} is not known"
    if gate_quotas(snapshot, pod.namespace):
        yield from of_gate(snapshot, pod, sidecars)
        if is_gated(snapshot, pod.namespace) is None:
            yield f"whether AAQ gates {pod.namespace}: its labels are not known"


def of_other_objects(snapshot: Snapshot, namespace: str) -> Iterator[str]:
    """A workload is an object itself, and may make claims."""
    for quota in snapshot.index(Input.QUOTAS).group(namespace).values():
        if others := sorted(quota.hard.keys() - pod_keys(quota.hard)):
            yield f"quota {quota.name} also limits {', '.join(others)}"


def of_gate(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from aaq_doubts(snapshot, sidecars)
    yield from unread(snapshot, [*_GATE_INPUTS, *(MACHINE_INPUTS if is_owned_by_machine(pod) else ())], pod.namespace)


def of_throttles(snapshot: Snapshot, pod: Pod, audit: ThrottleAudit, decisions: Iterable[Decision]) -> Iterator[str]:
    yield from unread(snapshot, THROTTLE_INPUTS, pod.namespace)
    for decision in decisions:
        yield from (f"throttle {key}: the labels of {pod.namespace} are not known" for key in decision.undecided)
        unwritten = (check.throttle.key for check in decision.checks if check.throttle.status is None)
        yield from (f"throttle {key} has no status, so the throttler takes it for unused" for key in unwritten)
    for throttle in audit.passed_by_assumption(pod):
        yield f"throttle {throttle} selects it, but its scheduler, {pod.spec.scheduler}, is assumed not to check"


def of_nodes(snapshot: Snapshot) -> Iterator[str]:
    """Why no node can be judged."""
    yield from unread(snapshot, (Input.NODES, Input.PODS), "")
    if not snapshot.nodes and any(snapshot.by_node.groups) and snapshot.feed(Input.NODES).whole:
        yield "there are no nodes, though pods run on some"


def of_profile(snapshot: Snapshot, pod: Pod, schedulers: Container[str]) -> Iterator[str]:
    """Why the filters may be wrong about this pod, either way."""
    if pod.spec.scheduler not in schedulers and not pod.node:
        yield f"scheduler {pod.spec.scheduler} is not one that Ullage knows; --scheduler says that it is the usual one"
    if pod.requests.keys() & KATALYST:
        yield from unread(snapshot, [Input.KATALYST], "")
    if not snapshot.namespaces and any(str(term.namespace_selector or "") for term in pod.spec.affinity.pod_terms):
        yield "its affinity selects namespaces by their labels, which are not known"


def of_claims(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Why its claims must be left out of the filters."""
    if not pod.claims:
        return
    yield from unread(snapshot, [Input.CLAIMS], pod.namespace)
    claims: list[Claim | None] = [snapshot.index(Input.CLAIMS).get(pod.namespace, name) for name in pod.claims]
    unbound = any(claim and claim.storage_class and not claim.volume for claim in claims)
    needed = [Input.VOLUMES] * any(claims) + [Input.STORAGE_CLASSES] * unbound
    yield from unread(snapshot, needed, "")
    # Files may simply have been made without a kind. Pods that run on claims show that it exists.
    absent = [feed for feed in map(snapshot.feed, [Input.CLAIMS, *needed]) if feed.state is State.ABSENT]
    if absent and any(other.node and other.claims for other in snapshot.by_node):
        yield f"{absent[0].problem}, though pods use some"


def of_placement(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """What may yet keep it off a node that passes the filters."""
    if pod.spec.resource_claims:
        yield f"its device claims ({', '.join(pod.spec.resource_claims)}): dynamic resource allocation is not modelled"
    yield from (gap.text for gap in gaps(snapshot, [Input.PODS]) if snapshot.skipped.get(Input.PODS))
    for name in pod.claims:
        claim = snapshot.index(Input.CLAIMS).get(pod.namespace, name)
        made_by = claim and not claim.volume and snapshot.index(Input.STORAGE_CLASSES).get("", claim.storage_class)
        if made_by and made_by.provisioner:
            yield from unread(snapshot, [Input.STORAGE_DRIVERS], "")
            if getattr(snapshot.index(Input.STORAGE_DRIVERS).get("", made_by.provisioner), "tracks_capacity", False):
                yield f"whether {made_by.provisioner} has space for claim {name}: storage capacity is not modelled"
