from enum import StrEnum


class Obstacle(StrEnum):
    """The first link of the chain that holds a pod."""

    ADMISSION = "refused"
    GATE = "gated"
    THROTTLE = "throttled"
    NODES = "no node"
    START = "starting"
    UNKNOWN = "can't tell"
    NONE = "fits"
