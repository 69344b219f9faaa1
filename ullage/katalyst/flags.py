"""The Katalyst agent's flags that affect how much room it reports, and how to find them in a command line."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from ullage.katalyst.flag_values import (
    parse_bool,
    parse_float_map,
    parse_resource_list,
    parse_string_list,
    parse_string_map,
)
from ullage.model.duration import parse_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import KATALYST_CPU, KATALYST_MEMORY

AgentVersion = tuple[int, ...]
"""A version such as (0, 5, 21). The empty tuple sorts before every version."""

REPORTERS = "advisor-reporters"

# The headroom reporter, which smooths the node's spare capacity before that is offered to reclaimed pods.
PERIOD = "headroom-reporter-sync-period"
WINDOW = "headroom-reporter-sliding-window-time"
MIN_STEP = "headroom-reporter-sliding-window-min-step"
MAX_STEP = "headroom-reporter-sliding-window-max-step"
FUNCTION = "headroom-reporter-sliding-window-aggregate-function"
ARGUMENT = "headroom-reporter-sliding-window-aggregate-arguments"

# The node metric reporter, which publishes the node's usage.
METRIC_PERIOD = "node-metric-reporter-sync-period"
METRIC_WINDOW = "node-metric-reporter-sliding-window"
METRIC_FUNCTIONS = "node-metric-reporter-aggregate-functions"
METRIC_ARGUMENTS = "node-metric-reporter-aggregate-args"

# Dynamic settings, which an AdminQoSConfiguration can override without a restart.
ENABLED = "enable-reclaim"
RESERVE = "reserved-resource-for-report"
FLOOR = "min-reclaimed-resource-for-report"
IGNORED = "min-ignored-reclaimed-resource-for-report"
THRESHOLD = "eviction-reclaimed-resources-threshold"

HEADROOM_REPORTER = "headroom_reporter"
METRIC_REPORTER = "node_metric_reporter"
KNOWN_REPORTERS: dict[str, AgentVersion] = {HEADROOM_REPORTER: (), METRIC_REPORTER: (), "strategy_reporter": (0, 5, 38)}
"""The values that --advisor-reporters can list, each with the first version of the agent that has it."""


class AgentFlag(NamedTuple):
    """The definition of one of the agent's flags."""

    parse: Callable[[str], Any]
    default: str
    qos_field: str = ""
    """The field of an AdminQoSConfiguration that overrides the flag. A flag that has one is called dynamic."""
    min_version: AgentVersion = ()
    is_replayed: bool = True
    """False if a replay can't show the flag's effect, because it acts before or after the reporter's smoothing."""

    @property
    def is_keyed(self) -> bool:
        """Whether the value is a list of resources, which the agent merges into the default key by key."""
        return self.parse in (parse_resource_list, parse_float_map)


FLAGS = {
    REPORTERS: AgentFlag(parse_string_list, HEADROOM_REPORTER, min_version=(0, 4, 1)),
    PERIOD: AgentFlag(parse_duration, "30s"),
    WINDOW: AgentFlag(parse_duration, "2m"),
    MIN_STEP: AgentFlag(parse_resource_list, "cpu=300m,memory=300Mi"),
    MAX_STEP: AgentFlag(parse_resource_list, "cpu=4,memory=5Gi"),
    FUNCTION: AgentFlag(str, "average", min_version=(0, 3, 0)),
    ARGUMENT: AgentFlag(str, "", min_version=(0, 3, 0)),
    METRIC_PERIOD: AgentFlag(parse_duration, "10s", min_version=(0, 4, 1)),
    METRIC_WINDOW: AgentFlag(parse_duration, "1m", min_version=(0, 4, 1)),
    METRIC_FUNCTIONS: AgentFlag(parse_string_map, "cpu=average,memory=percentile", min_version=(0, 4, 1)),
    METRIC_ARGUMENTS: AgentFlag(parse_string_map, "memory=95", min_version=(0, 4, 1)),
    ENABLED: AgentFlag(parse_bool, "false", "enableReclaim"),
    RESERVE: AgentFlag(parse_resource_list, "cpu=0,memory=0", "reservedResourceForReport"),
    FLOOR: AgentFlag(parse_resource_list, "cpu=4,memory=5Gi", "minReclaimedResourceForReport"),
    IGNORED: AgentFlag(
        parse_resource_list, "cpu=100m,memory=100Mi", "minIgnoredReclaimedResourceForReport", (0, 5, 21)
    ),
    THRESHOLD: AgentFlag(
        parse_float_map, f"{KATALYST_CPU}=5,{KATALYST_MEMORY}=5", "evictionThreshold", is_replayed=False
    ),
    "reserved-resource-for-allocate": AgentFlag(
        parse_resource_list, "cpu=4,memory=5Gi", "reservedResourceForAllocate", is_replayed=False
    ),
    "reserved-resource-for-reclaimed-cores": AgentFlag(
        parse_resource_list, "cpu=4,memory=0", "minReclaimedResourceForAllocate", is_replayed=False
    ),
    "numa-min-reserved-resource-for-reclaimed-cores": AgentFlag(
        parse_resource_list, "cpu=2,memory=0", "numaMinReclaimedResourceForAllocate", (0, 5, 37), is_replayed=False
    ),
    "numa-min-reserved-resource-ratio-for-reclaimed-cores": AgentFlag(
        parse_resource_list, "cpu=0,memory=0", "numaMinReclaimedResourceRatioForAllocate", (0, 5, 37), is_replayed=False
    ),
    "disable-reclaim-share-pools": AgentFlag(
        parse_string_list, "", "disableReclaimSharePools", (0, 5, 32), is_replayed=False
    ),
}
"""Every flag that Ullage reads, by its name without the two dashes."""

