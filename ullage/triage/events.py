from collections.abc import Callable

from ullage.model.workload import Event, Workload
from ullage.triage.pending_workload import PendingWorkload


def recent_events(wait: PendingWorkload, read: Callable[[str, str], list[Event]]) -> list[Event]:
    """The latest first: of its oldest and newest pod, where schedulers and autoscalers report, and of their owners."""
    namespace, _, name = wait.subject.partition("/")
    pods, witness = [*wait.pods[:1], *wait.pods[-1:]], wait.failed_create and wait.failed_create.reported_by
    subjects = {(wait.kind, name), *(("Pod", pod.name) for pod in pods)}
    subjects |= {(owner.kind, owner.name) for pod in pods if (owner := pod.controller)}
    subjects |= {("PersistentVolumeClaim", claim) for pod in pods[:1] for claim in pod.claims}
    subjects |= {(witness.kind, witness.name)} if isinstance(witness, Workload) else set()
    found = (one for name in sorted({name for _, name in subjects}) for one in read(namespace, name))
    events = [one for one in found if (one.subject_kind, one.subject) in subjects]
    events.sort(key=lambda one: one.last_seen.timestamp() if one.last_seen else 0)
    return list({(one.reason, one.message): one for one in events}.values())[::-1]
