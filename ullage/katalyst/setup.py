"""An agent's settings across its nodes, as they are or with changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from msgspec import structs

from ullage.katalyst.flags import AgentVersion, version_from_image
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.settings import AgentSettings, ArgumentLayer, resolve_settings
from ullage.model.katalyst import AdminQoSConfiguration, AgentArgument
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import DAEMON_SET

CHANGED_ORIGIN = "changed here"


@dataclass(frozen=True)
class AgentSetup:
    layers: Sequence[ArgumentLayer]
    configs: QosConfigResolver
    daemon_set: Workload | None = None
    changes: Sequence[AgentArgument] = ()
    """They stand above all else, so that one can see what any setting would do."""
    image: str = ""
    """Where there is no DaemonSet to tell it."""
    _known: dict[str, AgentSettings] = field(default_factory=dict, init=False, compare=False)

    @property
    def version(self) -> AgentVersion | None:
        return version_from_image(
            self.image or (self.daemon_set.agent.image if self.daemon_set and self.daemon_set.agent else "")
        )

    @property
    def arguments(self) -> list[AgentArgument]:
        """As the agent would be given them."""
        return [*(argument for layer in self.layers for argument in layer.arguments), *self.changes]

    def with_changes(self, changes: Sequence[AgentArgument]) -> "AgentSetup":
        return replace(self, changes=tuple(changes))

    def settings_on(self, node: str | None) -> AgentSettings:
        """With None, the flags alone. A node that isn't known gets the configuration that has no selector."""
        return self.settings_under(None if node is None else self.configs.config_for_node(node))

    def settings_under(self, config: AdminQoSConfiguration | None) -> AgentSettings:
        key, changed = config.key if config else "", {change.flag for change in self.changes}
        if key not in self._known:
            dynamic = [ArgumentLayer(f"AdminQoSConfiguration {key}", config.overrides)] if config else []
            settings = resolve_settings([*self.layers, *dynamic, ArgumentLayer(CHANGED_ORIGIN, self.changes)])
            # A change is written in place of what was there, which mends that.
            unread = [one for one in settings.unread if one[0].flag not in changed or one[0] in self.changes]
            self._known[key] = structs.replace(settings, unread=unread)
        return self._known[key]


def agent_daemon_sets(snapshot: Snapshot) -> list[Workload]:
    return sorted((one for one in snapshot.index(DAEMON_SET) if one.agent), key=lambda one: one.key)


def deployed_setup(daemon_set: Workload, snapshot: Snapshot, now: datetime) -> AgentSetup:
    arguments = daemon_set.agent.arguments if daemon_set.agent else ()
    return AgentSetup(
        [ArgumentLayer(f"DaemonSet {daemon_set.key}", arguments)], QosConfigResolver(snapshot, now), daemon_set
    )


def node_settings_lookup(snapshot: Snapshot, now: datetime) -> Callable[[str], AgentSettings | None]:
    """Each node's settings, or None where they can't be told."""

    @cache
    def setups() -> list[tuple[AgentSetup | None, dict[str, str]]]:
        known = all(snapshot.sync_status(kind).covers("") for kind in (DAEMON_SET, ADMIN_QOS_CONFIGURATION))
        return [
            (
                deployed_setup(one, snapshot, now) if known and one.agent and not one.agent.scripted else None,
                agent_pods_by_node(one, snapshot),
            )
            for one in agent_daemon_sets(snapshot)
        ]

    def on(node: str) -> AgentSettings | None:
        setup = next((setup for setup, pods in setups() if node in pods or len(setups()) == 1), None)
        told = snapshot.index(CUSTOM_NODE_CONFIG).get("", node)
        if setup is None or (told and told.winner and not setup.configs.config_for_node(node)):
            return None
        return setup.settings_on(node)

    return on


def agent_pods_by_node(daemon_set: Workload, snapshot: Snapshot) -> dict[str, str]:
    """Each node's pod."""
    pods = snapshot.pods.by_name(daemon_set.namespace)
    return {pod.node: pod.name for pod in pods if pod.node and pod.workload_ref == ("DaemonSet", daemon_set.name)}
