"""Storage objects for tests, complete enough for a real API server."""

from tests.manifests import manifest
from ullage.volumes.kinds import CSI_NODE, CSI_STORAGE_CAPACITY, VOLUME_ATTACHMENT

DRIVER = "disk.example.com"
HOSTNAME = "kubernetes.io/hostname"


def csi_node(name, limit, driver=DRIVER):
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return manifest(CSI_NODE, name, spec={"drivers": drivers})


def bound_claim(name, source=None):
    """Return a claim in the namespace `a` and its volume. Both have this name."""
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    source = source or {"csi": {"driver": DRIVER, "volumeHandle": name}}
    volume = common | source | {"capacity": {"storage": "1Gi"}, "claimRef": {"namespace": "a", "name": name}}
    claim = common | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    completed = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        manifest("PersistentVolume", name, spec=volume),
        manifest("PersistentVolumeClaim", f"a/{name}", metadata=completed, spec=claim),
    ]


def bound_claims(*names):
    return [document for name in names for document in bound_claim(name)]


def waiting_claim(name, size="1Gi"):
    spec = {"storageClassName": "c", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest("PersistentVolumeClaim", f"a/{name}", spec=spec)


def storage_class():
    return manifest("StorageClass", "c", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer")


def attachment(volume, node):
    spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume}}
    return manifest(VOLUME_ATTACHMENT, f"{volume}-{node}", spec=spec)


def free_space(node, size, **more):
    topology = {"matchLabels": {HOSTNAME: node}}
    fields = {"storageClassName": "c", "nodeTopology": topology, "capacity": size} | more
    return manifest(CSI_STORAGE_CAPACITY, f"a/{node}", **fields)


def claims(*names):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
