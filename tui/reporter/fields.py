"""The rows of the Reporter pane's Settings panel: one for each flag of Katalyst's agent that the user can edit."""

from typing import NamedTuple

from ullage.katalyst import flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import AgentSettings, SettingEntry
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import short_resource_name

_DURATIONS = (
    *("5s", "10s", "15s", "20s", "30s", "45s"),
    *("1m", "90s", "2m", "3m", "4m", "5m", "7m", "10m", "15m", "20m", "30m", "1h"),
)
_QUANTITIES = {
    CPU: ("0", "100m", "200m", "300m", "500m", "1", "2", "3", "4", "6", "8", "12", "16", "24", "32", "64"),
    MEMORY: ("0", "100Mi", "300Mi", "512Mi", "1Gi", "2Gi", "3Gi", "5Gi", "8Gi", "10Gi", "15Gi", "20Gi", "40Gi", "80Gi"),
}
_REPORTER_LISTS = (flags.HEADROOM_REPORTER, f"{flags.HEADROOM_REPORTER},{flags.METRIC_REPORTER}")


class SettingField(NamedTuple):
    """One editable value: a flag, or one resource in a flag that lists several."""

    label: str
    flag: str
    presets: tuple[str, ...] = ()
    """The values that the arrow keys step through, in ascending order."""
    resource: str = ""

    def entry(self, settings: AgentSettings) -> SettingEntry:
        """Return the field's value in these settings, with its origin."""
        return settings.entries[self.flag, self.resource]

    def as_change(self, text: str) -> AgentArgument:
        """Return the argument that sets the field to this text."""
        return AgentArgument(self.flag, f"{self.resource}={text}" if self.resource else text)

    def next_preset(self, text: str, direction: int) -> str:
        """Return the nearest preset above `text` if `direction` is 1, or below it if -1. At the end, return `text`."""
        presets = self.presets[::direction]
        if text in presets:
            return presets[min(presets.index(text) + 1, len(presets) - 1)]
        try:
            value = self._as_number(text)
            return next((preset for preset in presets if direction * (self._as_number(preset) - value) > 0), text)
        except (ValueError, TypeError):
            # Text that is not a number has no place among the presets, so start from the first.
            return self.presets[0] if self.presets else text

    def _as_number(self, text: str) -> float:
        value = FLAGS[self.flag].parse(self.as_change(text).value or "")
        return float(value[self.resource] if self.resource else value)


def _cpu_and_memory_fields(label: str, flag: str) -> list[SettingField]:
    return [
        SettingField(f"{label} {short_resource_name(resource)}", flag, presets, resource)
        for resource, presets in _QUANTITIES.items()
    ]


FUNCTION_FIELD = SettingField("Function", flags.FUNCTION, ("average", "percentile"))
PERCENTILE_FIELD = SettingField("Percentile", flags.ARGUMENT, ("", "0", "10", "25", "50", "75", "90", "95", "100"))
SETTING_FIELDS = (
    SettingField("Window", flags.WINDOW, _DURATIONS),
    SettingField("Period", flags.PERIOD, _DURATIONS),
    FUNCTION_FIELD,
    PERCENTILE_FIELD,
    *_cpu_and_memory_fields("Max step", flags.MAX_STEP),
    *_cpu_and_memory_fields("Min step", flags.MIN_STEP),
    *_cpu_and_memory_fields("Reserve", flags.RESERVE),
    *_cpu_and_memory_fields("Floor", flags.FLOOR),
    *_cpu_and_memory_fields("Ignored", flags.IGNORED),
    SettingField("Reclaim", flags.ENABLED, ("false", "true")),
    SettingField("Reporters", flags.REPORTERS, _REPORTER_LISTS),
    SettingField("Usage window", flags.METRIC_WINDOW, _DURATIONS),
    SettingField("Usage period", flags.METRIC_PERIOD, _DURATIONS),
    SettingField("Usage functions", flags.METRIC_FUNCTIONS),
    SettingField("Usage arguments", flags.METRIC_ARGUMENTS),
)
