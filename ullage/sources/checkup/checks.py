from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ullage.model.feed import Feed
from ullage.model.snapshot import (
    MACHINE_INPUTS,
    METRICS_INPUTS,
    QUOTA_INPUTS,
    STORAGE_INPUTS,
    THROTTLE_INPUTS,
    WORKLOAD_INPUTS,
    Input,
    Snapshot,
)
from ullage.sources.kinds import KINDS

CONNECTION, OBJECTS, METRICS = "connection", "objects", "metrics"
_NONE_THERE = "There are taken to be none"

_COSTS = {
    (Input.NODES, Input.PODS): "No free room, no verdict on nodes, no what-if",
    (Input.QUOTAS,): "No quotas, and no verdict on admission",
    (*QUOTA_INPUTS[1:], Input.AAQ): "No application-aware quotas",
    THROTTLE_INPUTS: "No throttles",
    (Input.SCHEDULER_CONFIGS,): "The throttler's name and scheduler are assumed",
    (Input.KATALYST,): "No room from Katalyst",
    (Input.QOS_CONFIGS, Input.NODE_CONFIGS, Input.CONFIG_TARGETS): "No dynamic settings of the reporter",
    (Input.NAMESPACES, Input.LIMIT_RANGES, Input.PRIORITY_CLASSES, Input.RUNTIME_CLASSES): (
        'Verdicts and recounts that depend on them become "can\'t tell"'
    ),
    MACHINE_INPUTS: "AAQ's recounts leave out virtual machines",
    (*WORKLOAD_INPUTS, Input.EVENTS): "Refused workloads are missed, and fixes guess at the template",
    (Input.SERVICES, Input.BUDGETS): "The best node, preemption's victims and a drain's blocks may be off",
    (Input.HORIZONTAL_AUTOSCALERS, Input.VERTICAL_AUTOSCALERS): "Fixes can't warn of these autoscalers",
    STORAGE_INPUTS: '"Can\'t tell" for pods with claims',
    METRICS_INPUTS: "Usage is unknown; requested and free room are not affected",
}
COSTS = {source: cost for sources, cost in _COSTS.items() for source in sources}


class Check(NamedTuple):
    area: str
    name: str
    state: str
    """`ok`, `partial`, `forbidden`, `absent` or `failed`."""
    detail: str = ""
    cost: str = ""

    @property
    def is_fault(self) -> bool:
        """What is not installed is none."""
        return self.state not in ("ok", "absent")


def of_feeds(feeds: Mapping[Input, Feed]) -> Iterator[Check]:
    for source, feed in feeds.items():
        state = ("partial" if feed.problem else "ok") if feed.has_data else str(feed.state)
        area, name = (OBJECTS, KINDS[source].plural) if source in KINDS else (METRICS, str(source))
        cost = "" if state == "ok" else _NONE_THERE if (area, state) == (OBJECTS, "absent") else COSTS[source]
        yield Check(area, name, state, feed.problem, cost)


def of_snapshot(snapshot: Snapshot) -> Iterator[Check]:
    """For files, a recording or the demo: what they hold."""
    wanted = [*KINDS, *([Input(snapshot.metrics.source)] if snapshot.metrics else METRICS_INPUTS)]
    return of_feeds({source: snapshot.feed(source) for source in wanted})
