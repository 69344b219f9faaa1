"""Works out why a claim keeps a pod from running, where the cluster's events say little or have expired."""

from collections import defaultdict
from datetime import datetime

from ullage.framework.evidence import Observation
from ullage.framework.finding import Severity
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.wording import join_some
from ullage.sources.kinds import CSI_DRIVER, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS


def why_unbound(snapshot: Snapshot, claim: PersistentVolumeClaim) -> str:
    """Return why a claim has no volume and what to do, as words that follow its name. Empty if that is not known."""
    if claim.bound or claim.lost or claim.deleted:
        return ""
    if claim.volume:
        return f"asks for the volume {claim.volume}; check that it exists, is free and matches the claim"
    knows_classes = snapshot.sync_status(STORAGE_CLASS).has_data
    classes = snapshot.index(STORAGE_CLASS).by_name("")
    choices = f" (there is {join_some(storage_class.name for storage_class in classes)})" if classes else ""
    if not claim.storage_class:
        has_no_default = knows_classes and all(storage_class.is_default is False for storage_class in classes)
        if claim.omits_class and has_no_default:
            return f"names no StorageClass, and none is the default; make one the default, or name one{choices}"
        return f"names no StorageClass, so nothing creates a volume for it; name one{choices}, or create a volume"
    storage_class = snapshot.index(STORAGE_CLASS).get("", claim.storage_class)
    if storage_class is None:
        advice = f"create it, or create the claim again with another{choices}"
        return f"names the StorageClass {claim.storage_class}, which does not exist; {advice}" if knows_classes else ""
    if storage_class.waits_for_consumer:
        return ""
    if not storage_class.provisioner:
        return f"has the StorageClass {storage_class.name}, which has no provisioner; create a volume that matches"
    return f"waits for the provisioner {storage_class.provisioner}; if that lasts, check that it is running"


def attaches_to_one_node(snapshot: Snapshot, namespace: str, claim_name: str) -> bool:
    """Return whether a claim's volume is a disk that pods on two nodes can't use at once."""
    claim = snapshot.index(PERSISTENT_VOLUME_CLAIM).get(namespace, claim_name)
    volume = snapshot.index(PERSISTENT_VOLUME).get("", claim.volume) if claim else None
    # Kubernetes goes by the volume's access modes, which may be wider than the claim's.
    if volume is None or not volume.disks or volume.access_modes != {"ReadWriteOnce"}:
        return False
    driver = snapshot.index(CSI_DRIVER).get("", volume.disks[0].driver)
    return driver is None or driver.needs_attachment is not False


class VolumeHolders:
    """The running pods that use each claim. A namespace is indexed when first asked for."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = now
        self._by_namespace: dict[str, dict[str, list[Pod]]] = {}

    def conflict_of(self, pod: Pod) -> Observation | None:
        """Return the observation that a pod on another node has a disk that this pod needs."""
        for name in pod.spec.volume_claims:
            if not attaches_to_one_node(self._snapshot, pod.namespace, name):
                continue
            holders = self._index(pod.namespace).get(name, [])
            if holders and all(holder.node != pod.node for holder in holders):
                holder = holders[0]
                problem = f"claim {name} is ReadWriteOnce, and {holder.name} has its volume on {holder.node}"
                return Observation(f"{problem}; {_advice(pod, holder)}", key="Multi-Attach", severity=Severity.CRITICAL)
        return None

    def _index(self, namespace: str) -> dict[str, list[Pod]]:
        if namespace not in self._by_namespace:
            holders = defaultdict(list)
            for pod in self._snapshot.pods.group(namespace).values():
                is_about_to_stop = pod.deleted is not None and pod.deleted > self._now
                if pod.phase == "Running" and not is_about_to_stop:
                    for name in pod.spec.volume_claims:
                        holders[name].append(pod)
            self._by_namespace[namespace] = holders
        return self._by_namespace[namespace]


def _advice(pod: Pod, holder: Pod) -> str:
    if holder.deleted:
        return "that pod is past its grace period and still there, so check its node"
    if holder.workload_ref == pod.workload_ref and holder.controller != pod.controller:
        return "the rollout keeps that pod until this one is ready, so set the strategy to Recreate"
    return "run both on one node, give each its own claim, or use a ReadWriteMany volume"
