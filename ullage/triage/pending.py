"""Everything that waits, grouped by workload and cause."""

from collections import defaultdict
from collections.abc import Iterable

from ullage.model.pod import Pod
from ullage.quota.failed_creates import FailedCreate
from ullage.triage.explainer import Explainer
from ullage.triage.obstacle import Obstacle
from ullage.triage.pending_workload import PendingWorkload
from ullage.triage.pods import waiting_pods


def pending_workloads(judge: Explainer, namespace: str | None = None) -> list[PendingWorkload]:
    """What is stopped comes first, and of that the largest."""
    refused = [
        workload_of_failed_create(judge, one) for one in judge.failed_creates if namespace in (None, one.namespace)
    ]
    return sorted([*group_pending_pods(judge, waiting_pods(judge.snapshot, namespace)), *refused], key=_urgency)


def group_pending_pods(judge: Explainer, pods: Iterable[Pod]) -> list[PendingWorkload]:
    groups = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.creation_order):
        alike = judge.explain_replica(pod)
        groups[pod.namespace, pod.workload_ref, alike.obstacle, alike.cause_key].append(pod)
    return [
        PendingWorkload(f"{namespace}/{name}", kind, judge.explain_pod(members[0]), members, members[0].created)
        for (namespace, (kind, name), *_), members in groups.items()
    ]


def workload_of_failed_create(judge: Explainer, refused: FailedCreate) -> PendingWorkload:
    return PendingWorkload(refused.key, refused.kind, judge.explain_failed_create(refused), (), refused.since, refused)


def _urgency(wait: PendingWorkload) -> tuple[bool, bool, int, str]:
    return not wait.explanation.blocked, wait.obstacle is Obstacle.NONE, -wait.count, wait.key


# Names from the first release.
waits = pending_workloads
