"""Claims, volumes and classes, as far as they decide where a pod may run."""

from ullage.model.placement import NodeSelector
from ullage.model.quantity import Amount
from ullage.model.record import Object
from ullage.model.selector import Selector


class PersistentVolumeClaim(Object, frozen=True):
    storage_class: str
    access_modes: frozenset[str]
    mode: str
    size: Amount
    selector: Selector | None
    volume: str
    bound: bool
    """The binder has finished; a claim may name its volume before that."""
    lost: bool
    deleted: bool
    selected_node: str
    """Where a volume is being provisioned for it."""


class PersistentVolume(Object, frozen=True):
    storage_class: str
    access_modes: frozenset[str]
    mode: str
    size: Amount
    node_affinity: NodeSelector | None
    claim: str
    """The key of the claim that it is bound to or reserved for."""
    available: bool


class StorageClass(Object, frozen=True):
    waits_for_consumer: bool
    provisioner: str
    """Empty if it makes no volumes."""
    topologies: NodeSelector | None


class CSIDriver(Object, frozen=True):
    tracks_capacity: bool


# Names from the first release.
Claim = PersistentVolumeClaim
StorageDriver = CSIDriver
Volume = PersistentVolume
