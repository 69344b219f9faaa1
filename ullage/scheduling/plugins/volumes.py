"""VolumeRestrictions, VolumeBinding and VolumeZone. Attach limits and CSI storage capacity are not modelled."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ullage.model.placement import ZONE, NodeSelector
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.selector import Requirement
from ullage.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from ullage.scheduling.columns import Mask
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.plugins.selection import unmet_requirements
from ullage.scheduling.state import ClusterState, IndexKey, in_namespace
from ullage.sources.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS

_SUCCESSORS = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_ZONE_LABELS = (*_SUCCESSORS, *_SUCCESSORS.values())


class _Users(Record, frozen=True):
    namespace: str

    @property
    def shelves(self) -> Sequence[IndexKey]:
        return [in_namespace(self.namespace)]

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return dict.fromkeys(pod.spec.volume_claims, 1)


class ReadWriteOncePodConflict(FilterFailure, frozen=True):
    claim: str

    reason = (
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod"
    )
    unresolvable = False

    @property
    def label(self) -> str:
        return f"barred while another pod has claim {self.claim}"


class VolumeAttachedElsewhere(ReadWriteOncePodConflict, frozen=True):
    distance = 5.0


class VolumeNodeAffinityConflict(FilterFailure, frozen=True):
    claim: str
    terms: NodeSelector
    fleet: NodeTable

    reason = "node(s) didn't match PersistentVolume's node affinity"
    report_group = "binding"
    distance = 5.0

    @property
    def label(self) -> str:
        return f"out of reach of claim {self.claim}"

    def describe(self, node: int) -> str:
        return f"claim {self.claim}: its volume needs {', '.join(map(str, unmet_requirements(self.terms, self.fleet.nodes[node])))}"  # noqa: E501


class NoVolumeToBind(FilterFailure, frozen=True):
    claim: PersistentVolumeClaim

    reason = "node(s) didn't find available persistent volumes to bind"
    report_group = "binding"
    distance = 5.0

    @property
    def label(self) -> str:
        return f"without a volume for claim {self.claim.name}"

    def describe(self, node: int) -> str:
        claim = self.claim
        if claim.selected_node:
            return f"claim {claim.name}: its volume is being made for {claim.selected_node}"
        return f"claim {claim.name}: class {claim.storage_class} has no volume here, and makes none here"


class VolumeZoneConflict(FilterFailure, frozen=True):
    claim: str
    needed: Requirement

    reason = "node(s) had no available volume zone"
    distance = 5.0

    @property
    def label(self) -> str:
        return f"outside the zone of claim {self.claim}"

    def describe(self, node: int) -> str:
        return f"claim {self.claim}: its volume needs {self.needed}"


def unusable_claim(state: ClusterState, pod: Pod) -> str:
    """In the order in which the three plugins would come upon it."""
    if not pod.claims:
        return ""
    found = {name: _claim(state, pod.namespace, name) for name in pod.claims}
    if missing := [name for name in pod.spec.volume_claims if not found[name]]:
        return f'persistentvolumeclaim "{missing[0]}" not found'
    for name, claim in found.items():
        if claim is None:
            return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
        if claim.lost:
            return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
        if claim.deleted:
            return f'persistentvolumeclaim "{name}" is being deleted'
    claims = pod_claims(state, pod)
    if any(not claim.bound and not delayed_binding_class(state, claim) for claim in claims):
        return "pod has unbound immediate PersistentVolumeClaims"
    gone = (claim.volume for claim in claims if claim.bound and not _volume(state, claim))
    return next((f'persistentvolume "{name}" not found' for name in gone), "")


def volumes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not (claims := pod_claims(state, pod)):
        return
    fleet, bound = state.node_table, [(claim, volume) for claim in claims if (volume := _volume(state, claim))]
    for claim in claims:
        if "ReadWriteOncePod" in claim.access_modes and state.count(_Users(pod.namespace), claim.name).any():
            yield ReadWriteOncePodConflict(fleet.all, claim.name)
    for claim, volume in bound:
        if volume.node_affinity:
            yield VolumeNodeAffinityConflict(
                ~fleet.matching_terms(volume.node_affinity), claim.name, volume.node_affinity, fleet
            )
    for claim, _, served in _plan(state, claims):
        yield NoVolumeToBind(~served, claim)
    for claim, volume in bound:
        for key in _ZONE_LABELS:
            if key in volume.labels:
                needed = Requirement(key, "In", tuple(volume.labels[key].split("__")))
                yield VolumeZoneConflict(_outside(fleet, needed), claim.name, needed)


def attachment_conflicts(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    """Not one of the scheduler's: it would bind a pod whose volume can't leave another node."""
    for claim in pod_claims(state, pod):
        if claim.access_modes == {"ReadWriteOnce"} and (users := state.count(_Users(pod.namespace), claim.name)).any():
            yield VolumeAttachedElsewhere(users == 0, claim.name)


def bind_claims(state: ClusterState, pod: Pod) -> None:
    """Those that waited for this pod to get its node."""
    for claim, offers, _ in list(_plan(state, pod_claims(state, pod))):
        volume = next((volume for volume, nodes in offers if nodes[state.node_table.positions[pod.node]]), None)
        bound = replace(claim, volume=volume.name, bound=True) if volume else replace(claim, selected_node=pod.node)
        state.claims[claim.key] = bound


def pod_claims(state: ClusterState, pod: Pod) -> list[PersistentVolumeClaim]:
    return [claim for name in pod.claims if (claim := _claim(state, pod.namespace, name))]


def delayed_binding_class(state: ClusterState, claim: PersistentVolumeClaim) -> StorageClass | None:
    """The class of a claim that gets its volume only once its pod has a node."""
    found: StorageClass | None = state.snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
    return found if found and found.waits_for_consumer and not claim.volume else None


def _plan(
    state: ClusterState, claims: Sequence[PersistentVolumeClaim]
) -> Iterator[tuple[PersistentVolumeClaim, list[tuple[PersistentVolume, Mask]], Mask]]:
    """For each waiting claim: the volume that it would take on each node, and the nodes where it gets one at all."""
    fleet, taken = state.node_table, dict[str, Mask]()
    for claim in sorted(claims, key=lambda claim: claim.size):
        if not (storage_class := delayed_binding_class(state, claim)):
            continue
        offers, served = [], fleet.none
        for volume in () if claim.selected_node else _candidates(state, claim):
            nodes = fleet.matching_terms(volume.node_affinity) & ~served & ~taken.get(volume.name, fleet.none)
            taken[volume.name], served = taken.get(volume.name, fleet.none) | nodes, served | nodes
            offers.append((volume, nodes))
        if storage_class.provisioner:
            served = served | fleet.matching_terms(storage_class.topologies)
        yield claim, offers, served & fleet.with_names([claim.selected_node]) if claim.selected_node else served


def _candidates(state: ClusterState, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """Smallest first. One that is reserved for the claim is the only choice."""
    spoken_for = {other.volume for other in state.claims.values()}
    large: list[PersistentVolume] = [
        volume
        for volume in state.snapshot.index(PERSISTENT_VOLUME)
        if volume.claim in ("", claim.key)
        and (volume.storage_class, volume.mode) == (claim.storage_class, claim.mode)
        and volume.size >= claim.size
    ]
    suitable = (
        volume
        for volume in large
        if volume.available
        and volume.name not in spoken_for
        and claim.access_modes <= volume.access_modes
        and (claim.selector is None or claim.selector.matches(volume.labels))
    )
    return [volume for volume in large if volume.claim] or sorted(suitable, key=lambda volume: volume.size)


def _outside(fleet: NodeTable, needed: Requirement) -> Mask:
    """A node with no zone at all passes, and one without the old label is judged by the new."""
    zoned: Mask = np.any([fleet.domains(key).labelled for key in _ZONE_LABELS], axis=0)
    successor = fleet.matching_requirement(replace(needed, key=_SUCCESSORS.get(needed.key, needed.key)))
    return zoned & ~np.where(fleet.domains(needed.key).labelled, fleet.matching_requirement(needed), successor)


def _claim(state: ClusterState, namespace: str, name: str) -> PersistentVolumeClaim | None:
    return state.claims.get(f"{namespace}/{name}") or state.snapshot.index(PERSISTENT_VOLUME_CLAIM).get(namespace, name)


def _volume(state: ClusterState, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    return state.snapshot.index(PERSISTENT_VOLUME).get("", claim.volume) if claim.bound else None
