"""An agent's settings across its nodes, as they are or with changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from msgspec import structs

from ullage.katalyst.configs import Configs
from ullage.katalyst.flags import Version, version_of
from ullage.katalyst.settings import Layer, Settings, resolve
from ullage.model.katalyst import Argument, QosConfig
from ullage.model.snapshot import Input, Snapshot
from ullage.model.workload import Workload

CHANGED = "changed here"


@dataclass(frozen=True)
class Setup:
    layers: Sequence[Layer]
    configs: Configs
    daemon_set: Workload | None = None
    changes: Sequence[Argument] = ()
    """They stand above all else, so that one can see what any setting would do."""
    image: str = ""
    """Where there is no DaemonSet to tell it."""
    _known: dict[str, Settings] = field(default_factory=dict, init=False, compare=False)

    @property
    def version(self) -> Version | None:
        return version_of(
            self.image or (self.daemon_set.agent.image if self.daemon_set and self.daemon_set.agent else "")
        )

    @property
    def arguments(self) -> list[Argument]:
        """As the agent would be given them."""
        return [*(argument for layer in self.layers for argument in layer.arguments), *self.changes]

    def with_changes(self, changes: Sequence[Argument]) -> "Setup":
        return replace(self, changes=tuple(changes))

    def on(self, node: str | None) -> Settings:
        """With None, the flags alone. A node that isn't known gets the configuration that has no selector."""
        return self.under(None if node is None else self.configs.winner(node))

    def under(self, config: QosConfig | None) -> Settings:
        key, changed = config.key if config else "", {change.flag for change in self.changes}
        if key not in self._known:
            dynamic = [Layer(f"AdminQoSConfiguration {key}", config.overrides)] if config else []
            settings = resolve([*self.layers, *dynamic, Layer(CHANGED, self.changes)])
            # A change is written in place of what was there, which mends that.
            unread = [one for one in settings.unread if one[0].flag not in changed or one[0] in self.changes]
            self._known[key] = structs.replace(settings, unread=unread)
        return self._known[key]


def agents(snapshot: Snapshot) -> list[Workload]:
    return sorted((one for one in snapshot.index(Input.DAEMON_SETS) if one.agent), key=lambda one: one.key)


def deployed(daemon_set: Workload, snapshot: Snapshot, now: datetime) -> Setup:
    arguments = daemon_set.agent.arguments if daemon_set.agent else ()
    return Setup([Layer(f"DaemonSet {daemon_set.key}", arguments)], Configs(snapshot, now), daemon_set)


def in_force(snapshot: Snapshot, now: datetime) -> Callable[[str], Settings | None]:
    """Each node's settings, or None where they can't be told."""

    @cache
    def setups() -> list[tuple[Setup | None, dict[str, str]]]:
        known = all(snapshot.feed(kind).covers("") for kind in (Input.DAEMON_SETS, Input.QOS_CONFIGS))
        return [
            (
                deployed(one, snapshot, now) if known and one.agent and not one.agent.scripted else None,
                agent_pods(one, snapshot),
            )
            for one in agents(snapshot)
        ]

    def on(node: str) -> Settings | None:
        setup = next((setup for setup, pods in setups() if node in pods or len(setups()) == 1), None)
        told = snapshot.index(Input.NODE_CONFIGS).get("", node)
        if setup is None or (told and told.winner and not setup.configs.winner(node)):
            return None
        return setup.on(node)

    return on


def agent_pods(daemon_set: Workload, snapshot: Snapshot) -> dict[str, str]:
    """Each node's pod."""
    pods = snapshot.pods.by_name(daemon_set.namespace)
    return {pod.node: pod.name for pod in pods if pod.node and pod.maker == ("DaemonSet", daemon_set.name)}
