"""Looking up a pod's PersistentVolumeClaims and their volumes, for the volume plugins."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS

VOLUME_BINDING = "VolumeBinding"
"""The plugin that binds claims, and so the key in `ClusterState.data` under which they are kept."""


def assumed_claims(state: ClusterState) -> Mapping[str, PersistentVolumeClaim]:
    """Return, by key, the claims that were bound when pods were placed in this state. They replace the snapshot's."""
    claims: Mapping[str, PersistentVolumeClaim] = state.data.get(VOLUME_BINDING, {})
    return claims


def assume_claim(state: ClusterState, claim: PersistentVolumeClaim) -> None:
    """Record the claim as bound in this state."""
    state.data.setdefault(VOLUME_BINDING, {})[claim.key] = claim


def find_claim(state: ClusterState, namespace: str, name: str) -> PersistentVolumeClaim | None:
    return assumed_claims(state).get(f"{namespace}/{name}") or state.snapshot.index(PERSISTENT_VOLUME_CLAIM).get(
        namespace, name
    )


def pod_claims(state: ClusterState, pod: Pod) -> list[PersistentVolumeClaim]:
    """Return those of the pod's claims that exist."""
    claims = []
    for name in pod.claims:
        if claim := find_claim(state, pod.namespace, name):
            claims.append(claim)
    return claims


def renewed_claims(snapshot: Snapshot, pod: Pod) -> list[PersistentVolumeClaim]:
    """Return the new, unbound claims that a replacement pod gets for its generic ephemeral volumes."""
    claims = []
    for name in pod.spec.renewed_claims:
        if old := snapshot.index(PERSISTENT_VOLUME_CLAIM).get(pod.namespace, name):
            claims.append(replace(old, name=f"{name} (new, for {pod.name})", volume="", bound=False, selected_node=""))
    return claims


def bound_volume(state: ClusterState, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    """Return the claim's volume, or None if the claim is not bound or the volume does not exist."""
    return state.snapshot.index(PERSISTENT_VOLUME).get("", claim.volume) if claim.bound else None


def bound_volumes(state: ClusterState, pod: Pod) -> Iterator[tuple[PersistentVolumeClaim, PersistentVolume]]:
    """Yield each of the pod's claims that has a volume, with that volume."""
    for claim in pod_claims(state, pod):
        if volume := bound_volume(state, claim):
            yield claim, volume


def delayed_binding_class(state: ClusterState, claim: PersistentVolumeClaim) -> StorageClass | None:
    """Return the claim's StorageClass if the claim is waiting for its pod to be scheduled (WaitForFirstConsumer)."""
    storage_class = state.snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
    if storage_class and storage_class.waits_for_consumer and not claim.volume:
        return storage_class
    return None
