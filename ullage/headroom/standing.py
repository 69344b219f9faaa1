from enum import StrEnum

from ullage.model.node import Node


class Standing(StrEnum):
    """Whether an ordinary pod could take a node's free room, and if not, the first reason."""

    USABLE = "usable"
    NOT_READY = "not ready"
    CORDONED = "cordoned"
    TAINTED = "tainted"
    NO_SLOTS = "no pod slots"


def standing(node: Node, free_slots: int | None, resource: str = "") -> Standing:
    """A taint named after `resource` doesn't count: by convention, pods that ask for it tolerate that."""
    if node.not_ready:
        return Standing.NOT_READY
    if node.cordoned:
        return Standing.CORDONED
    if any(taint.repels and taint.key != resource for taint in node.taints):
        return Standing.TAINTED
    return Standing.NO_SLOTS if free_slots is not None and free_slots <= 0 else Standing.USABLE
