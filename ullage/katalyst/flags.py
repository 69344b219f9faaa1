"""The agent's flags that bear on what it reports."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from ullage.katalyst import syntax
from ullage.model.duration import duration
from ullage.model.katalyst import Argument
from ullage.model.resources import KATALYST_CPU, KATALYST_MEMORY

Version = tuple[int, ...]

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
KNOWN_REPORTERS: dict[str, Version] = {HEADROOM_REPORTER: (), METRIC_REPORTER: (), "strategy_reporter": (0, 5, 38)}


class Flag(NamedTuple):
    read: Callable[[str], Any]
    default: str
    field: str = ""
    """The AdminQoSConfiguration's field that overrides it. A flag with one is dynamic."""
    since: Version = ()
    replayed: bool = True
    """False for those that shape the raw headroom itself, or what follows from a report."""

    @property
    def is_keyed(self) -> bool:
        """Merged into its default key by key."""
        return self.read in (syntax.resources, syntax.numbers)


def _upstream(read: Callable[[str], Any], default: str, field: str, since: Version = ()) -> Flag:
    return Flag(read, default, field, since, replayed=False)


FLAGS = {
    REPORTERS: Flag(syntax.names, HEADROOM_REPORTER, since=(0, 4, 1)),
    PERIOD: Flag(duration, "30s"),
    WINDOW: Flag(duration, "2m"),
    MIN_STEP: Flag(syntax.resources, "cpu=300m,memory=300Mi"),
    MAX_STEP: Flag(syntax.resources, "cpu=4,memory=5Gi"),
    FUNCTION: Flag(str, "average", since=(0, 3, 0)),
    ARGUMENT: Flag(str, "", since=(0, 3, 0)),
    METRIC_PERIOD: Flag(duration, "10s", since=(0, 4, 1)),
    METRIC_WINDOW: Flag(duration, "1m", since=(0, 4, 1)),
    METRIC_FUNCTIONS: Flag(syntax.pairs, "cpu=average,memory=percentile", since=(0, 4, 1)),
    METRIC_ARGUMENTS: Flag(syntax.pairs, "memory=95", since=(0, 4, 1)),
    ENABLED: Flag(syntax.truth, "false", "enableReclaim"),
    RESERVE: Flag(syntax.resources, "cpu=0,memory=0", "reservedResourceForReport"),
    FLOOR: Flag(syntax.resources, "cpu=4,memory=5Gi", "minReclaimedResourceForReport"),
    IGNORED: Flag(syntax.resources, "cpu=100m,memory=100Mi", "minIgnoredReclaimedResourceForReport", (0, 5, 21)),
    THRESHOLD: _upstream(syntax.numbers, f"{KATALYST_CPU}=5,{KATALYST_MEMORY}=5", "evictionThreshold"),
    "reserved-resource-for-allocate": _upstream(syntax.resources, "cpu=4,memory=5Gi", "reservedResourceForAllocate"),
    "reserved-resource-for-reclaimed-cores": _upstream(
        syntax.resources, "cpu=4,memory=0", "minReclaimedResourceForAllocate"
    ),
    "numa-min-reserved-resource-for-reclaimed-cores": _upstream(
        syntax.resources, "cpu=2,memory=0", "numaMinReclaimedResourceForAllocate", (0, 5, 37)
    ),
    "numa-min-reserved-resource-ratio-for-reclaimed-cores": _upstream(
        syntax.resources, "cpu=0,memory=0", "numaMinReclaimedResourceRatioForAllocate", (0, 5, 37)
    ),
    "disable-reclaim-share-pools": _upstream(syntax.names, "", "disableReclaimSharePools", (0, 5, 32)),
}
_FAMILIES = ("headroom-", "node-metric-reporter")


def arguments_in(words: Sequence[str], field: str = "args") -> Iterator[Argument]:
    """Ours and their misspellings. The agent has hundreds of others, which may hold secrets."""
    numbered = enumerate(words)
    for at, word in numbered:
        if word == "--":
            return
        flag, sign, value = word.removeprefix("--").partition("=")
        if not ((sign and flag in FLAGS) or (word.lstrip().startswith("-") and meant_as(flag))):
            continue
        following = words[at + 1 : at + 2]
        if not word.startswith("--") and flag in FLAGS:
            yield Argument(f" {flag}", value, (word,), field, at)  # Without its dashes it is no flag.
        elif sign:
            yield Argument(flag, value, (word,), field, at)
        elif flag == ENABLED:
            # A switch takes no separate value. One that follows is kept for lint to point at.
            yield Argument(flag, "true", (word, *(w for w in following if w.lower() == "false")), field, at)
        elif flag in FLAGS and following:
            yield Argument(flag, next(numbered)[1], (word, *following), field, at)
        else:
            yield Argument(flag, None, (word,), field, at)


def meant_as(flag: str) -> str:
    """The flag that an unknown one is a slip for. The bar is high, since the agent has others with like names."""
    plain = (flag.lower().replace("_", "-").split() or [""])[0].lstrip("-")[:100]
    family = plain.startswith(_FAMILIES)
    candidates = FLAGS if family or plain in FLAGS else [name for name, one in FLAGS.items() if one.replayed]
    return next(iter(get_close_matches(plain, candidates, 1, 0.5 if family else 0.9)), "")


def version_of(image: str) -> Version | None:
    tag = re.fullmatch(r"[^@]*:v?(0)\.(\d{1,4})\.(\d{1,4})([-+][\w.+-]*)?(@.*)?", image, re.ASCII)
    return tuple(map(int, tag.groups()[:3])) if tag else None


def version_name(version: Version) -> str:
    return f"v{'.'.join(map(str, version))}"
