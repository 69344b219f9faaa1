"""A cluster at one moment, to try scenarios on. Nothing that is done to a fork changes it, or its source."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import chain

from ullage import compat
from ullage.errors import UllageError
from ullage.model.assumptions import NO_ASSUMPTIONS, Assumptions
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import NODE
from ullage.sources.manifests import Manifests, read_manifests
from ullage.sources.store import Store
from ullage.triage import not_evaluated
from ullage.triage.explainer import Explainer
from ullage.whatif import limits, new_nodes, nodes, workloads
from ullage.whatif.cautions import find_cautions, surge_cautions
from ullage.whatif.daemons import daemon_arrivals
from ullage.whatif.outcome import WhatIfOutcome
from ullage.whatif.placement import PlacementRun, PodResult, ProgressCallback
from ullage.whatif.plan import QueuedPod, QueueReason, WhatIfPlan, new_plan
from ullage.whatif.scenario import QUESTIONS, VERBS, Change, Scenario

MAX_PODS = 300_000
_OTHER_TIES = (1, 2, 3, 4)
_AMPLE = 20
"""Where every pod had more nodes than this to choose from, ties are taken not to matter."""
_PODS_WORTH_RERUNS = 2000


def no_progress(_: float) -> None:
    pass


class Fork:
    """For one thread at a time."""

    def __init__(
        self, snapshot: Snapshot, now: datetime, assumptions: Assumptions = NO_ASSUMPTIONS, namespace: str = "default"
    ) -> None:
        """`namespace` is for manifests that name none."""
        self.snapshot, self.now, self.assumptions = snapshot, now, assumptions
        self.manifests: Callable[[str], Manifests] = cache(lambda path: read_manifests([path], namespace))

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.snapshot, self.now, self.assumptions)

    def plan(self, scenario: Scenario) -> WhatIfPlan:
        plan, changes = new_plan(self.explainer), [change for change in scenario if change.enabled]
        for change in changes:
            with error_context(change):
                if change.verb not in QUESTIONS:
                    self._apply(plan, change)
        # The pods that wait today are the question only where nothing else is.
        moving = plan.deleted or plan.daemon_sets or any(one.reason is not QueueReason.WAITING for one in plan.queue)
        asking = any(change.verb in QUESTIONS for change in changes)
        plan.cautions += ["=auto counts nodes for the changes, not for the questions"] * (
            asking and bool(plan.node_templates)
        )
        if moving or asking:
            plan.namespaces_to_retry.clear()
        elif not changes:
            plan.namespaces_to_retry.add("")
        return plan

    def play(self, plan: WhatIfPlan, watch: ProgressCallback = no_progress) -> WhatIfOutcome:
        settle = cache(partial(self._settle, plan, watch))
        extra = self._fewest(plan, settle) if plan.node_templates else 0
        settling = settle(extra, 0)
        unplaced, asked = self._unplaced(plan, settling), partial(self._is_asked, plan)
        fates, found = settling.results, dict.fromkeys(find_cautions(plan, settling, unplaced))
        of_pods = (texts for key, texts in settling.not_evaluated.items() if key in fates and asked(fates[key].queued))
        unknown = dict.fromkeys(chain(not_evaluated.of_nodes(plan.explainer.snapshot), plan.not_evaluated, *of_pods))
        seeds = _OTHER_TIES[: 1 + _PODS_WORTH_RERUNS // max(1, len(settling.results))] * _is_close(settling, unplaced)
        tight = any(bool(self._unplaced(plan, settle(extra, seed))) != bool(unplaced) for seed in seeds)
        tight = tight or (bool(extra) and any(not self._unplaced(plan, settle(extra - 1, seed)) for seed in seeds))
        return WhatIfOutcome(plan, settling, unplaced, len(plan.added_nodes) + extra, [*found], [*unknown], tight)

    def _apply(self, plan: WhatIfPlan, change: Change) -> None:
        appliers: dict[str, Callable[[WhatIfPlan, str], None]] = {
            "add": lambda plan, path: workloads.add(plan, self.manifests(path)),
            "requests": workloads.set_requests,
            "scale": workloads.scale,
            "drain": nodes.drain,
            "lose": nodes.lose,
            "add-nodes": new_nodes.add_nodes,
            "quota": limits.set_quota,
            "throttle": limits.set_throttle,
            "clock": limits.move_clock,
        }
        appliers[change.verb](plan, change.text)
        if len(plan.queue) > MAX_PODS:
            raise ValueError(f"with it over {MAX_PODS:,} pods need a place")

    def _settle(self, plan: WhatIfPlan, watch: ProgressCallback, extra: int, seed: int) -> PlacementRun:
        store, made = Store(plan.snapshot), new_nodes.twins(plan.snapshot, plan.node_templates, extra)
        store.put(NODE, made)
        judge = Explainer(store.snapshot(), plan.now, self.assumptions, self.explainer)
        settling = PlacementRun(judge, watch, seed)
        daemons = daemon_arrivals(plan, judge.scheduler.state, [*plan.added_nodes, *made])
        settling.run([*plan.deleted.values()], [*daemons, *_in_order(plan.queue)])
        return settling

    @cached_property
    def _hopeless(self) -> frozenset[str]:
        """The pods that would go on waiting if nothing changed."""
        fates = self._settle(new_plan(self.explainer), no_progress, 0, 0).results
        return frozenset(key for key, fate in fates.items() if fate.is_stopped or fate.nodes_not_evaluated)

    def _is_asked(self, plan: WhatIfPlan, arrival: QueuedPod) -> bool:
        if arrival.reason is QueueReason.WAITING and not plan.namespaces_to_retry & {"", arrival.template.namespace}:
            return arrival.key not in self._hopeless
        return True

    def _unplaced(self, plan: WhatIfPlan, settling: PlacementRun) -> list[PodResult]:
        return [fate for fate in settling.results.values() if fate.is_stopped and self._is_asked(plan, fate.queued)]

    def _fewest(self, plan: WhatIfPlan, settle: Callable[[int, int], PlacementRun]) -> int:
        """The fewest nodes that place all that any number would. Fewer waiting is taken to follow from more nodes."""

        def short(extra: int) -> int:
            waiting = sum(
                fate.queued.reason is not QueueReason.DAEMON for fate in self._unplaced(plan, settle(extra, 0))
            )
            return waiting + sum(hitch.fatal for hitch in surge_cautions(plan, settle(extra, 0)))

        def is_ample(extra: int) -> bool:
            """A new node that took no pod shows that another like it would take none."""
            settling = settle(extra, 0)
            used = {fate.pod.node for fate in settling.results.values() if fate.pod.workload_ref[0] != "DaemonSet"}
            nodes = settling.explainer.snapshot.nodes
            idle = {nodes[name].zone for name in nodes.keys() - plan.snapshot.nodes.keys() - used}
            return idle >= {mould.zone for mould in plan.node_templates}

        most = 0
        while short(most) and not is_ample(most) and most < new_nodes.MAX_NODES:
            most = min(new_nodes.MAX_NODES, 2 * most or 1)
        return bisect_left(range(most), True, key=lambda extra: short(extra) <= short(most))


@contextmanager
def error_context(change: Change) -> Iterator[None]:
    """Turns a fault in a change's text into an error that names it."""
    if change.verb not in VERBS or not change.text.strip():
        raise UllageError(
            f"{change.verb} takes {VERBS[change.verb]}" if change.verb in VERBS else f"no verb {change.verb}"
        )
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise UllageError(f"{str(change)[:200]}: {error}") from None


def _in_order(arrivals: Sequence[QueuedPod]) -> list[QueuedPod]:
    """Replicas are interchangeable, so a displaced one goes ahead of its own that wait: what it frees is its own."""
    firsts: dict[object, int] = {}
    places = []
    for at, one in enumerate(arrivals):
        first = firsts.setdefault((one.template.namespace, one.template.workload_ref), at)
        places.append((first, 0, at) if one.reason is QueueReason.DISPLACED else (at, 1, at))
    return [arrivals[at] for *_, at in sorted(places)]


def _is_close(settling: PlacementRun, unplaced: Sequence[PodResult]) -> bool:
    """Whether it is worth running again with other ties."""
    moved = sum(
        fate.queued.reason is not QueueReason.DAEMON and not fate.is_stopped for fate in settling.results.values()
    )
    if unplaced:
        return bool(moved) and len(unplaced) <= max(_AMPLE, moved // _AMPLE)
    return settling.trial.scheduler.fewest_feasible_nodes < min(moved, _AMPLE) or bool(settling.victims)


# Names from the first release.
unwatched = no_progress
compat.keep_old_attributes(Fork, judge="explainer")
