"""Decodes the volume sources that name a disk, which a pod's volume and a PersistentVolume have in common."""

from msgspec import field

from ullage.model.storage import Disk, InlineDisk
from ullage.model.wire import WireStruct

_AWS_DRIVER = "ebs.csi.aws.com"
_GCE_DRIVER = "pd.csi.storage.gke.io"
_AZURE_DRIVER = "disk.csi.azure.com"
_CINDER_DRIVER = "cinder.csi.openstack.org"
_PORTWORX_DRIVER = "pxd.portworx.com"

DRIVER_BY_IN_TREE_PROVISIONER = {
    "kubernetes.io/aws-ebs": _AWS_DRIVER,
    "kubernetes.io/gce-pd": _GCE_DRIVER,
    "kubernetes.io/azure-disk": _AZURE_DRIVER,
    "kubernetes.io/cinder": _CINDER_DRIVER,
    "kubernetes.io/portworx-volume": _PORTWORX_DRIVER,
}
"""The old built-in volume types that the scheduler counts against the limit of the CSI driver that replaced them."""


class _Source(WireStruct):
    """The fields that identify a disk. Each type of source has only a few of them."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class DiskSources(WireStruct):
    """The built-in volume sources that matter to the scheduler. At most one is set."""

    aws_elastic_block_store: _Source | None = None
    gce_persistent_disk: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None
    portworx_volume: _Source | None = None
    iscsi: _Source | None = None
    rbd: _Source | None = None


def decode_disk(sources: DiskSources) -> InlineDisk | None:
    """Return the disk that a volume names with a built-in source, or None if it has no such source."""
    if source := sources.aws_elastic_block_store:
        # The ID may be written as aws://ZONE/ID. Not even readers can share such a disk.
        disk = Disk(_AWS_DRIVER, source.volume_id.rpartition("/")[2], is_in_tree=True)
        return InlineDisk(disk, (f"EBS volume {source.volume_id}",), read_only=False)
    if source := sources.gce_persistent_disk:
        disk = Disk(_GCE_DRIVER, source.pd_name, is_in_tree=True)
        return InlineDisk(disk, (f"GCE disk {source.pd_name}",), source.read_only)
    if source := sources.azure_disk:
        return InlineDisk(Disk(_AZURE_DRIVER, source.disk_uri, is_in_tree=True), (), source.read_only)
    if source := sources.cinder:
        return InlineDisk(Disk(_CINDER_DRIVER, source.volume_id, is_in_tree=True), (), source.read_only)
    if source := sources.portworx_volume:
        return InlineDisk(Disk(_PORTWORX_DRIVER, source.volume_id, is_in_tree=True), (), source.read_only)
    if source := sources.iscsi:
        return InlineDisk(Disk("", source.iqn, is_in_tree=True), (f"iSCSI target {source.iqn}",), source.read_only)
    if source := sources.rbd:
        image = f"{source.pool}/{source.image}"
        lock_names = tuple(f"RBD image {image} at {monitor}" for monitor in source.monitors)
        return InlineDisk(Disk("", image, is_in_tree=True), lock_names, source.read_only)
    return None
