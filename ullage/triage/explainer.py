"""What stands between a pod and a node: admission, gates, throttles and the scheduler's filters."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from ullage import compat
from ullage.model.assumptions import NO_ASSUMPTIONS, Assumptions
from ullage.model.incomplete import incomplete_inputs
from ullage.model.pod import Pod
from ullage.model.resources import KATALYST_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState as FeedState
from ullage.model.wording import join_some
from ullage.quota.aaq.setup import AAQ_GATE
from ullage.quota.admission import AdmissionResult, AdmissionVerdict, NamespaceAdmission
from ullage.quota.checks import AdmissionRefusal
from ullage.quota.failed_creates import FailedCreate, failed_creates
from ullage.scheduling.cycle import nominated_pods
from ullage.scheduling.plugins.node_resources_fit import KATALYST_SCHEDULER, ScoringStrategy
from ullage.scheduling.profile import DEFAULT_PROFILE, default_profile
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import NODE, PERSISTENT_VOLUME_CLAIM, POD
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.discovery import DEFAULT_SCHEDULER
from ullage.throttle.plugin import ThrottleDecision
from ullage.triage import not_evaluated as doubts
from ullage.triage.explanation import Explanation, NodeVerdict
from ullage.triage.pods import equivalence_key
from ullage.triage.scheduler_message import scheduler_message, unmodelled


class Explainer:
    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        assumptions: Assumptions = NO_ASSUMPTIONS,
        earlier: "Explainer | None" = None,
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
        profile = default_profile(ScoringStrategy(True, packing)) if packing else DEFAULT_PROFILE
        return Scheduler(
            ClusterState(self.snapshot, previous=self._earlier.scheduler.state if self._earlier else None),
            profile,
            self.throttles.schedulers_by_plugin,
        )

    @cached_property
    def failed_creates(self) -> list[FailedCreate]:
        return failed_creates(self.snapshot, self.now)

    def explain_pod(self, pod: Pod) -> Explanation:
        return replace(self.explain_replica(pod), subject=pod.key, pod=pod)

    def explain_replica(self, pod: Pod) -> Explanation:
        """That of the first pod like it, since replicas are judged once."""
        if pod.node or pod.finished:
            return Explanation(pod.key, AdmissionVerdict.ADMITTED, pod=pod, node=pod.node)
        key, said = equivalence_key(pod), scheduler_message(pod)
        if key not in self._judged:
            self._judged[key] = pod, self._unbound(pod)  # Keeping the pod keeps its spec's id from reuse.
        if (key, said) not in self._compared:
            self._compared[key, said] = _with_report(self._judged[key][1], said)
        return self._compared[key, said]

    def explain_failed_create(self, refused: FailedCreate) -> Explanation:
        """In the controller's words, since the cause may be one that isn't modelled, such as a webhook."""
        told = Explanation(
            refused.key, AdmissionVerdict.FORBIDDEN, AdmissionRefusal(refused.message), replicas=refused.missing or 1
        )
        template = refused.template
        unknown = tuple(doubts.of_creation(self.snapshot, template, self.assumptions.sidecars)) if template else ()
        if unknown or not template:
            return replace(told, not_evaluated=unknown)
        again = self.admission_to(refused.namespace).create(template)
        onward = self.explain(again, self.scheduler)
        told = replace(
            onward, subject=told.subject, admission=told.admission, refusal=told.refusal, replicas=told.replicas
        )
        if not refused.is_for_pod_quota:
            return told
        if again.verdict is AdmissionVerdict.FORBIDDEN:
            return replace(told, refusal=again.refusal)
        return replace(told, cautions=("the quota has room for its template now; its controller will try again",))

    def admission_to(self, namespace: str) -> NamespaceAdmission:
        return NamespaceAdmission(self.snapshot, namespace, self.now, self.assumptions.calculators)

    def as_modelled(self, pod: Pod) -> Pod | None:
        """Without the claims that can't be judged. None where the filters can't be trusted for it at all."""
        blind = self._blind or not self.snapshot.nodes or self._doubts_of_profile(pod)
        return None if blind else self._with_known_claims(pod)

    def explain(self, admission: AdmissionResult, scheduler: Scheduler, unknown: Iterable[str] = ()) -> Explanation:
        pod, nodes = admission.pod, None
        decisions, untrusted = scheduler.decisions(pod), self._doubts_of_profile(pod)
        if not self._blind:
            modelled = self._with_known_claims(pod)
            nodes = NodeVerdict(scheduler, modelled, scheduler.evaluate(modelled), not untrusted)
        unknown = (*unknown, *admission.errors, *self.doubts(pod, decisions))
        return Explanation(
            pod.key,
            admission.verdict,
            admission.refusal,
            tuple(check for decision in decisions for check in decision.checks),
            nodes,
            pod,
            cautions=tuple(self._caveats(pod)) if nodes and nodes.trusted else (),
            not_evaluated=tuple(dict.fromkeys(unknown)),
        )

    def doubts(self, pod: Pod, decisions: Iterable[ThrottleDecision]) -> Iterator[str]:
        """What may decide an admitted pod's fate, and is not known."""
        yield from () if pod.node else doubts.of_throttles(self.snapshot, pod, self.throttles, decisions)
        yield from (*self._blind, *self._doubts_of_profile(pod))
        yield from (*doubts.of_claims(self.snapshot, pod), *doubts.of_placement(self.snapshot, pod))

    def _unbound(self, pod: Pod) -> Explanation:
        admission = (
            self.admission_to(pod.namespace).try_ungate(pod)
            if pod.spec.gates
            else AdmissionResult(AdmissionVerdict.ADMITTED, pod)
        )
        unknown = doubts.of_gate(self.snapshot, pod, self.assumptions.sidecars) if AAQ_GATE in pod.spec.gates else ()
        return self.explain(admission, self.scheduler, unknown)

    def _doubts_of_profile(self, pod: Pod) -> list[str]:
        return list(doubts.of_profile(self.snapshot, pod, self._schedulers))

    def _with_known_claims(self, pod: Pod) -> Pod:
        return pod.without_claims() if any(doubts.of_claims(self.snapshot, pod)) else pod

    def _caveats(self, pod: Pod) -> Iterator[str]:
        snapshot, scheduler = self.snapshot, pod.spec.scheduler
        if scheduler != DEFAULT_SCHEDULER:
            yield f"{scheduler} is taken to use kube-scheduler's default profile"
        if scheduler != KATALYST_SCHEDULER and pod.requests.keys() & KATALYST_RESOURCES:
            yield f"only {KATALYST_SCHEDULER} reads what Katalyst offers"
        if pod.claims:
            absent = snapshot.sync_status(PERSISTENT_VOLUME_CLAIM).state is FeedState.ABSENT
            yield (
                snapshot.sync_status(PERSISTENT_VOLUME_CLAIM).problem
                if absent
                else "volume attach limits are not checked"
            )
        if rivals := [
            one.key
            for one in nominated_pods(self.scheduler.state)
            if one.priority >= pod.priority and one.key != pod.key
        ]:
            yield f"room that preemption has promised to {join_some(rivals)} counts as taken"
        yield from (gap.text for gap in incomplete_inputs(snapshot, [NODE, POD]))


def _with_report(explanation: Explanation, said: str) -> Explanation:
    """A reason that we know of may have passed since. Of any other, we can't tell."""
    unknown = [f"its scheduler reports what is not modelled: {reason}" for reason in unmodelled(said)]
    if "throttle[" in said and not explanation.checks:
        unknown.append("its scheduler names a throttle that is not known to select it")
    return replace(explanation, scheduler_message=said, not_evaluated=(*explanation.not_evaluated, *unknown))


# Names from the first release.
Judge = Explainer
compat.keep_old_attributes(
    Explainer,
    pod="explain_pod",
    replica="explain_replica",
    refused="explain_failed_create",
    refusals="failed_creates",
    door="admission_to",
)
