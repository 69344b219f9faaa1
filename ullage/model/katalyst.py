"""Katalyst's objects, and its agent's command line."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from ullage import compat
from ullage.model.record import Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class CustomNodeResource(Object, frozen=True):
    """A CustomNodeResource: the room that Katalyst offers to offline pods on the node of this name."""

    allocatable: Amounts
    numa: Mapping[str, Amounts] = {}
    usage: Mapping[str, Amounts] = {}
    """By QoS level, if the node metric reporter is on."""
    measured: datetime | None = None


class AgentArgument(Record, frozen=True):
    """One occurrence of a flag."""

    flag: str
    """Without its two dashes."""
    value: str | None
    words: tuple[str, ...] = ()
    field: str = "args"
    position: int = msgspec.field(name="at", default=0)
    """How and where a container has it."""

    def __str__(self) -> str:
        return " ".join(self.words) or f"--{self.flag}={self.value}"


class KatalystAgent(Record, frozen=True):
    """The agent's container. Of its arguments only those that bear on reporting are kept."""

    container: str
    position: int
    image: str
    arguments: tuple[AgentArgument, ...]
    lengths: Mapping[str, int]
    """Of its `command` and `args`."""
    scripted: bool
    """A shell starts it, so its arguments can't be read for sure."""


class AdminQoSConfiguration(Object, frozen=True):
    """An AdminQoSConfiguration."""

    overrides: tuple[AgentArgument, ...]
    """Its fields, as the flags that they override."""
    selector: Selector | None
    priority: int
    node_names: tuple[str, ...]
    lasts: str
    invalid: str
    """Why, if it is."""
    strays: tuple[str, ...] = ()
    """Fields that the agent doesn't know."""


class CustomNodeConfig(Object, frozen=True):
    """A CustomNodeConfig."""

    winner: str
    """The key of the AdminQoSConfiguration that the controller gave the node, if any."""


class KatalystCustomConfig(Object, frozen=True):
    """A KatalystCustomConfig."""

    resource: str
    allowed_keys: Mapping[int, tuple[str, ...]]
    """The labels that a selector of each priority may use."""


# Names from the first release.
Agent = KatalystAgent
Argument = AgentArgument
ConfigTarget = KatalystCustomConfig
KatalystOffer = CustomNodeResource
NodeConfig = CustomNodeConfig
QosConfig = AdminQoSConfiguration
compat.keep_old_attributes(AgentArgument, at="position")
