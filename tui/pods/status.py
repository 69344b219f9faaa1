"""A pod's status in one word."""

from ullage.model.pod import Pod
from widgets.text import Line


def pod_status(pod: Pod) -> str:
    """Return a word like those in the STATUS column of `kubectl get pods`."""
    if pod.deleted:
        return "Terminating"
    if pod.waiting and pod.waiting[0].reason:
        return pod.waiting[0].reason
    if resize := pod.condition("PodResizePending"):
        return f"Resize{resize.reason}"
    if pod.spec.gates:
        return "Gated"
    return pod.phase


def pod_status_cell(pod: Pod) -> Line:
    status = pod_status(pod)
    return [(status, "dim" if status == "Running" else "warn")]
