from enum import StrEnum

from ullage.model.node import Node


class NodeAvailability(StrEnum):
    """Whether an ordinary pod could take a node's free room, and if not, the first reason."""

    USABLE = "usable"
    NOT_READY = "not ready"
    CORDONED = "cordoned"
    TAINTED = "tainted"
    NO_SLOTS = "no pod slots"


def node_availability(node: Node, free_slots: int | None, resource: str = "") -> NodeAvailability:
    """A taint named after `resource` doesn't count: by convention, pods that ask for it tolerate that."""
    if node.not_ready:
        return NodeAvailability.NOT_READY
    if node.cordoned:
        return NodeAvailability.CORDONED
    if any(taint.blocks_scheduling and taint.key != resource for taint in node.taints):
        return NodeAvailability.TAINTED
    return NodeAvailability.NO_SLOTS if free_slots is not None and free_slots <= 0 else NodeAvailability.USABLE


# Names from the first release.
Standing = NodeAvailability
