"""The VolumeBinding plugin: a node must be able to reach the pod's bound volumes, and to get one for each other claim.

Its check of CSI storage capacity is in `ullage/volumes`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ullage.model.placement import NodeSelector
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolume, PersistentVolumeClaim
from ullage.model.sync_status import SyncState
from ullage.model.unread import why_unread
from ullage.scheduling.columns import Mask
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.node_affinity import unmet_requirements
from ullage.scheduling.plugins.volume_claims import (
    VOLUME_BINDING,
    assume_claim,
    assumed_claims,
    bound_volumes,
    delayed_binding_class,
    find_claim,
    pod_claims,
    renewed_claims,
)
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS


class VolumeNodeAffinityConflict(FilterFailure, frozen=True):
    """The nodes do not match the node affinity of the volume that a claim is bound to."""

    claim: str
    terms: NodeSelector
    node_table: NodeTable

    reason = "node(s) didn't match PersistentVolume's node affinity"
    report_group = VOLUME_BINDING
    distance = Distance.VOLUME

    @property
    def label(self) -> str:
        return f"unable to reach the volume of claim {self.claim}"

    def describe(self, node: int) -> str:
        unmet = unmet_requirements(self.terms, self.node_table.nodes[node])
        return f"claim {self.claim}: its volume needs {', '.join(map(str, unmet))}"


class NoVolumeToBind(FilterFailure, frozen=True):
    """On the nodes, an unbound claim can neither bind an existing volume nor have one provisioned."""

    claim: PersistentVolumeClaim

    reason = "node(s) didn't find available persistent volumes to bind"
    report_group = VOLUME_BINDING
    distance = Distance.VOLUME

    @property
    def label(self) -> str:
        return f"without a volume for claim {self.claim.name}"

    def describe(self, node: int) -> str:
        claim = self.claim
        if claim.selected_node:
            return f"claim {claim.name}: its volume is being provisioned for node {claim.selected_node}"
        return f"claim {claim.name}: class {claim.storage_class} has no volume for this node, and can't provision one"


class _BindingOptions(NamedTuple):
    """Where a WaitForFirstConsumer claim could get a volume."""

    claim: PersistentVolumeClaim
    volumes: list[tuple[PersistentVolume, Mask]]
    """Existing volumes, each with the nodes on which the claim would bind that one."""
    nodes: Mask
    """The nodes on which the claim gets a volume at all, whether an existing or a newly provisioned one."""


def pre_filter(state: ClusterState, pod: Pod) -> str:
    """Reject a pod that has a claim that is missing, lost or being deleted, or that should already be bound."""
    if not pod.claims:
        return ""
    for name in pod.claims:
        claim = find_claim(state, pod.namespace, name)
        if claim is None:  # VolumeRestrictions has already checked the claims that are not ephemeral.
            return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
        if claim.lost:
            return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
        if claim.deleted:
            return f'persistentvolumeclaim "{name}" is being deleted'
    if any(not claim.bound and not delayed_binding_class(state, claim) for claim in pod_claims(state, pod)):
        return "pod has unbound immediate PersistentVolumeClaims"
    return ""


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not pod.claims and not pod.spec.renewed_claims:
        return
    node_table = state.node_table
    for claim, volume in bound_volumes(state, pod):
        if affinity := volume.node_affinity:
            yield VolumeNodeAffinityConflict(~node_table.matching_terms(affinity), claim.name, affinity, node_table)
    for options in _binding_options(state, pod):
        yield NoVolumeToBind(~options.nodes, options.claim)


def reserve(state: ClusterState, pod: Pod) -> None:
    """Bind each claim that was waiting for this pod to a volume, or mark it for provisioning on the pod's node."""
    if not pod.claims and not pod.spec.renewed_claims:
        return
    node = state.node_table.positions[pod.node]
    for options in _binding_options(state, pod):
        volume = next((volume for volume, nodes in options.volumes if nodes[node]), None)
        if volume:
            assume_claim(state, replace(options.claim, volume=volume.name, bound=True))
        else:
            assume_claim(state, replace(options.claim, selected_node=pod.node))


def claims_to_provision(state: ClusterState, pod: Pod) -> Iterator[tuple[PersistentVolumeClaim, Mask]]:
    """Yield each claim that waits for the pod, with the nodes on which a new volume would be created for it."""
    for options in _binding_options(state, pod):
        nodes = options.nodes
        for _, served_by_existing_volume in options.volumes:
            nodes = nodes & ~served_by_existing_volume
        yield options.claim, nodes


