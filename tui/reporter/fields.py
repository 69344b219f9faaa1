"""The rows of the Reporter's form: each a flag, or one key of it, with the values that the arrows step through."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.katalyst import flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import AgentSettings, SettingEntry
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import short_resource_name

_TIMES = [
    "5s",
    "10s",
    "15s",
    "20s",
    "30s",
    "45s",
    "1m",
    "90s",
    "2m",
    "3m",
    "4m",
    "5m",
    "7m",
    "10m",
    "15m",
    "20m",
    "30m",
    "1h",
]
_SIZES = {
    CPU: ["0", "100m", "200m", "300m", "500m", "1", "2", "3", "4", "6", "8", "12", "16", "24", "32", "64"],
    MEMORY: ["0", "100Mi", "300Mi", "512Mi", "1Gi", "2Gi", "3Gi", "5Gi", "8Gi", "10Gi", "15Gi", "20Gi", "40Gi", "80Gi"],
}
_LISTS = (flags.HEADROOM_REPORTER, f"{flags.HEADROOM_REPORTER},{flags.METRIC_REPORTER}")


class SettingField(NamedTuple):
    label: str
    flag: str
    ladder: tuple[str, ...] = ()
    key: str = ""

    def entry(self, settings: AgentSettings) -> SettingEntry:
        return settings.entries[self.flag, self.key]

    def change(self, text: str) -> AgentArgument:
        return AgentArgument(self.flag, f"{self.key}={text}" if self.key else text)

    def stepped(self, text: str, way: int) -> str:
        """From a value between two rungs, the next one that way."""
        rungs: Sequence[str] = self.ladder[::way]
        if text in rungs:
            return rungs[min(rungs.index(text) + 1, len(rungs) - 1)]
        try:
            return next((rung for rung in rungs if way * self._size(rung) > way * self._size(text)), text)
        except (ValueError, TypeError):
            return self.ladder[0] if self.ladder else text

    def _size(self, text: str) -> float:
        value = FLAGS[self.flag].parse(self.change(text).value or "")
        return float(value[self.key] if self.key else value)


def _for_both(label: str, flag: str) -> list[SettingField]:
    return [
        SettingField(f"{label} {short_resource_name(key)}", flag, tuple(sizes), key) for key, sizes in _SIZES.items()
    ]


FUNCTION_FIELD = SettingField("Function", flags.FUNCTION, ("average", "percentile"))
PERCENTILE_FIELD = SettingField("Percentile", flags.ARGUMENT, ("", "0", "10", "25", "50", "75", "90", "95", "100"))
SETTING_FIELDS = (
    SettingField("Window", flags.WINDOW, tuple(_TIMES)),
    SettingField("Period", flags.PERIOD, tuple(_TIMES)),
    FUNCTION_FIELD,
    PERCENTILE_FIELD,
    *_for_both("Max step", flags.MAX_STEP),
    *_for_both("Min step", flags.MIN_STEP),
    *_for_both("Reserve", flags.RESERVE),
    *_for_both("Floor", flags.FLOOR),
    *_for_both("Ignored", flags.IGNORED),
    SettingField("Reclaim", flags.ENABLED, ("false", "true")),
    SettingField("Reporters", flags.REPORTERS, _LISTS),
    SettingField("Usage window", flags.METRIC_WINDOW, tuple(_TIMES)),
    SettingField("Usage period", flags.METRIC_PERIOD, tuple(_TIMES)),
    SettingField("Usage functions", flags.METRIC_FUNCTIONS),
    SettingField("Usage arguments", flags.METRIC_ARGUMENTS),
)
