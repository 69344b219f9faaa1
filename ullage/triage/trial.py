"""The whole chain, on a copy of the cluster. What it lets through stays charged and placed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, groupby

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.resources import Amounts
from ullage.quota.admission import AdmissionResult, AdmissionVerdict, NamespaceAdmission
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.pods import equivalence_key


@dataclass
class Progress:
    started: list[Pod] = field(default_factory=list)
    waiting: list[Pod] = field(default_factory=list)
    """They exist, and so are charged to quotas."""
    refused: int = 0
    stopped: AdmissionResult | None = None
    """The first that was refused, or else the first that waits."""

    def __add__(self, other: "Progress") -> "Progress":
        stopped = other.stopped if other.refused and not self.refused else self.stopped or other.stopped
        return Progress(
            self.started + other.started, self.waiting + other.waiting, self.refused + other.refused, stopped
        )


class Trial:
    def __init__(self, judge: Explainer) -> None:
        self.judge, self.scheduler = judge, judge.scheduler.fork()
        self.snapshot = judge.snapshot
        """Quotas are read from it, so amend it before the first pod."""
        self._doors: dict[str, NamespaceAdmission] = {}
        self._last_door: NamespaceAdmission | None = None
        self._wide: dict[str, Amounts] = {}
        self._numbers = count()

    def door(self, namespace: str) -> NamespaceAdmission:
        if namespace not in self._doors:
            self._doors[namespace] = NamespaceAdmission(
                self.snapshot, namespace, self.judge.now, self.judge.assumptions.calculators
            )
        door, last = self._doors[namespace], self._last_door
        if last and last is not door:
            self._wide |= {quota.name: quota.used for quota in last.quotas if quota.is_wide}
            door.sync_cluster_quotas(self._wide)
        self._last_door = door
        return door

    def quotas(self) -> list[Quota]:
        """Those that it has charged or refunded, as they are now."""
        return [quota for namespace in list(self._doors) for quota in self.door(namespace).quotas]

    def create(self, template: Pod, replicas: int = 1) -> Progress:
        door, admitted, refusal = self.door(template.namespace), [], Progress()
        for made in range(replicas):
            admission = door.create(template)
            if admission.verdict is AdmissionVerdict.FORBIDDEN:
                refusal = Progress(refused=replicas - made, stopped=admission)
                break
            # The name of a pod with an ephemeral volume leads to its claim.
            name = template.name if template.spec.ephemeral_volumes else f"{template.name}/{next(self._numbers)}"
            admitted.append(structs.replace(admission, pod=structs.replace(admission.pod, name=name)))
        return self._schedule(admitted) + refusal

    def resume(self, pods: Sequence[Pod]) -> Progress:
        """Try again those that exist and wait."""
        admissions = [self.door(pod.namespace).try_ungate(pod) for pod in pods]
        runs = groupby(zip(map(equivalence_key, pods), admissions, strict=True), key=lambda pair: pair[0])
        return sum((self._schedule([admission for _, admission in run]) for _, run in runs), Progress())

    def remove(self, pod: Pod) -> None:
        self.door(pod.namespace).refund(pod)
        self.scheduler.evict(pod)

    def explain(self, admission: AdmissionResult, unknown: Sequence[str] = ()) -> Explanation:
        """As things stand now, whatever the trial does next."""
        return self.judge.explain(admission, self.scheduler.fork(), unknown)

    def _schedule(self, replicas: Sequence[AdmissionResult]) -> Progress:
        free = [admission.pod for admission in replicas if admission.verdict is not AdmissionVerdict.GATED]
        started = self._place(free) if free else []
        left = sorted(replicas, key=lambda admission: admission.verdict is AdmissionVerdict.GATED)[len(started) :]
        return Progress(started, [admission.pod for admission in left], stopped=left[0] if left else None)

    def _place(self, replicas: Sequence[Pod]) -> list[Pod]:
        if modelled := self.judge.as_modelled(replicas[0]):
            return self.scheduler.place([structs.replace(pod, spec=modelled.spec) for pod in replicas])
        return self.past_throttles(replicas)

    def past_throttles(self, replicas: Sequence[Pod]) -> list[Pod]:
        """For where the nodes can't be judged."""
        passed = []
        for pod in replicas:
            if any(decision.holds for decision in self.scheduler.decisions(pod)):
                break
            self.scheduler.reserve(pod)
            passed.append(pod)
        return passed
