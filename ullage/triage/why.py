"""What stands between a pod and the nodes: admission, gates and throttles. Nodes themselves are not evaluated."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import GATE
from ullage.quota.admission import Admission, Door, Outcome
from ullage.quota.checks import Refusal
from ullage.quota.refusals import Refused, refused_workloads
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.plugin import KubeThrottler
from ullage.triage import doubts
from ullage.triage.assumptions import NO_ASSUMPTIONS, Assumptions
from ullage.triage.explanation import Explanation


class Judge:
    def __init__(self, snapshot: Snapshot, now: datetime, assumptions: Assumptions = NO_ASSUMPTIONS) -> None:
        self.snapshot, self.now, self.assumptions = snapshot, now, assumptions
        self.throttles = ThrottleAudit(snapshot, now, assumptions.throttler)

    def waiting(self) -> list[Explanation]:
        """Every pod without a node, and every workload whose pods are refused. Each is judged alone."""
        pods = [self.pod(pod) for pod in self.snapshot.unbound.values() if not pod.deleted]
        refused = map(self.refused, refused_workloads(self.snapshot, self.now))
        return sorted([*pods, *refused], key=lambda explanation: explanation.subject)

    def pod(self, pod: Pod) -> Explanation:
        if pod.node or pod.finished:
            return Explanation(pod.key, Outcome.ADMITTED, node=pod.node)
        admission = self.door(pod.namespace).lift_gate(pod) if pod.spec.gates else Admission(Outcome.ADMITTED, pod)
        unknown = doubts.of_gate(self.snapshot, pod, self.assumptions.sidecars) if GATE in pod.spec.gates else ()
        return self.explain(admission, self.throttles.plugins(pod.spec.scheduler), unknown)

    def refused(self, refused: Refused) -> Explanation:
        """In the controller's words, since the cause may be one that isn't modelled, such as a webhook."""
        told = Explanation(refused.key, Outcome.FORBIDDEN, Refusal(refused.message), replicas=refused.missing or 1)
        template = refused.template
        if not (template and refused.is_for_pod_quota) or any(doubts.of_creation(self.snapshot, template, 0)):
            return told
        again = self.door(refused.namespace).create(template)
        if again.verdict is Outcome.FORBIDDEN:
            return replace(told, refusal=again.refusal)
        return replace(told, caveats=("the quota has room for its template now; its controller will try again",))

    def door(self, namespace: str) -> Door:
        return Door(self.snapshot, namespace, self.now, self.assumptions.calculators)

    def explain(self, admission: Admission, plugins: Sequence[KubeThrottler], unknown: Iterable[str]) -> Explanation:
        pod = admission.pod
        if pod.node:  # One that names its node never meets the scheduler.
            return Explanation(pod.key, admission.verdict, admission.refusal, not_evaluated=tuple(unknown))
        decisions = [plugin.pre_filter(pod) for plugin in plugins]
        unknown = (*unknown, *admission.errors, *doubts.of_throttles(self.snapshot, pod, self.throttles, decisions))
        checks = tuple(check for decision in decisions for check in decision.checks)
        return Explanation(pod.key, admission.verdict, admission.refusal, checks, not_evaluated=unknown)
