"""What stands between a pod and a node: admission, gates, throttles and the scheduler's filters."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from ullage.model.feed import State as FeedState
from ullage.model.gaps import gaps
from ullage.model.pod import Pod
from ullage.model.resources import KATALYST
from ullage.model.snapshot import Input, Snapshot
from ullage.model.wording import few
from ullage.quota.aaq.setup import GATE
from ullage.quota.admission import Admission, Door, Ruling
from ullage.quota.checks import Refusal
from ullage.quota.refusals import Refused, refused_workloads
from ullage.scheduling.attempt import nominees_of
from ullage.scheduling.profile import DEFAULT, default_profile
from ullage.scheduling.rules.resources import KATALYST_SCHEDULER, Allocation
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import State
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.discovery import DEFAULT_SCHEDULER
from ullage.throttle.plugin import Decision
from ullage.triage import doubts
from ullage.triage.assumptions import NO_ASSUMPTIONS, Assumptions
from ullage.triage.explanation import Explanation, NodeVerdict
from ullage.triage.pods import likeness
from ullage.triage.reported import reported, unmodelled


class Judge:
    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        assumptions: Assumptions = NO_ASSUMPTIONS,
        earlier: "Judge | None" = None,
    ) -> None:
        """An `earlier` judge of the very same pods lends what it has counted."""
        self.snapshot, self.now, self.assumptions, self._earlier = snapshot, now, assumptions, earlier
        counter = earlier.throttles.counter if earlier else None
        self.throttles: ThrottleAudit = ThrottleAudit(snapshot, now, assumptions.throttler, counter)
        plugged_in = (name for throttler in self.throttles.throttlers.values() for name in throttler.schedulers)
        self._schedulers = {DEFAULT_SCHEDULER, KATALYST_SCHEDULER, *plugged_in, *assumptions.schedulers}
        self._blind = tuple(doubts.of_nodes(snapshot))
        self._judged: dict[Hashable, tuple[Pod, Explanation]] = {}
        self._compared: dict[tuple[Hashable, str], Explanation] = {}

    @cached_property
    def scheduler(self) -> Scheduler:
        """Fork it before placing anything."""
        packing = self.assumptions.packing
        profile = default_profile(Allocation(True, packing)) if packing else DEFAULT
        return Scheduler(
            State(self.snapshot, earlier=self._earlier.scheduler.state if self._earlier else None),
            profile,
            self.throttles.plugged_in,
        )

    @cached_property
    def refusals(self) -> list[Refused]:
        return refused_workloads(self.snapshot, self.now)

    def pod(self, pod: Pod) -> Explanation:
        return replace(self.replica(pod), subject=pod.key, pod=pod)

    def replica(self, pod: Pod) -> Explanation:
        """That of the first pod like it, since replicas are judged once."""
        if pod.node or pod.finished:
            return Explanation(pod.key, Ruling.ADMITTED, pod=pod, node=pod.node)
        key, said = likeness(pod), reported(pod)
        if key not in self._judged:
            self._judged[key] = pod, self._unbound(pod)  # Keeping the pod keeps its spec's id from reuse.
        if (key, said) not in self._compared:
            self._compared[key, said] = _with_report(self._judged[key][1], said)
        return self._compared[key, said]

    def refused(self, refused: Refused) -> Explanation:
        """In the controller's words, since the cause may be one that isn't modelled, such as a webhook."""
        told = Explanation(refused.key, Ruling.FORBIDDEN, Refusal(refused.message), replicas=refused.missing or 1)
        template = refused.template
        unknown = tuple(doubts.of_creation(self.snapshot, template, self.assumptions.sidecars)) if template else ()
        if unknown or not template:
            return replace(told, not_evaluated=unknown)
        again = self.door(refused.namespace).create(template)
        onward = self.explain(again, self.scheduler)
        told = replace(
            onward, subject=told.subject, admission=told.admission, refusal=told.refusal, replicas=told.replicas
        )
        if not refused.is_for_pod_quota:
            return told
        if again.verdict is Ruling.FORBIDDEN:
            return replace(told, refusal=again.refusal)
        return replace(told, caveats=("the quota has room for its template now; its controller will try again",))

    def door(self, namespace: str) -> Door:
        return Door(self.snapshot, namespace, self.now, self.assumptions.calculators)

    def as_modelled(self, pod: Pod) -> Pod | None:
        """Without the claims that can't be judged. None where the filters can't be trusted for it at all."""
        blind = self._blind or not self.snapshot.nodes or self._doubts_of_profile(pod)
        return None if blind else self._with_known_claims(pod)

    def explain(self, admission: Admission, scheduler: Scheduler, unknown: Iterable[str] = ()) -> Explanation:
        pod, nodes = admission.pod, None
        decisions, untrusted = scheduler.decisions(pod), self._doubts_of_profile(pod)
        if not self._blind:
            modelled = self._with_known_claims(pod)
            nodes = NodeVerdict(scheduler, modelled, scheduler.attempt(modelled), not untrusted)
        unknown = (*unknown, *admission.errors, *self.doubts(pod, decisions))
        return Explanation(
            pod.key,
            admission.verdict,
            admission.refusal,
            tuple(check for decision in decisions for check in decision.checks),
            nodes,
            pod,
            caveats=tuple(self._caveats(pod)) if nodes and nodes.trusted else (),
            not_evaluated=tuple(dict.fromkeys(unknown)),
        )

    def doubts(self, pod: Pod, decisions: Iterable[Decision]) -> Iterator[str]:
        """What may decide an admitted pod's fate, and is not known."""
        yield from () if pod.node else doubts.of_throttles(self.snapshot, pod, self.throttles, decisions)
        yield from (*self._blind, *self._doubts_of_profile(pod))
        yield from (*doubts.of_claims(self.snapshot, pod), *doubts.of_placement(self.snapshot, pod))

    def _unbound(self, pod: Pod) -> Explanation:
        admission = self.door(pod.namespace).lift_gate(pod) if pod.spec.gates else Admission(Ruling.ADMITTED, pod)
        unknown = doubts.of_gate(self.snapshot, pod, self.assumptions.sidecars) if GATE in pod.spec.gates else ()
        return self.explain(admission, self.scheduler, unknown)

    def _doubts_of_profile(self, pod: Pod) -> list[str]:
        return list(doubts.of_profile(self.snapshot, pod, self._schedulers))

    def _with_known_claims(self, pod: Pod) -> Pod:
        return pod.without_claims() if any(doubts.of_claims(self.snapshot, pod)) else pod

    def _caveats(self, pod: Pod) -> Iterator[str]:
        snapshot, scheduler = self.snapshot, pod.spec.scheduler
        if scheduler != DEFAULT_SCHEDULER:
            yield f"{scheduler} is taken to use kube-scheduler's default profile"
        if scheduler != KATALYST_SCHEDULER and pod.requests.keys() & KATALYST:
            yield f"only {KATALYST_SCHEDULER} reads what Katalyst offers"
        if pod.claims:
            absent = snapshot.feed(Input.CLAIMS).state is FeedState.ABSENT
            yield snapshot.feed(Input.CLAIMS).problem if absent else "volume attach limits are not checked"
        if rivals := [
            one.key for one in nominees_of(self.scheduler.state) if one.priority >= pod.priority and one.key != pod.key
        ]:
            yield f"room that preemption has promised to {few(rivals)} counts as taken"
        yield from (gap.text for gap in gaps(snapshot, [Input.NODES, Input.PODS]))


def _with_report(explanation: Explanation, said: str) -> Explanation:
    """A reason that we know of may have passed since. Of any other, we can't tell."""
    unknown = [f"its scheduler reports what is not modelled: {reason}" for reason in unmodelled(said)]
    if "throttle[" in said and not explanation.checks:
        unknown.append("its scheduler names a throttle that is not known to select it")
    return replace(explanation, reported=said, not_evaluated=(*explanation.not_evaluated, *unknown))
