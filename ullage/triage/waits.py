"""Everything that waits, grouped by workload and cause."""

from collections import defaultdict
from collections.abc import Iterable

from ullage.model.pod import Pod
from ullage.quota.refusals import Refused
from ullage.triage.obstacle import Obstacle
from ullage.triage.pods import waiting_pods
from ullage.triage.wait import Wait
from ullage.triage.why import Judge


def waits(judge: Judge, namespace: str | None = None) -> list[Wait]:
    """What is stopped comes first, and of that the largest."""
    refused = [refused_wait(judge, one) for one in judge.refusals if namespace in (None, one.namespace)]
    return sorted([*grouped(judge, waiting_pods(judge.snapshot, namespace)), *refused], key=_urgency)


def grouped(judge: Judge, pods: Iterable[Pod]) -> list[Wait]:
    groups = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.seniority):
        alike = judge.replica(pod)
        groups[pod.namespace, pod.maker, alike.obstacle, alike.gist].append(pod)
    return [
        Wait(f"{namespace}/{name}", kind, judge.pod(members[0]), members, members[0].created)
        for (namespace, (kind, name), *_), members in groups.items()
    ]


def refused_wait(judge: Judge, refused: Refused) -> Wait:
    return Wait(refused.key, refused.kind, judge.refused(refused), (), refused.since, refused)


def _urgency(wait: Wait) -> tuple[bool, bool, int, str]:
    return not wait.explanation.blocked, wait.obstacle is Obstacle.NONE, -wait.count, wait.key
