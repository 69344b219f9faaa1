"""Which pods wait, and which of them are alike."""

from collections.abc import Hashable

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot

_ORDINALS = {
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
}


def waiting_pods(snapshot: Snapshot, namespace: str | None = None) -> list[Pod]:
    """Those without a node, and those whose kubelet says why they have not started."""
    pods = snapshot.pods.group(namespace).values() if namespace else snapshot.by_node
    return [
        pod
        for pod in pods
        if (not pod.node or (pod.waiting and pod.phase == "Pending")) and not (pod.deleted or pod.finished)
    ]


def equivalence_key(pod: Pod) -> Hashable:
    """Equal for pods that the chain can't tell apart."""
    labels = tuple([pair for pair in pod.labels.items() if pair[0] not in _ORDINALS])
    own = pod.name if pod.nominated_node or pod.spec.ephemeral_volumes else ""
    return id(pod.spec), pod.namespace, labels, pod.owners, own
