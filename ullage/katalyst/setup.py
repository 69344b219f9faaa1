"""Finds Katalyst's agents in a cluster, and gives an agent's settings on each node, with or without changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from msgspec import structs

from ullage.katalyst.flags import AgentVersion, version_from_image
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.settings import AgentSettings, ArgumentLayer, resolve_settings
from ullage.model.katalyst import AdminQoSConfiguration, AgentArgument, KatalystAgent
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import DAEMON_SET

CHANGED_ORIGIN = "changed here"


@dataclass(frozen=True)
class AgentSetup:
    """Everything that decides an agent's settings: its flags, the AdminQoSConfigurations, and the user's changes."""

    layers: Sequence[ArgumentLayer]
    """The agent's flags. A later layer overrides an earlier one."""
    configs: QosConfigResolver
    daemon_set: Workload | None = None
    changes: Sequence[AgentArgument] = ()
    """The user's changes. They override even an AdminQoSConfiguration, so that any setting can be tried."""
    image: str = ""
    """An image to take the agent's version from, instead of the DaemonSet's."""
    _settings_by_config: dict[str, AgentSettings] = field(default_factory=dict, init=False, compare=False)

    @property
    def agent(self) -> KatalystAgent | None:
        """The agent's container, if there is a DaemonSet."""
        return self.daemon_set.agent if self.daemon_set else None

    @property
    def version(self) -> AgentVersion | None:
        """The agent's version, if its image's tag has one."""
        if self.image:
            return version_from_image(self.image)
        return version_from_image(self.agent.image) if self.agent else None

    @property
    def arguments(self) -> list[AgentArgument]:
        """The arguments of every layer, followed by the user's changes."""
        return [*(argument for layer in self.layers for argument in layer.arguments), *self.changes]

    def with_changes(self, changes: Sequence[AgentArgument]) -> "AgentSetup":
        """Return a copy that has these changes instead of the present ones."""
        return replace(self, changes=tuple(changes))

    def without_changes(self) -> "AgentSetup":
        return self.with_changes(())

    def flag_settings(self) -> AgentSettings:
        """Return the settings from the flags and the user's changes, ignoring every AdminQoSConfiguration."""
        return self.settings_under(None)

    def settings_on(self, node: str) -> AgentSettings:
        """Return the settings on a node. An unknown node gets the AdminQoSConfiguration that has no selector."""
        return self.settings_under(self.configs.config_for_node(node))

    def settings_under(self, config: AdminQoSConfiguration | None) -> AgentSettings:
        """Return the settings on the nodes to which this AdminQoSConfiguration applies."""
        key = config.key if config else ""
        if key not in self._settings_by_config:
            self._settings_by_config[key] = self._resolve(config)
        return self._settings_by_config[key]

    def _resolve(self, config: AdminQoSConfiguration | None) -> AgentSettings:
        layers = list(self.layers)
        if config:
            layers.append(ArgumentLayer(f"AdminQoSConfiguration {config.key}", config.overrides))
        layers.append(ArgumentLayer(CHANGED_ORIGIN, self.changes))
        settings = resolve_settings(layers)
        # Applying a change removes the flag's old argument, so an invalid old value no longer matters.
        changed_flags = {change.flag for change in self.changes}
        still_skipped = [
            skipped
            for skipped in settings.skipped
            if skipped.argument.flag not in changed_flags or skipped.argument in self.changes
        ]
        return structs.replace(settings, skipped=still_skipped)


def agent_daemon_sets(snapshot: Snapshot) -> list[Workload]:
    """Return the DaemonSets that run Katalyst's agent, sorted by namespace and name."""
    daemon_sets = (daemon_set for daemon_set in snapshot.index(DAEMON_SET) if daemon_set.agent)
    return sorted(daemon_sets, key=lambda daemon_set: daemon_set.key)


def agent_pods_by_node(daemon_set: Workload, snapshot: Snapshot) -> dict[str, str]:
    """Return the name of the DaemonSet's pod on each node that has one."""
    pods = snapshot.pods.by_name(daemon_set.namespace)
    return {pod.node: pod.name for pod in pods if pod.node and pod.workload_ref == ("DaemonSet", daemon_set.name)}


def deployed_setup(daemon_set: Workload, snapshot: Snapshot, now: datetime) -> AgentSetup:
    """Return the setup of the agent that this DaemonSet runs."""
    arguments = daemon_set.agent.arguments if daemon_set.agent else ()
    layer = ArgumentLayer(f"DaemonSet {daemon_set.key}", arguments)
    return AgentSetup([layer], QosConfigResolver(snapshot, now), daemon_set)


def node_settings_lookup(snapshot: Snapshot, now: datetime) -> Callable[[str], AgentSettings | None]:
    """Return a function that gives the agent's settings on a node, or None if they can't be known.

    The agents are looked for only when the function is first called.
    """

    @cache
    def setups_with_pods() -> list[tuple[AgentSetup, dict[str, str]]]:
        if not all(snapshot.sync_status(kind).covers("") for kind in (DAEMON_SET, ADMIN_QOS_CONFIGURATION)):
            return []
        return [
            (deployed_setup(daemon_set, snapshot, now), agent_pods_by_node(daemon_set, snapshot))
            for daemon_set in agent_daemon_sets(snapshot)
        ]

    def settings_on(node: str) -> AgentSettings | None:
        setups = setups_with_pods()
        setup = next((setup for setup, pods in setups if node in pods or len(setups) == 1), None)
        if not setup or not setup.agent or setup.agent.scripted:
            return None
        node_config = snapshot.index(CUSTOM_NODE_CONFIG).get("", node)
        if node_config and node_config.winner and not setup.configs.config_for_node(node):
            return None  # The node uses an AdminQoSConfiguration that the snapshot lacks.
        return setup.settings_on(node)

    return settings_on