def _binding_options(state: ClusterState, pod: Pod) -> list[_BindingOptions]:
    """Return the options of each of the pod's WaitForFirstConsumer claims. Smaller claims choose their volume first."""
    node_table = state.node_table
    taken_on: dict[str, Mask] = {}  # By volume name: the nodes on which an earlier claim of this pod takes it.
    all_options = []
    claims = [*pod_claims(state, pod), *renewed_claims(state.snapshot, pod)]
    for claim in sorted(claims, key=lambda claim: claim.size):
        storage_class = delayed_binding_class(state, claim)
        if not storage_class:
            continue
        volumes = []
        served = node_table.none
        for volume in _matching_volumes(state, claim):
            taken = taken_on.get(volume.name, node_table.none)
            nodes = node_table.matching_terms(volume.node_affinity) & ~served & ~taken
            taken_on[volume.name] = taken | nodes
            served = served | nodes
            volumes.append((volume, nodes))
        if storage_class.provisioner:
            served = served | node_table.matching_terms(storage_class.topologies)
        if claim.selected_node:
            served = served & node_table.with_names([claim.selected_node])
        all_options.append(_BindingOptions(claim, volumes, served))
    return all_options


def _matching_volumes(state: ClusterState, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """Return the volumes that the claim could bind, smallest first. A volume pre-bound to it is the only choice."""
    if claim.selected_node:  # A volume is already being provisioned for it.
        return []
    compatible = [
        volume
        for volume in state.snapshot.index(PERSISTENT_VOLUME)
        if volume.claim in ("", claim.key)
        and volume.storage_class == claim.storage_class
        and volume.mode == claim.mode
        and volume.size >= claim.size
    ]
    if pre_bound := [volume for volume in compatible if volume.claim]:
        return pre_bound
    already_assumed = {other.volume for other in assumed_claims(state).values()}
    available = [
        volume
        for volume in compatible
        if volume.available
        and volume.name not in already_assumed
        and claim.access_modes <= volume.access_modes
        and (claim.selector is None or claim.selector.matches(volume.labels))
    ]
    return sorted(available, key=lambda volume: volume.size)


def why_claims_are_unknown(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Yield each reason why the snapshot lacks the storage objects that the pod's claims need.

    If there is any, schedule `pod.without_claims()` instead, or the volume plugins would wrongly reject the pod.
    """
    if not pod.claims:
        return
    yield from why_unread(snapshot, [PERSISTENT_VOLUME_CLAIM], pod.namespace)
    claims = claims_in_snapshot(snapshot, pod)
    cluster_scoped_kinds: list[str] = []
    if claims:
        cluster_scoped_kinds.append(PERSISTENT_VOLUME)
    if any(claim.storage_class and not claim.volume for claim in claims):
        cluster_scoped_kinds.append(STORAGE_CLASS)
    yield from why_unread(snapshot, cluster_scoped_kinds)

    # A kind that is absent from dump files may just have been left out. Running pods with claims prove that it was.
    statuses = [snapshot.sync_status(kind) for kind in (PERSISTENT_VOLUME_CLAIM, *cluster_scoped_kinds)]
    absent = next((status for status in statuses if status.state is SyncState.ABSENT), None)
    if absent and any(other.node and _has_real_claims(snapshot, other) for other in snapshot.by_node):
        yield f"{absent.problem}, but running pods use volume claims"


def _has_real_claims(snapshot: Snapshot, pod: Pod) -> bool:
    """Return whether the pod uses a claim that no what-if has made. If the files hold no claims, a what-if made all."""
    if pod.claims and snapshot.sync_status(PERSISTENT_VOLUME_CLAIM).state is SyncState.ABSENT:
        return len(claims_in_snapshot(snapshot, pod)) < len(pod.claims)
    return bool(pod.claims)


def not_evaluated(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Report claims that are not known, including those that a replacement pod's new claims are modelled on."""
    yield from why_claims_are_unknown(snapshot, pod)
    if pod.spec.renewed_claims:
        yield from why_unread(snapshot, [STORAGE_CLASS])
        if len(renewed_claims(snapshot, pod)) < len(pod.spec.renewed_claims):
            yield f"the ephemeral volumes of {pod.namespace}/{pod.workload}: their claims were not found"


def claims_in_snapshot(snapshot: Snapshot, pod: Pod) -> list[PersistentVolumeClaim]:
    """Return those of the pod's claims that the snapshot holds."""
    claims = (snapshot.index(PERSISTENT_VOLUME_CLAIM).get(pod.namespace, name) for name in pod.claims)
    return [claim for claim in claims if claim]


PLUGIN = SchedulerPlugin(
    VOLUME_BINDING,
    pre_filter=pre_filter,
    filter=filter_nodes,
    reserve=reserve,
    not_evaluated=not_evaluated,
    reasons=(
        r'waiting for ephemeral volume controller to create the persistentvolumeclaim ".*',
        r'persistentvolumeclaim "[^"]*" (bound to non-existent persistentvolume .*|is being deleted)',
        r"node\(s\) unavailable due to one or more pvc\(s\) bound to non-existent pv\(s\)",
        r"pod has unbound immediate.*",
        r"node\(s\) didn't match PersistentVolume's node affinity.*",
        r"node\(s\) didn't find available.*",
    ),
)
