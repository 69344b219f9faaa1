"""Finds the queue that a pod goes to and the Workload that stands for it, and words Kueue's reason for a wait."""

from functools import cached_property

from ullage.framework.evaluation import Evaluation
from ullage.framework.evidence import Observation, condition_evidence
from ullage.framework.finding import Severity
from ullage.framework.ownership import owner_record, owners_of_pod
from ullage.framework.status import Blocker
from ullage.kueue.kinds import KUEUE_WORKLOAD, LOCAL_QUEUE, RESOURCE_FLAVOR, KueueWorkload
from ullage.kueue.labels import ADMISSION_GATE, ADMITTED_QUEUE_LABEL, DEFAULT_QUEUE, QUEUE_LABEL
from ullage.model.pod import Pod
from ullage.model.record import Condition, WorkloadRef
from ullage.sources.kinds import DEPLOYMENT, JOB

_NEEDS_A_PERSON = ("Inadmissible", "Misconfigured", "NoMatchingFlavor", "ExceedsMaxQuota")
"""The reasons for which a Workload is not admitted however long it waits."""
_CONTROLLER = "kueue-controller-manager"
_LARGER_THAN_QUEUE = "> maximum capacity"


class Queues:
    """The queues and Workloads of one snapshot. Get it with `evaluation.memoize(Queues)`."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._snapshot = evaluation.snapshot
        self._local_queues = self._snapshot.index(LOCAL_QUEUE)
        self._queue_names: dict[str, set[str]] = {}

    @cached_property
    def by_owner(self) -> dict[tuple[str, WorkloadRef], KueueWorkload]:
        """The newest unfinished Workload of each object that has one, by that object's namespace, kind and name."""
        workloads = sorted(self._snapshot.index(KUEUE_WORKLOAD), key=_creation_time)
        return {
            (workload.namespace, WorkloadRef(owner.full_kind, owner.name)): workload
            for workload in workloads
            if not workload.condition("Finished", "True")
            for owner in workload.owners
        }

    def workload_of(self, pod: Pod) -> KueueWorkload | None:
        """Return the Workload of the pod itself, or else of the nearest of its owners that has one."""
        for owner in (WorkloadRef("Pod", pod.name), *owners_of_pod(self._snapshot, pod)):
            if workload := self.by_owner.get((pod.namespace, owner)):
                return workload
        return None

    def queue_of(self, pod: Pod) -> str:
        """Return the name of the LocalQueue that the pod, or a new pod like it, goes to. It is empty if none."""
        if queue := pod.labels.get(QUEUE_LABEL) or pod.labels.get(ADMITTED_QUEUE_LABEL):
            return queue
        queue_names = self._names_in(pod.namespace)
        if not queue_names:
            return ""
        if workload := self.workload_of(pod):
            return workload.queue
        for owner in owners_of_pod(self._snapshot, pod):
            record = owner_record(self._snapshot, pod.namespace, owner)
            if record and QUEUE_LABEL in record.labels:
                return record.labels[QUEUE_LABEL]
        return DEFAULT_QUEUE if DEFAULT_QUEUE in queue_names and self._takes_default(pod) else ""

    def may_have_unseen_default(self, pod: Pod) -> bool:
        """Return whether a new pod would go to a default LocalQueue, of which it is not known if there is one."""
        status = self._snapshot.sync_status(LOCAL_QUEUE)
        if status.has_data and status.covers(pod.namespace):
            return False
        return self._is_installed and self._takes_default(pod)

    def _takes_default(self, pod: Pod) -> bool:
        if pod.uid and ADMISSION_GATE not in pod.spec.gates:  # It is past Kueue's webhook.
            return False
        return not any(owner.kind in ("DaemonSet", "Node") for owner in owners_of_pod(self._snapshot, pod))

    @cached_property
    def _is_installed(self) -> bool:
        """Whether the cluster shows a sign of Kueue: one of its kinds, or its controller."""
        snapshot = self._snapshot
        if any(snapshot.sync_status(kind).has_data for kind in (KUEUE_WORKLOAD, LOCAL_QUEUE, RESOURCE_FLAVOR)):
            return True
        return any(deployment.name.endswith(_CONTROLLER) for deployment in snapshot.index(DEPLOYMENT))

    def describe(self, namespace: str, queue: str) -> str:
        """Return words such as `LocalQueue ml/team (ClusterQueue shared)`."""
        text = f"LocalQueue {namespace}/{queue}"
        if local_queue := self._local_queues.get(namespace, queue):
            return f"{text} (ClusterQueue {local_queue.cluster_queue})"
        status = self._snapshot.sync_status(LOCAL_QUEUE)
        return f"{text} (which does not exist)" if status.has_data and status.covers(namespace) else text

    def blocker(self, namespace: str, queue: str) -> Blocker:
        """Return the ClusterQueue behind a LocalQueue, or the LocalQueue itself if that is not known."""
        if local_queue := self._local_queues.get(namespace, queue):
            return Blocker("ClusterQueue", f"/{local_queue.cluster_queue}")
        return Blocker(LOCAL_QUEUE, f"{namespace}/{queue}")

    def why_waiting(self, namespace: str, queue: str, workload: KueueWorkload | None) -> Observation:
        """Return Kueue's reason for not admitting something. A wait that may end by itself is only a warning."""
        conditions = _reasons_for_waiting(workload) if workload else []
        if workload is None:
            reason = self._snapshot.sync_status(KUEUE_WORKLOAD).problem or "it has no Workload; is Kueue running?"
        elif not workload.active:
            reason = f"Workload {workload.name} is deactivated (spec.active is false)"
        elif conditions:
            reason = conditions[0].message or f"{conditions[0].type} is {conditions[0].reason}"
        else:
            reason = f"Kueue has not tried Workload {workload.name} yet; others may be ahead of it"
        needs_a_person = _LARGER_THAN_QUEUE in reason or any(
            condition.reason in _NEEDS_A_PERSON for condition in conditions
        )
        severity = Severity.CRITICAL if needs_a_person else Severity.WARNING
        evidence = [condition_evidence("Workload", workload.key, condition) for condition in conditions if workload]
        return Observation(
            f"Kueue holds it in {self.describe(namespace, queue)}: {reason}",
            tuple(evidence),
            key=f"{self.blocker(namespace, queue).key} {severity.name}",
            is_shared=True,
            severity=severity,
        )

    def _names_in(self, namespace: str) -> set[str]:
        """Return the names of a namespace's LocalQueues. If those can't be read, its Jobs and Workloads name them."""
        if namespace not in self._queue_names:
            names = set(self._local_queues.group(namespace))
            if not self._snapshot.sync_status(LOCAL_QUEUE).has_data:
                jobs = self._snapshot.index(JOB).group(namespace).values()
                names.update(job.labels[QUEUE_LABEL] for job in jobs if QUEUE_LABEL in job.labels)
                names.update(workload.queue for workload in self._snapshot.index(KUEUE_WORKLOAD).by_name(namespace))
            self._queue_names[namespace] = names
        return self._queue_names[namespace]


def _reasons_for_waiting(workload: KueueWorkload) -> list[Condition]:
    """Return the conditions that say why a Workload is not admitted. PodsReady is false too, but is never the cause."""
    if workload.condition("QuotaReserved", "True"):
        candidates = [*workload.checks, workload.condition("Admitted", "False")]
    else:
        lacks_quota = workload.condition("QuotaReserved", "False") or workload.condition("Admitted", "False")
        candidates = [lacks_quota, workload.condition("Evicted", "True")]
    return [condition for condition in candidates if condition]


def _creation_time(workload: KueueWorkload) -> float:
    return workload.created.timestamp() if workload.created else 0
