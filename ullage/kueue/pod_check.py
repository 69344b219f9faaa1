"""Kueue as a step of the pipeline, and the workloads that it keeps from creating any pod."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator

from msgspec.structs import replace

from ullage.framework.check import PodCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.evidence import HeldWorkload, Observation, condition_evidence
from ullage.framework.ownership import owner_chain
from ullage.framework.status import SUCCESS, Code, ExtensionPoint, Status
from ullage.kueue.kinds import LOCAL_QUEUE, RESOURCE_FLAVOR
from ullage.kueue.labels import ADMISSION_GATE, ADMITTED_QUEUE_LABEL, DEFAULT_QUEUE, QUEUE_LABEL, TOPOLOGY_GATE
from ullage.kueue.queues import Queues
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.sources.kinds import JOB

_TITLE = "Queue"


class KueueCheck(PodCheck):
    """Stops a pod that has Kueue's gate, and makes the answer "can't tell" for a new pod that needs its admission."""

    name = "Kueue"
    title = _TITLE
    point = ExtensionPoint.PRE_ENQUEUE
    explained_gates = (ADMISSION_GATE, TOPOLOGY_GATE)

    def __init__(self, evaluation: Evaluation) -> None:
        self._snapshot = evaluation.snapshot
        self._queues = evaluation.memoize(Queues)
        self._vacancies: Counter[Hashable] = Counter()
        """For each admitted Job, its deleted pods less its new ones. A replacement needs no new admission."""

    def concerns(self, pod: Pod) -> bool:
        return self._has_gate(pod) or bool(self._queues.queue_of(pod)) or self._queues.may_have_unseen_default(pod)

    def check(self, pod: Pod) -> Status:
        if not self._has_gate(pod):
            return SUCCESS
        blocker = self._queues.blocker(pod.namespace, self._queues.queue_of(pod))
        return Status(Code.GATED, self._why_gated(pod).cause, blockers=(blocker,))

    def mutate(self, pod: Pod) -> Pod:
        """Add the tolerations of every flavor, so that no node is ruled out that Kueue's choice could open."""
        flavors = self._snapshot.index(RESOURCE_FLAVOR)
        added = [toleration for flavor in flavors for toleration in flavor.tolerations]
        if not added or not self._queues.queue_of(pod) or self._admitted_job(pod):
            return pod
        return replace(pod, spec=replace(pod.spec, tolerations=(*pod.spec.tolerations, *added)))

    def reserve(self, pod: Pod) -> None:
        if self._vacancies and not pod.uid and (job := self._admitted_job(pod)) in self._vacancies:
            self._vacancies[job] -= 1

    def release(self, pod: Pod) -> None:
        if job := self._admitted_job(pod):
            self._vacancies[job] += 1

    def not_evaluated(self, pod: Pod, *, is_new: bool) -> Iterator[str]:
        if not self._has_gate(pod) and not self._queues.queue_of(pod):
            if is_new:
                problem = self._snapshot.sync_status(LOCAL_QUEUE).problem or "LocalQueues have not loaded"
                yield f"whether Kueue sends it to a LocalQueue {pod.namespace}/{DEFAULT_QUEUE}: {problem}"
            return
        job = self._admitted_job(pod)
        is_replacement = job in self._vacancies and self._vacancies[job] >= 0
        if is_new and not is_replacement:
            queue = self._queues.describe(pod.namespace, self._queues.queue_of(pod))
            yield f"whether Kueue admits it from {queue}: its quotas are not modelled"
        elif not is_new and not self._has_gate(pod) and not self._is_past_admission(pod):
            yield f"whether Kueue has admitted it: it has the label {QUEUE_LABEL}, and no admitted Workload was found"

    def observe(self, pod: Pod) -> Observation | None:
        if self._has_gate(pod):
            return self._why_gated(pod)
        workload = self._queues.workload_of(pod)
        reserved = workload.condition("QuotaReserved", "True") if workload else None
        if workload and reserved:
            cause = ""
            if workload.flavors:
                cause = f"Kueue admitted it to flavor {', '.join(workload.flavors)}, which decides its nodes"
            return Observation(cause, (condition_evidence("Workload", workload.key, reserved),))
        return None

    def why_selector_must_stay(self, pod: Pod) -> str:
        workload = self._queues.workload_of(pod)
        is_admitted = bool(workload.flavors) if workload else ADMITTED_QUEUE_LABEL in pod.labels
        return "Kueue writes it from the flavor whose quota the pods hold" if is_admitted else ""

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False

    def _has_gate(self, pod: Pod) -> bool:
        return ADMISSION_GATE in pod.spec.gates or TOPOLOGY_GATE in pod.spec.gates

    def _is_past_admission(self, pod: Pod) -> bool:
        """Return whether an existing pod without a gate is known to be out of Kueue's hands."""
        workload = self._queues.workload_of(pod)
        return not workload.is_waiting if workload else QUEUE_LABEL not in pod.labels

    def _why_gated(self, pod: Pod) -> Observation:
        workload = self._queues.workload_of(pod)
        if workload and not workload.is_waiting:
            gates = ", ".join(gate for gate in pod.spec.gates if gate in self.explained_gates)
            return Observation(f"Kueue has admitted Workload {workload.name}, but has not yet removed {gates}")
        return self._queues.why_waiting(pod.namespace, self._queues.queue_of(pod), workload)

    def _admitted_job(self, pod: Pod) -> Hashable:
        """Return a key for the pod's Job and size if Kueue has admitted that Job, and otherwise None."""
        if not self._queues.by_owner or not pod.controller or pod.controller.kind != "Job":
            return None
        workload = self._queues.workload_of(pod)
        if workload is None or workload.is_waiting or any(owner.kind == "Pod" for owner in workload.owners):
            return None
        return pod.namespace, pod.controller, frozenset(pod.requests.items())


def queued_workloads(evaluation: Evaluation) -> Iterator[HeldWorkload]:
    """Yield the Jobs, and the objects of any other kind, that have no pods because Kueue keeps them suspended."""
    snapshot = evaluation.snapshot
    queues = evaluation.memoize(Queues)
    for (namespace, owner), workload in queues.by_owner.items():
        if workload.is_waiting and owner.kind not in ("Pod", "StatefulSet", "LeaderWorkerSet"):  # Their pods are gated.
            observation = queues.why_waiting(namespace, workload.queue, workload)
            blockers = (queues.blocker(namespace, workload.queue),)
            yield HeldWorkload(namespace, owner, workload.pods, workload.created, _TITLE, observation, blockers)
    for job in snapshot.index(JOB):
        if job.suspended_pods and (queue := job.labels.get(QUEUE_LABEL)):
            owners = [job.known_as, *owner_chain(snapshot, job.namespace, job.owner)]
            if not any((job.namespace, owner) in queues.by_owner for owner in owners):
                observation = queues.why_waiting(job.namespace, queue, None)
                reference = WorkloadRef(job.kind, job.name)
                yield HeldWorkload(job.namespace, reference, job.suspended_pods, job.created, _TITLE, observation)
