"""Telling which pods are replicas of each other, so that they can be evaluated once."""

from collections.abc import Hashable

from ullage.model.pod import Pod

_ORDINAL_LABELS = {
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
}


def equivalence_key(pod: Pod) -> Hashable:
    """Return a key that is equal for pods that no check or filter can tell apart.

    It uses the identity of the spec, which replicas share. Keep the pod for as long as you keep its key.
    """
    labels = tuple([label for label in pod.labels.items() if label[0] not in _ORDINAL_LABELS])
    # A nomination is for one pod, and the claim of an ephemeral volume is named after its pod.
    name = pod.name if pod.nominated_node or pod.spec.ephemeral_volumes else ""
    return id(pod.spec), pod.namespace, labels, tuple(pod.annotations.items()), pod.owners, name