_REPORTER_PREFIXES = ("headroom-", "node-metric-reporter")
_LOOSE_SIMILARITY = 0.5
_STRICT_SIMILARITY = 0.9
_MAX_COMPARED_LENGTH = 100
_VERSION_TAG = re.compile(r"[^@]*:v?(0)\.(\d{1,4})\.(\d{1,4})(?:[-+][\w.+-]*)?(?:@.*)?", re.ASCII)


def parse_arguments(words: Sequence[str], field: str = "args") -> Iterator[AgentArgument]:
    """Yield the arguments that set a flag in FLAGS, or that look like a misspelling of one.

    The agent has hundreds of other flags. They are dropped, because their values may be secrets.
    `field` is the container's field that holds the words: "command" or "args".
    """
    numbered_words = enumerate(words)
    for position, word in numbered_words:
        if word == "--":
            return
        flag, equals, value = word.removeprefix("--").partition("=")
        sets_known_flag = bool(equals) and flag in FLAGS
        if not sets_known_flag and not (word.lstrip().startswith("-") and closest_flag(flag)):
            continue
        next_word = words[position + 1] if position + 1 < len(words) else None
        if flag in FLAGS and not word.startswith("--"):
            # The agent ignores a word without dashes. The leading space keeps the name from matching the real flag.
            yield AgentArgument(f" {flag}", value, (word,), field, position)
        elif equals:
            yield AgentArgument(flag, value, (word,), field, position)
        elif flag == ENABLED and next_word and next_word.lower() == "false":
            # A boolean flag takes no separate value, so this means true. Keep both words, for lint to report.
            yield AgentArgument(flag, "true", (word, next_word), field, position)
        elif flag == ENABLED:
            yield AgentArgument(flag, "true", (word,), field, position)
        elif flag in FLAGS and next_word is not None:
            next(numbered_words)
            yield AgentArgument(flag, next_word, (word, next_word), field, position)
        else:
            yield AgentArgument(flag, None, (word,), field, position)


def closest_flag(flag: str) -> str:
    """Return the name in FLAGS that `flag` is probably meant to be, or "" if there is none.

    Except among the reporters' flags the match must be very close, since the agent has others with similar names.
    """
    words = flag.lower().replace("_", "-").split()
    name = words[0].lstrip("-")[:_MAX_COMPARED_LENGTH] if words else ""
    if name in FLAGS:
        return name
    if name.startswith(_REPORTER_PREFIXES):
        matches = get_close_matches(name, FLAGS, 1, _LOOSE_SIMILARITY)
    else:
        replayed = [known for known, definition in FLAGS.items() if definition.is_replayed]
        matches = get_close_matches(name, replayed, 1, _STRICT_SIMILARITY)
    return matches[0] if matches else ""


def version_from_image(image: str) -> AgentVersion | None:
    """Return the version in an image's tag, or None if the tag is not a version such as v0.5.21."""
    match = _VERSION_TAG.fullmatch(image)
    return tuple(map(int, match.groups())) if match else None


def format_version(version: AgentVersion) -> str:
    return f"v{'.'.join(map(str, version))}"
