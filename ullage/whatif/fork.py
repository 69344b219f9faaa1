"""A cluster at one moment, to try scenarios on. Nothing that is done to a fork changes it, or its source."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import chain

from ullage.errors import UllageError
from ullage.model.snapshot import Input, Snapshot
from ullage.sources.manifests import Manifests, read_manifests
from ullage.sources.store import Store
from ullage.triage import doubts
from ullage.triage.assumptions import NO_ASSUMPTIONS, Assumptions
from ullage.triage.why import Judge
from ullage.whatif import growth, limits, nodes, workloads
from ullage.whatif.daemons import daemon_arrivals
from ullage.whatif.hitches import hitches, surges
from ullage.whatif.outcome import Outcome
from ullage.whatif.plan import Arrival, Plan, Role, new_plan
from ullage.whatif.scenario import QUESTIONS, VERBS, Change, Scenario
from ullage.whatif.settling import Fate, Settling, Watch

MAX_PODS = 300_000
_OTHER_TIES = (1, 2, 3, 4)
_AMPLE = 20
"""Where every pod had more nodes than this to choose from, ties are taken not to matter."""
_PODS_WORTH_RERUNS = 2000


def unwatched(_: float) -> None:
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
    def judge(self) -> Judge:
        return Judge(self.snapshot, self.now, self.assumptions)

    def plan(self, scenario: Scenario) -> Plan:
        plan, changes = new_plan(self.judge), [change for change in scenario if change.enabled]
        for change in changes:
            with blamed(change):
                if change.verb not in QUESTIONS:
                    self._apply(plan, change)
        # The pods that wait today are the question only where nothing else is.
        moving = plan.gone or plan.daemon_sets or any(one.role is not Role.WAITING for one in plan.arrivals)
        asking = any(change.verb in QUESTIONS for change in changes)
        plan.cautions += ["=auto counts nodes for the changes, not for the questions"] * (asking and bool(plan.moulds))
        if moving or asking:
            plan.relieved.clear()
        elif not changes:
            plan.relieved.add("")
        return plan

    def play(self, plan: Plan, watch: Watch = unwatched) -> Outcome:
        settle = cache(partial(self._settle, plan, watch))
        extra = self._fewest(plan, settle) if plan.moulds else 0
        settling = settle(extra, 0)
        unplaced, asked = self._unplaced(plan, settling), partial(self._is_asked, plan)
        fates, found = settling.fates, dict.fromkeys(hitches(plan, settling, unplaced))
        of_pods = (texts for key, texts in settling.unknown.items() if key in fates and asked(fates[key].arrival))
        unknown = dict.fromkeys(chain(doubts.of_nodes(plan.judge.snapshot), plan.unknown, *of_pods))
        seeds = _OTHER_TIES[: 1 + _PODS_WORTH_RERUNS // max(1, len(settling.fates))] * _is_close(settling, unplaced)
        tight = any(bool(self._unplaced(plan, settle(extra, seed))) != bool(unplaced) for seed in seeds)
        tight = tight or (bool(extra) and any(not self._unplaced(plan, settle(extra - 1, seed)) for seed in seeds))
        return Outcome(plan, settling, unplaced, len(plan.added) + extra, [*found], [*unknown], tight)

    def _apply(self, plan: Plan, change: Change) -> None:
        appliers: dict[str, Callable[[Plan, str], None]] = {
            "add": lambda plan, path: workloads.add(plan, self.manifests(path)),
            "requests": workloads.set_requests,
            "scale": workloads.scale,
            "drain": nodes.drain,
            "lose": nodes.lose,
            "add-nodes": growth.add_nodes,
            "quota": limits.set_quota,
            "throttle": limits.set_throttle,
            "clock": limits.move_clock,
        }
        appliers[change.verb](plan, change.text)
        if len(plan.arrivals) > MAX_PODS:
            raise ValueError(f"with it over {MAX_PODS:,} pods need a place")

    def _settle(self, plan: Plan, watch: Watch, extra: int, seed: int) -> Settling:
        store, made = Store(plan.snapshot), growth.twins(plan.snapshot, plan.moulds, extra)
        store.put(Input.NODES, made)
        judge = Judge(store.snapshot(), plan.now, self.assumptions, self.judge)
        settling = Settling(judge, watch, seed)
        daemons = daemon_arrivals(plan, judge.scheduler.state, [*plan.added, *made])
        settling.run([*plan.gone.values()], [*daemons, *_in_order(plan.arrivals)])
        return settling

    @cached_property
    def _hopeless(self) -> frozenset[str]:
        """The pods that would go on waiting if nothing changed."""
        fates = self._settle(new_plan(self.judge), unwatched, 0, 0).fates
        return frozenset(key for key, fate in fates.items() if fate.is_stopped or fate.unjudged)

    def _is_asked(self, plan: Plan, arrival: Arrival) -> bool:
        if arrival.role is Role.WAITING and not plan.relieved & {"", arrival.template.namespace}:
            return arrival.key not in self._hopeless
        return True

    def _unplaced(self, plan: Plan, settling: Settling) -> list[Fate]:
        return [fate for fate in settling.fates.values() if fate.is_stopped and self._is_asked(plan, fate.arrival)]

    def _fewest(self, plan: Plan, settle: Callable[[int, int], Settling]) -> int:
        """The fewest nodes that place all that any number would. Fewer waiting is taken to follow from more nodes."""

        def short(extra: int) -> int:
            waiting = sum(fate.arrival.role is not Role.DAEMON for fate in self._unplaced(plan, settle(extra, 0)))
            return waiting + sum(hitch.fatal for hitch in surges(plan, settle(extra, 0)))

        def is_ample(extra: int) -> bool:
            """A new node that took no pod shows that another like it would take none."""
            settling = settle(extra, 0)
            used = {fate.pod.node for fate in settling.fates.values() if fate.pod.maker[0] != "DaemonSet"}
            nodes = settling.judge.snapshot.nodes
            idle = {nodes[name].zone for name in nodes.keys() - plan.snapshot.nodes.keys() - used}
            return idle >= {mould.zone for mould in plan.moulds}

        most = 0
        while short(most) and not is_ample(most) and most < growth.MAX_NODES:
            most = min(growth.MAX_NODES, 2 * most or 1)
        return bisect_left(range(most), True, key=lambda extra: short(extra) <= short(most))


@contextmanager
def blamed(change: Change) -> Iterator[None]:
    """Turns a fault in a change's text into an error that names it."""
    if change.verb not in VERBS or not change.text.strip():
        raise UllageError(
            f"{change.verb} takes {VERBS[change.verb]}" if change.verb in VERBS else f"no verb {change.verb}"
        )
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise UllageError(f"{str(change)[:200]}: {error}") from None


def _in_order(arrivals: Sequence[Arrival]) -> list[Arrival]:
    """Replicas are interchangeable, so a displaced one goes ahead of its own that wait: what it frees is its own."""
    firsts: dict[object, int] = {}
    places = []
    for at, one in enumerate(arrivals):
        first = firsts.setdefault((one.template.namespace, one.template.maker), at)
        places.append((first, 0, at) if one.role is Role.DISPLACED else (at, 1, at))
    return [arrivals[at] for *_, at in sorted(places)]


def _is_close(settling: Settling, unplaced: Sequence[Fate]) -> bool:
    """Whether it is worth running again with other ties."""
    moved = sum(fate.arrival.role is not Role.DAEMON and not fate.is_stopped for fate in settling.fates.values())
    if unplaced:
        return bool(moved) and len(unplaced) <= max(_AMPLE, moved // _AMPLE)
    return settling.trial.scheduler.narrowest < min(moved, _AMPLE) or bool(settling.victims)
