"""Stands in for the controllers that give a new claim its class and, without waiting for a pod, its volume."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TypeVar

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from ullage.model.sync_status import SyncState
from ullage.model.unread import why_unread
from ullage.sources.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS
from ullage.sources.store import Store

C = TypeVar("C", bound=PersistentVolumeClaim)

_NOT_CREATED_YET = datetime.max.replace(tzinfo=UTC)


def with_default_class(snapshot: Snapshot, claim: C) -> C:
    """Return the claim as the API server stores it. Of several default classes, it takes the newest."""
    if not claim.omits_class:
        return claim
    defaults = [candidate for candidate in snapshot.index(STORAGE_CLASS).by_name("") if candidate.is_default]
    if not defaults:
        return claim
    newest = max(defaults, key=lambda storage_class: storage_class.created or _NOT_CREATED_YET)
    return replace(claim, storage_class=newest.name, omits_class=False)


class Provisioner:
    """Puts new claims into a store. A claim of a WaitForFirstConsumer class is left for the scheduler to bind."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._snapshot = store.snapshot()
        taken = {claim.volume for claim in self._snapshot.index(PERSISTENT_VOLUME_CLAIM) if claim.bound}
        volumes = self._snapshot.index(PERSISTENT_VOLUME)
        self._free_volumes = [volume for volume in volumes if volume.available and volume.name not in taken]
        self._free_volumes.sort(key=lambda volume: (not volume.claim, volume.size))
        self._is_zonal: dict[str, bool] = {}
        self.not_evaluated: list[str] = []
        self.cautions: list[str] = []
        """Why claims stay without a volume. The scheduler's own message does not say."""

    def add(self, claim: PersistentVolumeClaim) -> None:
        """Create the claim, and bind it if that happens without a pod."""
        claim = with_default_class(self._snapshot, claim)
        volume = self._volume_for(claim)
        if volume:
            self._store.put(PERSISTENT_VOLUME, [replace(volume, claim=claim.key, available=False)])
            claim = replace(claim, volume=volume.name, bound=True)
        self._store.put(PERSISTENT_VOLUME_CLAIM, [claim])

    def _volume_for(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        storage_class = self._snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
        if storage_class and storage_class.waits_for_consumer and not claim.volume:
            return None
        if free := next((volume for volume in self._free_volumes if _can_bind(claim, volume)), None):
            self._free_volumes.remove(free)
            return free
        if storage_class and storage_class.provisioner and not claim.volume:
            if self._has_zonal_volumes(storage_class):
                self.not_evaluated.append(
                    f"in which zone the new volumes of class {storage_class.name} will be: "
                    "it does not wait for the pod (WaitForFirstConsumer)"
                )
            return _new_volume(claim, storage_class)
        if reason := next(self._why_unknown(claim, storage_class), ""):
            self.not_evaluated.append(f"whether the new claims will get volumes: {reason}")
            return _new_volume(claim, None)  # This lets the other filters still speak.
        self.cautions.append(f"no free volume matches a new claim, and {_why_not_provisioned(claim, storage_class)}")
        return None

    def _why_unknown(self, claim: PersistentVolumeClaim, storage_class: StorageClass | None) -> Iterator[str]:
        """Yield each reason why a claim may get a volume, although the snapshot shows no way to one."""
        snapshot = self._snapshot
        kinds: list[str] = [PERSISTENT_VOLUME] if claim.volume or storage_class else [STORAGE_CLASS, PERSISTENT_VOLUME]
        yield from why_unread(snapshot, kinds)
        status = snapshot.sync_status(kinds[0])
        if status.state is SyncState.ABSENT:
            yield status.problem
        if claim.omits_class and any(other.is_default is None for other in snapshot.index(STORAGE_CLASS)):
            yield "which StorageClass is the default is not known"

    def _has_zonal_volumes(self, storage_class: StorageClass) -> bool:
        """Return whether the class chooses among several zones, unless its volumes show that zones don't matter."""
        if storage_class.name not in self._is_zonal:
            zones = {node.zone for node in self._snapshot.nodes.values() if _can_provision(storage_class, node)}
            volumes = [
                volume
                for volume in self._snapshot.index(PERSISTENT_VOLUME)
                if volume.storage_class == storage_class.name and volume.created
            ]
            reach_all_nodes = bool(volumes) and not any(volume.node_affinity for volume in volumes)
            self._is_zonal[storage_class.name] = len(zones) > 1 and not reach_all_nodes
        return self._is_zonal[storage_class.name]


def _why_not_provisioned(claim: PersistentVolumeClaim, storage_class: StorageClass | None) -> str:
    if claim.volume:
        return f"it asks for the volume {claim.volume}"
    if storage_class:
        return f"its StorageClass {storage_class.name} has no provisioner"
    if claim.storage_class:
        return f"there is no StorageClass {claim.storage_class}"
    return "the cluster has no default StorageClass" if claim.omits_class else "it asks for no StorageClass"


def _can_provision(storage_class: StorageClass, node: Node) -> bool:
    if storage_class.topologies is None:
        return True
    terms = storage_class.topologies.node_selector_terms
    return any(all(requirement.matches(node.labels) for requirement in term.match_expressions) for term in terms)


def _can_bind(claim: PersistentVolumeClaim, volume: PersistentVolume) -> bool:
    is_selected = claim.selector is None or claim.selector.matches(volume.labels)
    return (
        claim.volume in ("", volume.name)
        and volume.claim in ("", claim.key)
        and (volume.storage_class, volume.mode) == (claim.storage_class, claim.mode)
        and volume.size >= claim.size
        and claim.access_modes <= volume.access_modes
        and is_selected
    )


def _new_volume(claim: PersistentVolumeClaim, storage_class: StorageClass | None) -> PersistentVolume:
    return PersistentVolume(
        namespace="",
        name=f"new volume of {claim.key}",
        labels={},
        created=None,
        storage_class=claim.storage_class,
        access_modes=claim.access_modes,
        mode=claim.mode,
        size=claim.size,
        node_affinity=storage_class.topologies if storage_class else None,
        claim=claim.key,
        available=False,
    )
