"""The categories of what holds a pod back."""

from enum import StrEnum


class Obstacle(StrEnum):
    """The first thing that holds a pod back. The value is shown as the pod's state, and is `state` in the JSON."""

    ADMISSION = "refused"
    """The API server does not create the pod."""
    GATE = "gated"
    THROTTLE = "throttled"
    """A PreFilter check, such as kube-throttler, turns the pod down."""
    HELD = "held"
    """The workload is suspended or waits in a queue, or the pod waits for a volume that can't be made."""
    NODES = "no node"
    START = "starting"
    """The pod has a node, but its containers have not started."""
    FAILING = "failing"
    """The pod has started, but it is killed, evicted or not ready, or can't be resized."""
    UNKNOWN = "can't tell"
    NONE = "fits"
