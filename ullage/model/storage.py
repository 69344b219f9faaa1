"""Records of claims, volumes and storage classes, with the fields that decide where a pod may run."""

from msgspec.structs import asdict

from ullage.model.placement import NodeSelector
from ullage.model.quantity import Amount
from ullage.model.record import Object, Record
from ullage.model.selector import Selector

STORAGE_CLASS_INFIX = ".storageclass.storage.k8s.io/"
"""In a quota key that limits one StorageClass, this stands between the class and what is limited."""


class Disk(Record, frozen=True):
    """A block device, as the scheduler tells it from others to count attachments and to find conflicts."""

    driver: str
    """The CSI driver that attaches it. It is empty if none does, as for iSCSI."""
    handle: str
    """What identifies the disk to its driver."""
    is_in_tree: bool = False
    """Whether it is described by one of Kubernetes' old built-in volume types, and not by `csi`."""


class InlineDisk(Record, frozen=True):
    """A disk that a pod names directly, without a claim."""

    disk: Disk
    lock_names: tuple[str, ...]
    """Two pods that have one of these names in common can't share a node, unless both only read the disk."""
    read_only: bool


class PersistentVolumeClaim(Object, frozen=True):
    """A request for storage, which a pod refers to by name."""

    storage_class: str
    access_modes: frozenset[str]
    mode: str
    """The `volumeMode`: Filesystem or Block."""
    size: Amount
    selector: Selector | None
    volume: str
    """The name of the claim's PersistentVolume, if it has one."""
    bound: bool
    """Whether binding is complete. A claim may name its volume before that."""
    lost: bool
    """Whether the volume that the claim was bound to no longer exists."""
    deleted: bool
    """Whether the claim is being deleted."""
    selected_node: str
    """The node for which a volume is being provisioned, if any."""
    omits_class: bool = False
    """Whether the claim has no `storageClassName` at all, so that it gets the default class when it is created."""


class PlannedClaim(PersistentVolumeClaim, frozen=True):
    """A claim that a simulation will create together with its pod. Quotas have not been charged for it yet."""

    replaces: PersistentVolumeClaim | None = None
    """The claim of an ephemeral volume that is deleted first, with the pod that is replaced."""

    def once_created(self) -> PersistentVolumeClaim:
        """Return the same claim as one that exists."""
        fields = asdict(self)
        del fields["replaces"]
        return PersistentVolumeClaim(**fields)


class PersistentVolume(Object, frozen=True):
    """A piece of storage, which may be reachable from only some nodes."""

    storage_class: str
    access_modes: frozenset[str]
    mode: str
    """The `volumeMode`: Filesystem or Block."""
    size: Amount
    node_affinity: NodeSelector | None
    """The nodes that can reach the volume. None means all."""
    claim: str
    """The `namespace/name` of the claim that the volume is bound to or reserved for."""
    available: bool
    disks: tuple[Disk, ...] | None = None
    """The disk that a CSI driver attaches for this volume, if there is one. None if that is not known."""


class StorageClass(Object, frozen=True):
    """A class of storage, which says when and where new volumes are provisioned."""

    waits_for_consumer: bool
    """Whether a claim is bound only once a pod that uses it is scheduled (WaitForFirstConsumer)."""
    provisioner: str
    """The provisioner's name. It is empty if the class can't create volumes."""
    topologies: NodeSelector | None
    """The nodes for which volumes can be created (`allowedTopologies`). None means all."""
    is_default: bool | None = None
    """Whether claims that name no class get this one. None if that is not known."""


class CSIDriver(Object, frozen=True):
    """A storage driver."""

    tracks_capacity: bool
    """Whether the scheduler checks the free capacity that the driver reports (`storageCapacity`)."""
    needs_attachment: bool | None = None
    """Whether its volumes are attached to a node before they are mounted (`attachRequired`). None if not known."""


# Names from the first release.
Claim = PersistentVolumeClaim
StorageDriver = CSIDriver
Volume = PersistentVolume
