"""Which AdminQoSConfiguration wins on a node. One does, whole; they are never merged."""

from collections.abc import Sequence
from datetime import datetime

from ullage.model.duration import span
from ullage.model.katalyst import ConfigTarget, QosConfig
from ullage.model.snapshot import Input, Snapshot

QOS_CONFIGS = "adminqosconfigurations"


class Configs:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot, self._now = snapshot, now
        self.all: list[QosConfig] = sorted(snapshot.index(Input.QOS_CONFIGS), key=lambda config: config.key)
        targets = [one for one in snapshot.index(Input.CONFIG_TARGETS) if one.resource == QOS_CONFIGS]
        known = snapshot.feed(Input.CONFIG_TARGETS).whole
        self.inert = {one.key: why for one in self.all if (why := self._why_inert(one, targets if known else None))}
        """Those that apply nowhere, each with the reason."""

    def winner(self, node: str) -> QosConfig | None:
        """The controller's word, where it has given one; else what its rules come to."""
        if told := self._snapshot.index(Input.NODE_CONFIGS).get("", node):
            return next((config for config in self.all if config.key == told.winner), None)
        contenders = self.contenders(node)
        return contenders[0] if len(contenders) == 1 else None

    def unseen(self) -> list[str]:
        """Those that win on some node, by the controller's word, and that we don't have."""
        return sorted(
            {one.winner for one in self._snapshot.index(Input.NODE_CONFIGS)} - {"", *(one.key for one in self.all)}
        )

    def contenders(self, node: str) -> list[QosConfig]:
        """Those of the highest level that selects the node. More than one is an overlap, which voids them."""
        labels = found.labels if (found := self._snapshot.nodes.get(node)) else None
        levels: dict[tuple[int, int], list[QosConfig]] = {}
        for config in (config for config in self.all if config.key not in self.inert):
            if node in config.node_names:
                levels.setdefault((2, 0), []).append(config)
            elif config.selector and labels is not None and config.selector.matches(labels):
                levels.setdefault((1, config.priority), []).append(config)
            elif not (config.selector or config.node_names):
                levels.setdefault((0, 0), []).append(config)
        return levels[max(levels)] if levels else []

    def _why_inert(self, config: QosConfig, targets: Sequence[ConfigTarget] | None) -> str:
        if config.invalid:
            return f"it is not valid: {config.invalid}"
        if targets is not None and len(targets) != 1:
            return f"exactly one KatalystCustomConfig must target {QOS_CONFIGS}, and {len(targets) or 'none'} do"
        if config.node_names:
            try:
                lasts = span(config.lasts)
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
