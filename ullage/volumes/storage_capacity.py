"""The part of the VolumeBinding plugin that checks whether a CSI driver has space for a new volume near a node."""

from collections.abc import Iterator

import numpy as np

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.unread import why_unread
from ullage.model.wording import format_amount
from ullage.scheduling.columns import Column, column, mask
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.volume_binding import claims_in_snapshot, claims_to_provision
from ullage.scheduling.plugins.volume_claims import VOLUME_BINDING, assumed_claims, renewed_claims
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import CSI_DRIVER, STORAGE_CLASS
from ullage.volumes.disks import count_volumes
from ullage.volumes.kinds import CSI_STORAGE_CAPACITY, CSIStorageCapacity

_MAX_BYTES = 2**62


class NotEnoughStorage(FilterFailure, frozen=True):
    """The driver reports too little space on the nodes for the volume that a claim needs."""

    claim: PersistentVolumeClaim
    largest_volume: Column
    """In bytes, for each node."""

    reason = "node(s) did not have enough free storage"
    report_group = VOLUME_BINDING
    distance = Distance.FULL_STORAGE

    @property
    def label(self) -> str:
        return f"short of storage for claim {self.claim.name}"

    def describe(self, node: int) -> str:
        claim = self.claim
        wanted = format_amount("storage", claim.size)
        free = format_amount("storage", int(self.largest_volume[node]) * UNIT)
        return f"claim {claim.name}: wants {wanted}, class {claim.storage_class} has room for {free}"


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not count_volumes(pod) or not state.snapshot.sync_status(CSI_STORAGE_CAPACITY).is_cluster_wide:
        return
    for claim, nodes in claims_to_provision(state, pod):
        if _tracks_capacity(state.snapshot, _provisioner(state.snapshot, claim)):
            largest = _largest_volume(state, claim)
            yield NotEnoughStorage(nodes & (largest < _in_bytes(claim.size)), claim, largest)


def _provisioner(snapshot: Snapshot, claim: PersistentVolumeClaim) -> str:
    """Return what would create the claim's volume once its pod has a node, or "" if nothing would."""
    storage_class = snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
    if claim.volume or not storage_class or not storage_class.waits_for_consumer:
        return ""
    return storage_class.provisioner


def _tracks_capacity(snapshot: Snapshot, provisioner: str) -> bool:
    driver = snapshot.index(CSI_DRIVER).get("", provisioner)
    return driver is not None and driver.tracks_capacity


def _in_bytes(size: int) -> int:
    return min(size // UNIT, _MAX_BYTES)


def _largest_volume(state: ClusterState, claim: PersistentVolumeClaim) -> Column:
    """Return the size in bytes of the largest volume of the claim's class that each node could get.

    The volumes of the pods that this simulation has placed are taken off, as the driver's next report would do.
    """
    node_table = state.node_table
    provisioned = np.zeros(len(node_table))
    for other in assumed_claims(state).values():
        if other.selected_node and other.storage_class == claim.storage_class and other.key != claim.key:
            provisioned[node_table.positions[other.selected_node]] += _in_bytes(other.size)
    largest = node_table.zeros.copy()
    for capacity, nodes in _capacities(state, claim.storage_class):
        size = _in_bytes((capacity.free or 0) if capacity.max_volume_size is None else capacity.max_volume_size)
        taken = int(provisioned[nodes].sum())
        if taken and capacity.free is not None:
            size = max(0, min(size, _in_bytes(capacity.free) - taken))
        largest[nodes] = np.maximum(largest[nodes], size)
    return largest


def _capacities(state: ClusterState, storage_class: str) -> list[tuple[CSIStorageCapacity, Column]]:
    """Return each report of free space for the class, with the positions of the nodes that can reach that space."""
    node_table = state.node_table

    def find() -> list[tuple[CSIStorageCapacity, Column]]:
        copies = np.flatnonzero(mask(bool(node.copy_of) for node in node_table.nodes))
        capacities = []
        for capacity in state.snapshot.index(CSI_STORAGE_CAPACITY):
            if capacity.storage_class != storage_class or capacity.nodes is None:
                continue
            reached = node_table.all
            for requirement in capacity.nodes.requirements:
                reached = reached & node_table.matching_requirement(requirement)
            capacities.append((capacity, np.flatnonzero(reached)))
            # A node that a simulation adds has no report yet. It gets as much local space as its original has left.
            for copy in copies[~reached[copies]]:
                original = state.snapshot.nodes.get(node_table.nodes[copy].copy_of)
                if original and capacity.nodes.matches(original.labels):
                    capacities.append((capacity, column([copy])))
        return capacities

    return state.memoize((CSI_STORAGE_CAPACITY, storage_class, node_table), find)


def not_evaluated(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Report the claims that need a new volume, if the space for it is not known."""
    if not count_volumes(pod):
        return
    for claim in (*claims_in_snapshot(snapshot, pod), *renewed_claims(snapshot, pod)):
        provisioner = _provisioner(snapshot, claim)
        if not provisioner:
            continue
        yield from why_unread(snapshot, [CSI_DRIVER])
        status = snapshot.sync_status(CSI_STORAGE_CAPACITY)
        if _tracks_capacity(snapshot, provisioner) and not status.is_cluster_wide:
            why = status.problem or "its reports of storage capacity have not loaded"
            yield f"whether {provisioner} has space for claim {claim.name}: {why}"


PLUGIN = SchedulerPlugin(
    "StorageCapacity",
    filter=filter_nodes,
    not_evaluated=not_evaluated,
    reasons=(r"node\(s\) did not have enough free storage",),
    kinds=(CSI_DRIVER, CSI_STORAGE_CAPACITY),
    runs_after=VOLUME_BINDING,
)
