"""Works out which AdminQoSConfiguration applies to a node.

An AdminQoSConfiguration overrides some of the Katalyst agent's flags on the nodes that it selects. At most one applies
to a node: Katalyst never merges two.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from ullage.katalyst.decode import QOS_CONFIG_RESOURCE
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG, KATALYST_CUSTOM_CONFIG
from ullage.model.duration import parse_timedelta
from ullage.model.katalyst import AdminQoSConfiguration, KatalystCustomConfig
from ullage.model.snapshot import Snapshot

# The ways in which a configuration can select a node, from the lowest precedence to the highest.
_NO_SELECTOR, _BY_LABELS, _BY_NODE_NAME = range(3)


class QosConfigResolver:
    """The AdminQoSConfigurations of a snapshot, with Katalyst's rules for choosing one for a node."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = now
        self.all = sorted(snapshot.index(ADMIN_QOS_CONFIGURATION), key=lambda config: config.key)
        registrations = self.registrations()
        reasons = {config.key: self._why_inactive(config, registrations) for config in self.all}
        self.inactive_reasons = {key: reason for key, reason in reasons.items() if reason}
        """For each configuration that applies to no node, the reason."""
        self.active = [config for config in self.all if config.key not in self.inactive_reasons]

    @property
    def is_complete(self) -> bool:
        """Whether every configuration that may apply to a node could be read."""
        return self._snapshot.sync_status(ADMIN_QOS_CONFIGURATION).covers("") and not self.missing_config_keys()

    def config_for_node(self, node: str) -> AdminQoSConfiguration | None:
        """Return the configuration that applies to the node, if any.

        Katalyst's controller records its choice in the node's CustomNodeConfig. Without one, follow its rules.
        """
        if node_config := self._snapshot.index(CUSTOM_NODE_CONFIG).get("", node):
            return next((config for config in self.all if config.key == node_config.winner), None)
        matches = self.best_matches(node)
        return matches[0] if len(matches) == 1 else None

    def missing_config_keys(self) -> list[str]:
        """Return the keys of the configurations that the controller gave to some node, but that the snapshot lacks."""
        assigned = {node_config.winner for node_config in self._snapshot.index(CUSTOM_NODE_CONFIG)}
        present = {config.key for config in self.all}
        return sorted(key for key in assigned - present if key)

    def best_matches(self, node: str) -> list[AdminQoSConfiguration]:
        """Return the configurations of the highest precedence that select the node.

        If there are several, they overlap, and Katalyst treats them all as invalid.
        """
        known_node = self._snapshot.nodes.get(node)
        by_precedence: dict[tuple[int, int], list[AdminQoSConfiguration]] = defaultdict(list)
        for config in self.active:
            if node in config.node_names:
                by_precedence[_BY_NODE_NAME, 0].append(config)
            elif config.selector and known_node and config.selector.matches(known_node.labels):
                by_precedence[_BY_LABELS, config.priority].append(config)
            elif not config.selector and not config.node_names:
                by_precedence[_NO_SELECTOR, 0].append(config)
        return by_precedence[max(by_precedence)] if by_precedence else []

    def registrations(self) -> list[KatalystCustomConfig] | None:
        """Return the KatalystCustomConfigs that turn AdminQoSConfigurations on, or None if they couldn't be listed."""
        if not self._snapshot.sync_status(KATALYST_CUSTOM_CONFIG).is_cluster_wide:
            return None
        custom_configs = self._snapshot.index(KATALYST_CUSTOM_CONFIG)
        return [custom_config for custom_config in custom_configs if custom_config.resource == QOS_CONFIG_RESOURCE]

    def _why_inactive(self, config: AdminQoSConfiguration, registrations: Sequence[KatalystCustomConfig] | None) -> str:
        """Return why the configuration applies to no node, or "" if it can apply."""
        if config.invalid:
            return f"it is not valid: {config.invalid}"
        if registrations is not None and len(registrations) != 1:
            number = len(registrations) or "none"
            return f"exactly one KatalystCustomConfig must target {QOS_CONFIG_RESOURCE}, but {number} do"
        if config.node_names:
            return self._why_ephemeral_inactive(config)
        if config.selector and registrations:
            registration = registrations[0]
            allowed_labels = registration.allowed_keys.get(config.priority, ())
            for requirement in config.selector.requirements:
                if requirement.key not in allowed_labels:
                    return (
                        f"KatalystCustomConfig {registration.key} does not allow the label {requirement.key} "
                        f"at priority {config.priority}"
                    )
        return ""

    def _why_ephemeral_inactive(self, config: AdminQoSConfiguration) -> str:
        """Return why a temporary configuration, which names its nodes, applies to none of them; "" if it applies."""
        try:
            lifetime = parse_timedelta(config.lasts)
        except ValueError:
            return "its ephemeralSelector needs a lastDuration"
        if config.selector:
            return "it has both a nodeLabelSelector and an ephemeralSelector"
        if config.created and self._now - config.created > lifetime:
            return "its lastDuration has expired"
        return ""
