"""Records of Katalyst's objects and of its agent's command line.

Katalyst runs an agent on each node. The agent offers resources that pods have requested but don't use to low-priority
("reclaimed") pods.
"""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from ullage import compat
from ullage.model.record import Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class CustomNodeResource(Object, frozen=True):
    """The resources that Katalyst offers to reclaimed pods on the node that has the same name."""

    allocatable: Amounts
    numa: Mapping[str, Amounts] = {}
    """The offer on each NUMA node."""
    usage: Mapping[str, Amounts] = {}
    """Measured usage by QoS level. It is empty unless the agent's node metric reporter is on."""
    measured: datetime | None = None
    """When `usage` was measured."""


class AgentArgument(Record, frozen=True):
    """One occurrence of a flag on the agent's command line."""

    flag: str
    """The flag's name, without the two dashes."""
    value: str | None
    words: tuple[str, ...] = ()
    """The flag and its value exactly as the container's spec has them."""
    field: str = "args"
    """The container's list that has the words: `command` or `args`."""
    position: int = msgspec.field(name="at", default=0)
    """The index of the first word in that list."""

    def __str__(self) -> str:
        return " ".join(self.words) or f"--{self.flag}={self.value}"


class KatalystAgent(Record, frozen=True):
    """The container that runs Katalyst's agent, as its DaemonSet's template describes it."""

    container: str
    position: int
    """The container's index in the template."""
    image: str
    arguments: tuple[AgentArgument, ...]
    """Only the flags that affect what the agent reports."""
    lengths: Mapping[str, int]
    """The number of words in the container's `command` and in its `args`."""
    scripted: bool
    """Whether a shell starts the agent, in which case its arguments can't be read reliably."""


class AdminQoSConfiguration(Object, frozen=True):
    """An object that overrides some flags of Katalyst's agent, on all nodes or on some."""

    overrides: tuple[AgentArgument, ...]
    """The object's fields, each as the flag that it overrides."""
    selector: Selector | None
    priority: int
    node_names: tuple[str, ...]
    lasts: str
    """The object's `lastDuration`: how long an override for named nodes stays in effect."""
    invalid: str
    """Why the object is invalid. It is empty for a valid one."""
    strays: tuple[str, ...] = ()
    """The object's fields that the agent doesn't know."""


class CustomNodeConfig(Object, frozen=True):
    """The object in which Katalyst's controller tells the node of the same name which configuration to use."""

    winner: str
    """The `namespace/name` of the AdminQoSConfiguration that the controller chose. It is empty if there is none."""


class KatalystCustomConfig(Object, frozen=True):
    """The object that makes Katalyst's controller handle one kind of configuration."""

    resource: str
    """The plural name of that kind."""
    allowed_keys: Mapping[int, tuple[str, ...]]
    """For each priority, the node labels that a configuration's selector may use."""


# Names from the first release.
Agent = KatalystAgent
Argument = AgentArgument
ConfigTarget = KatalystCustomConfig
KatalystOffer = CustomNodeResource
NodeConfig = CustomNodeConfig
QosConfig = AdminQoSConfiguration
compat.keep_old_attributes(AgentArgument, at="position")
