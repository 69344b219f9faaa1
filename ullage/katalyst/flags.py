"""The agent's flags that bear on what it reports."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from ullage.katalyst import flag_values
from ullage.model.duration import parse_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import KATALYST_CPU, KATALYST_MEMORY

AgentVersion = tuple[int, ...]

REPORTERS = "advisor-reporters"
PERIOD = "headroom-reporter-sync-period"
WINDOW, MIN_STEP, MAX_STEP, FUNCTION, ARGUMENT = (
    f"headroom-reporter-sliding-window-{name}"
    for name in ("time", "min-step", "max-step", "aggregate-function", "aggregate-arguments")
)
METRIC_PERIOD, METRIC_WINDOW, METRIC_FUNCTIONS, METRIC_ARGUMENTS = (
    f"node-metric-reporter-{name}"
    for name in ("sync-period", "sliding-window", "aggregate-functions", "aggregate-args")
)
ENABLED = "enable-reclaim"
RESERVE = "reserved-resource-for-report"
FLOOR = "min-reclaimed-resource-for-report"
IGNORED = "min-ignored-reclaimed-resource-for-report"
THRESHOLD = "eviction-reclaimed-resources-threshold"

HEADROOM_REPORTER, METRIC_REPORTER = "headroom_reporter", "node_metric_reporter"
KNOWN_REPORTERS: dict[str, AgentVersion] = {HEADROOM_REPORTER: (), METRIC_REPORTER: (), "strategy_reporter": (0, 5, 38)}


class AgentFlag(NamedTuple):
    parse: Callable[[str], Any]
    default: str
    qos_field: str = ""
    """The AdminQoSConfiguration's field that overrides it. A flag with one is dynamic."""
    min_version: AgentVersion = ()
    is_replayed: bool = True
    """False for those that shape the raw headroom itself, or what follows from a report."""

    @property
    def is_keyed(self) -> bool:
        """Merged into its default key by key."""
        return self.parse in (flag_values.parse_resource_list, flag_values.parse_float_map)


def _upstream(read: Callable[[str], Any], default: str, field: str, since: AgentVersion = ()) -> AgentFlag:
    return AgentFlag(read, default, field, since, is_replayed=False)


FLAGS = {
    REPORTERS: AgentFlag(flag_values.parse_string_list, HEADROOM_REPORTER, min_version=(0, 4, 1)),
    PERIOD: AgentFlag(parse_duration, "30s"),
    WINDOW: AgentFlag(parse_duration, "2m"),
    MIN_STEP: AgentFlag(flag_values.parse_resource_list, "cpu=300m,memory=300Mi"),
    MAX_STEP: AgentFlag(flag_values.parse_resource_list, "cpu=4,memory=5Gi"),
    FUNCTION: AgentFlag(str, "average", min_version=(0, 3, 0)),
    ARGUMENT: AgentFlag(str, "", min_version=(0, 3, 0)),
    METRIC_PERIOD: AgentFlag(parse_duration, "10s", min_version=(0, 4, 1)),
    METRIC_WINDOW: AgentFlag(parse_duration, "1m", min_version=(0, 4, 1)),
    METRIC_FUNCTIONS: AgentFlag(flag_values.parse_string_map, "cpu=average,memory=percentile", min_version=(0, 4, 1)),
    METRIC_ARGUMENTS: AgentFlag(flag_values.parse_string_map, "memory=95", min_version=(0, 4, 1)),
    ENABLED: AgentFlag(flag_values.parse_bool, "false", "enableReclaim"),
    RESERVE: AgentFlag(flag_values.parse_resource_list, "cpu=0,memory=0", "reservedResourceForReport"),
    FLOOR: AgentFlag(flag_values.parse_resource_list, "cpu=4,memory=5Gi", "minReclaimedResourceForReport"),
    IGNORED: AgentFlag(
        flag_values.parse_resource_list, "cpu=100m,memory=100Mi", "minIgnoredReclaimedResourceForReport", (0, 5, 21)
    ),
    THRESHOLD: _upstream(flag_values.parse_float_map, f"{KATALYST_CPU}=5,{KATALYST_MEMORY}=5", "evictionThreshold"),
    "reserved-resource-for-allocate": _upstream(
        flag_values.parse_resource_list, "cpu=4,memory=5Gi", "reservedResourceForAllocate"
    ),
    "reserved-resource-for-reclaimed-cores": _upstream(
        flag_values.parse_resource_list, "cpu=4,memory=0", "minReclaimedResourceForAllocate"
    ),
    "numa-min-reserved-resource-for-reclaimed-cores": _upstream(
        flag_values.parse_resource_list, "cpu=2,memory=0", "numaMinReclaimedResourceForAllocate", (0, 5, 37)
    ),
    "numa-min-reserved-resource-ratio-for-reclaimed-cores": _upstream(
        flag_values.parse_resource_list, "cpu=0,memory=0", "numaMinReclaimedResourceRatioForAllocate", (0, 5, 37)
    ),
    "disable-reclaim-share-pools": _upstream(flag_values.parse_string_list, "", "disableReclaimSharePools", (0, 5, 32)),
}
_FAMILIES = ("headroom-", "node-metric-reporter")


def parse_arguments(words: Sequence[str], field: str = "args") -> Iterator[AgentArgument]:
    """Ours and their misspellings. The agent has hundreds of others, which may hold secrets."""
    numbered = enumerate(words)
    for at, word in numbered:
        if word == "--":
            return
        flag, sign, value = word.removeprefix("--").partition("=")
        if not ((sign and flag in FLAGS) or (word.lstrip().startswith("-") and closest_flag(flag))):
            continue
        following = words[at + 1 : at + 2]
        if not word.startswith("--") and flag in FLAGS:
            yield AgentArgument(f" {flag}", value, (word,), field, at)  # Without its dashes it is no flag.
        elif sign:
            yield AgentArgument(flag, value, (word,), field, at)
        elif flag == ENABLED:
            # A switch takes no separate value. One that follows is kept for lint to point at.
            yield AgentArgument(flag, "true", (word, *(w for w in following if w.lower() == "false")), field, at)
        elif flag in FLAGS and following:
            yield AgentArgument(flag, next(numbered)[1], (word, *following), field, at)
        else:
            yield AgentArgument(flag, None, (word,), field, at)


def closest_flag(flag: str) -> str:
    """The flag that an unknown one is a slip for. The bar is high, since the agent has others with like names."""
    plain = (flag.lower().replace("_", "-").split() or [""])[0].lstrip("-")[:100]
    family = plain.startswith(_FAMILIES)
    candidates = FLAGS if family or plain in FLAGS else [name for name, one in FLAGS.items() if one.is_replayed]
    return next(iter(get_close_matches(plain, candidates, 1, 0.5 if family else 0.9)), "")


def version_from_image(image: str) -> AgentVersion | None:
    tag = re.fullmatch(r"[^@]*:v?(0)\.(\d{1,4})\.(\d{1,4})([-+][\w.+-]*)?(@.*)?", image, re.ASCII)
    return tuple(map(int, tag.groups()[:3])) if tag else None


def format_version(version: AgentVersion) -> str:
    return f"v{'.'.join(map(str, version))}"
