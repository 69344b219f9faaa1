"""Katalyst's objects, and its agent's command line."""

from collections.abc import Mapping
from datetime import datetime

from ullage.model.record import Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class KatalystOffer(Object, frozen=True):
    """A CustomNodeResource: the room that Katalyst offers to offline pods on the node of this name."""

    allocatable: Amounts
    numa: Mapping[str, Amounts] = {}
    usage: Mapping[str, Amounts] = {}
    """By QoS level, if the node metric reporter is on."""
    measured: datetime | None = None


class Argument(Record, frozen=True):
    """One occurrence of a flag."""

    flag: str
    """Without its two dashes."""
    value: str | None
    words: tuple[str, ...] = ()
    field: str = "args"
    at: int = 0
    """How and where a container has it."""

    def __str__(self) -> str:
        return " ".join(self.words) or f"--{self.flag}={self.value}"


class Agent(Record, frozen=True):
    """The agent's container. Of its arguments only those that bear on reporting are kept."""

    container: str
    position: int
    image: str
    arguments: tuple[Argument, ...]
    lengths: Mapping[str, int]
    """Of its `command` and `args`."""
    scripted: bool
    """A shell starts it, so its arguments can't be read for sure."""


class QosConfig(Object, frozen=True):
    """An AdminQoSConfiguration."""

    overrides: tuple[Argument, ...]
    """Its fields, as the flags that they override."""
    selector: Selector | None
    priority: int
    node_names: tuple[str, ...]
    lasts: str
    invalid: str
    """Why, if it is."""
    strays: tuple[str, ...] = ()
    """Fields that the agent doesn't know."""


class NodeConfig(Object, frozen=True):
    """A CustomNodeConfig."""

    winner: str
    """The key of the AdminQoSConfiguration that the controller gave the node, if any."""


class ConfigTarget(Object, frozen=True):
    """A KatalystCustomConfig."""

    resource: str
    allowed_keys: Mapping[int, tuple[str, ...]]
    """The labels that a selector of each priority may use."""
