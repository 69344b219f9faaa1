"""What stands between a pod and the nodes: admission, gates and throttles. Nodes themselves are not evaluated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from msgspec import structs

from ullage.model.feed import State
from ullage.model.pod import Pod
from ullage.model.snapshot import MACHINE_INPUTS, THROTTLE_INPUTS, Input, Snapshot
from ullage.model.wording import count, shortfall
from ullage.model.workload import Proposal
from ullage.quota.aaq.launcher import is_owned_by_machine
from ullage.quota.aaq.setup import GATE, is_gated
from ullage.quota.admission import Admission, Door, Outcome
from ullage.quota.audit import aaq_doubts
from ullage.quota.checks import Refusal
from ullage.quota.refusals import Refused, refused_workloads
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.plugin import Check, KubeThrottler, Verdict
from ullage.triage.assumptions import NO_ASSUMPTIONS, Assumptions

_GATE_INPUTS = (Input.AAQ_QUOTAS, Input.AAQ_APPLIED_QUOTAS)
_CREATION_INPUTS = (Input.QUOTAS, Input.LIMIT_RANGES, *_GATE_INPUTS)
_BLOCKING = (Outcome.FORBIDDEN, Outcome.GATED)


@dataclass(frozen=True)
class Explanation:
    subject: str
    admission: Outcome
    refusal: Refusal | None = None
    checks: tuple[Check, ...] = ()
    node: str = ""
    replicas: int = 1
    passing: int | None = None
    """For a manifest: how many of its pods would get through before the verdicts above stop the next."""
    crowded_out: str = ""
    """What would stop it once the objects before it in the manifest are created too."""
    caveats: tuple[str, ...] = ()
    not_evaluated: tuple[str, ...] = ()

    @property
    def holding(self) -> list[Check]:
        return [check for check in self.checks if check.verdict is not Verdict.PASSES]

    @property
    def blocked(self) -> bool:
        return self.admission in _BLOCKING or bool(self.holding)

    @property
    def cause(self) -> str:
        if self.refusal:
            return self.refusal.message
        return "; ".join(f"throttle {check.throttle.key}: {held_because(check)}" for check in self.holding)


def held_because(check: Check) -> str:
    if check.verdict is Verdict.ERROR:
        return "its selector is invalid"
    worst = [entry for entry in check.shortfalls if entry.never_fits] or check.shortfalls
    return ", ".join(map(shortfall, worst)) or "its status says that it is reached"


class Judge:
    def __init__(self, snapshot: Snapshot, now: datetime, assumptions: Assumptions = NO_ASSUMPTIONS) -> None:
        self._snapshot, self._now, self._assumptions = snapshot, now, assumptions
        self.throttles = ThrottleAudit(snapshot, now, assumptions.throttler)

    def waiting(self) -> list[Explanation]:
        """Every pod without a node, and every workload whose pods are refused. Each is judged alone."""
        pods = [self.pod(pod) for pod in self._snapshot.unbound.values() if not pod.deleted]
        refused = map(self.refused, refused_workloads(self._snapshot, self._now))
        return sorted([*pods, *refused], key=lambda explanation: explanation.subject)

    def pod(self, pod: Pod) -> Explanation:
        if pod.node or pod.finished:
            return Explanation(pod.key, Outcome.ADMITTED, node=pod.node)
        admission = Admission(Outcome.ADMITTED, pod)
        unknown: list[str] = []
        if pod.spec.gates:
            admission = self._door(pod.namespace).lift_gate(pod)
            unknown += self._gate_doubts(pod) if GATE in pod.spec.gates else ()
        return self._explain(admission, self.throttles.plugins(pod.spec.scheduler), unknown)

    def refused(self, refused: Refused) -> Explanation:
        """In the controller's words, since the cause may be one that isn't modelled, such as a webhook."""
        explanation = Explanation(
            refused.key, Outcome.FORBIDDEN, Refusal(refused.message), replicas=refused.missing or 1
        )
        if template := getattr(refused.witness, "template", None):
            again = self._door(refused.namespace).create(template)
            if again.verdict is Outcome.FORBIDDEN:
                return replace(explanation, refusal=again.refusal)
            return replace(explanation, caveats=("quota and LimitRange would admit it now; its controller retries",))
        return explanation

    def proposals(self, proposals: Sequence[Proposal]) -> list[Explanation]:
        """Each object alone, with all its replicas."""
        alone = [self._roll_out(proposal, {}, {}) for proposal in proposals]
        doors: dict[str, Door] = {}
        plugins: dict[str, KubeThrottler] = {}
        together = [self._roll_out(proposal, doors, plugins) for proposal in proposals] if proposals[1:] else alone
        return [
            one if one.blocked else replace(one, crowded_out=crowded.cause)
            for one, crowded in zip(alone, together, strict=True)
        ]

    def _roll_out(self, proposal: Proposal, doors: dict[str, Door], forks: dict[str, KubeThrottler]) -> Explanation:
        template = proposal.pod
        door = doors.get(template.namespace) or doors.setdefault(template.namespace, self._door(template.namespace))
        plugins = [
            forks.setdefault(p.arguments.name, p.fork()) for p in self.throttles.plugins(template.spec.scheduler)
        ]
        peers = self._snapshot.pods.group(template.namespace).values()
        replaced = [pod for pod in peers if proposal.is_workload and pod.owners and pod.workload == template.name]
        caveats = [*self._surge(proposal, replaced)]
        for pod in replaced:
            door.refund(pod)
            for plugin in plugins:
                plugin.release(pod)
        if proposal.replicas is None:
            caveats.append("a DaemonSet is judged as one pod")
        explanation = self._create(template, 1 if proposal.replicas is None else proposal.replicas, door, plugins)
        return replace(explanation, caveats=tuple(caveats))

    def _surge(self, proposal: Proposal, replaced: Sequence[Pod]) -> Iterator[str]:
        if not replaced:
            return
        yield f"judged as replacing the {count(len(replaced), 'pod')} that it has now"
        plugins = [plugin.fork() for plugin in self.throttles.plugins(proposal.pod.spec.scheduler)]
        surge = self._create(proposal.pod, proposal.surge, self._door(proposal.pod.namespace), plugins)
        if surge.blocked:
            pace = "be slower" if surge.passing else "move only as maxUnavailable allows"
            fitting = f"{surge.passing} of its {count(proposal.surge, 'surge pod')} fit"
            yield f"{fitting}, so the rollout will {pace}: {surge.cause}"

    def _create(self, template: Pod, replicas: int, door: Door, plugins: Sequence[KubeThrottler]) -> Explanation:
        explanation = Explanation(template.key, Outcome.ADMITTED)
        unknown = list(self._creation_doubts(template, door))
        for passing in range(replicas):
            admission = door.create(template)
            explanation = self._explain(admission, plugins, unknown)
            if explanation.blocked:
                return replace(explanation, replicas=replicas, passing=passing)
            for plugin in plugins:
                if not plugin.pre_filter(admission.pod).undecided:
                    plugin.reserve(structs.replace(admission.pod, name=f"{template.name}/{passing}"))
        return replace(explanation, replicas=replicas, passing=replicas)

    def _explain(self, admission: Admission, plugins: Sequence[KubeThrottler], unknown: Iterable[str]) -> Explanation:
        pod = admission.pod
        decisions = [plugin.pre_filter(pod) for plugin in plugins]
        unknown = [*unknown, *admission.errors, *self._unread(THROTTLE_INPUTS, pod.namespace)]
        unknown += (
            f"throttle {key}: the labels of {pod.namespace} are not known" for d in decisions for key in d.undecided
        )
        checks = tuple(check for decision in decisions for check in decision.checks)
        return Explanation(pod.key, admission.verdict, admission.refusal, checks, not_evaluated=tuple(unknown))

    def _door(self, namespace: str) -> Door:
        return Door(self._snapshot, namespace, self._now, self._assumptions.calculators)

    def _creation_doubts(self, pod: Pod, door: Door) -> Iterator[str]:
        yield from self._unread(_CREATION_INPUTS, pod.namespace)
        quotas = self._snapshot.index(Input.QUOTAS).group(pod.namespace).values()
        if any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes):
            yield from self._unread([Input.PRIORITY_CLASSES], "")
        if pod.spec.runtime_class and not self._snapshot.feed(Input.RUNTIME_CLASSES).has_data:
            yield f"the overhead of RuntimeClass {pod.spec.runtime_class} is not known"
        if door.has_gate_quotas:
            yield from self._gate_doubts(pod)
            if is_gated(self._snapshot, pod.namespace) is None:
                yield f"whether AAQ gates {pod.namespace}: its labels are not known"

    def _gate_doubts(self, pod: Pod) -> Iterator[str]:
        yield from aaq_doubts(self._snapshot, self._assumptions.sidecars)
        yield from self._unread([*_GATE_INPUTS, *(MACHINE_INPUTS if is_owned_by_machine(pod) else ())], pod.namespace)

    def _unread(self, kinds: Iterable[Input], namespace: str) -> Iterator[str]:
        for kind in kinds:
            if not (feed := self._snapshot.feed(kind)).covers(namespace):
                yield feed.problem if feed.state is not State.LOADING else f"{kind} objects have not loaded"
