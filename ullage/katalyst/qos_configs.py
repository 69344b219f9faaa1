"""Which AdminQoSConfiguration wins on a node. One does, whole; they are never merged."""

from collections.abc import Sequence
from datetime import datetime

from ullage.katalyst.decode import QOS_CONFIG_RESOURCE
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG, KATALYST_CUSTOM_CONFIG
from ullage.model.duration import parse_timedelta
from ullage.model.katalyst import AdminQoSConfiguration, KatalystCustomConfig
from ullage.model.snapshot import Snapshot


class QosConfigResolver:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot, self._now = snapshot, now
        self.all: list[AdminQoSConfiguration] = sorted(
            snapshot.index(ADMIN_QOS_CONFIGURATION), key=lambda config: config.key
        )
        targets = [one for one in snapshot.index(KATALYST_CUSTOM_CONFIG) if one.resource == QOS_CONFIG_RESOURCE]
        known = snapshot.sync_status(KATALYST_CUSTOM_CONFIG).is_cluster_wide
        self.inactive_reasons = {
            one.key: why for one in self.all if (why := self._why_inert(one, targets if known else None))
        }
        """Those that apply nowhere, each with the reason."""

    def config_for_node(self, node: str) -> AdminQoSConfiguration | None:
        """The controller's word, where it has given one; else what its rules come to."""
        if told := self._snapshot.index(CUSTOM_NODE_CONFIG).get("", node):
            return next((config for config in self.all if config.key == told.winner), None)
        contenders = self.best_matches(node)
        return contenders[0] if len(contenders) == 1 else None

    def missing_config_keys(self) -> list[str]:
        """Those that win on some node, by the controller's word, and that we don't have."""
        return sorted(
            {one.winner for one in self._snapshot.index(CUSTOM_NODE_CONFIG)} - {"", *(one.key for one in self.all)}
        )

    def best_matches(self, node: str) -> list[AdminQoSConfiguration]:
        """Those of the highest level that selects the node. More than one is an overlap, which voids them."""
        labels = found.labels if (found := self._snapshot.nodes.get(node)) else None
        levels: dict[tuple[int, int], list[AdminQoSConfiguration]] = {}
        for config in (config for config in self.all if config.key not in self.inactive_reasons):
            if node in config.node_names:
                levels.setdefault((2, 0), []).append(config)
            elif config.selector and labels is not None and config.selector.matches(labels):
                levels.setdefault((1, config.priority), []).append(config)
            elif not (config.selector or config.node_names):
                levels.setdefault((0, 0), []).append(config)
        return levels[max(levels)] if levels else []

    def _why_inert(self, config: AdminQoSConfiguration, targets: Sequence[KatalystCustomConfig] | None) -> str:
        if config.invalid:
            return f"it is not valid: {config.invalid}"
        if targets is not None and len(targets) != 1:
            return (
                f"exactly one KatalystCustomConfig must target {QOS_CONFIG_RESOURCE}, and {len(targets) or 'none'} do"
            )
        if config.node_names:
            try:
                lasts = parse_timedelta(config.lasts)
            except ValueError:
                return "its ephemeralSelector needs a lastDuration"
            if config.selector:
                return "it has both a nodeLabelSelector and an ephemeralSelector"
            return "its lastDuration is over" if config.created and self._now - config.created > lasts else ""
        if config.selector and targets:
            allowed = targets[0].allowed_keys.get(config.priority, ())
            if key := next((one.key for one in config.selector.requirements if one.key not in allowed), None):
                return f"{targets[0].key} does not allow the label {key} at priority {config.priority}"
        return ""
