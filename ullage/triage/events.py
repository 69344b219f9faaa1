"""Finds the events that help to explain why a workload is pending."""

from collections.abc import Callable

from ullage.model.workload import Event, Workload
from ullage.triage.pending_workload import PendingWorkload


def event_subjects(workload: PendingWorkload) -> set[tuple[str, str]]:
    """Return the kind and name of each object, in the workload's namespace, whose events are worth reading.

    Schedulers and autoscalers report on the oldest and the newest pod. Controllers report on the pods' owners.
    """
    _, _, name = workload.subject.partition("/")
    subjects = {(workload.kind, name)}
    if workload.pods:
        oldest = workload.pods[0]
        for pod in (oldest, workload.pods[-1]):
            subjects.add(("Pod", pod.name))
            if pod.controller:
                subjects.add((pod.controller.kind, pod.controller.name))
        subjects.update(("PersistentVolumeClaim", claim) for claim in oldest.claims)
    reporter = workload.failed_create and workload.failed_create.reported_by
    if isinstance(reporter, Workload):
        subjects.add((reporter.kind, reporter.name))
    return subjects


def recent_events(workload: PendingWorkload, read: Callable[[str, str], list[Event]]) -> list[Event]:
    """Return a workload's events, the latest first and without repeats. `read` takes a namespace and a name."""
    namespace, _, _ = workload.subject.partition("/")
    subjects = event_subjects(workload)
    events = []
    for name in sorted({name for _, name in subjects}):
        events += [event for event in read(namespace, name) if (event.subject_kind, event.subject) in subjects]
    events.sort(key=lambda event: event.last_seen.timestamp() if event.last_seen else 0)
    distinct = {(event.reason, event.message): event for event in events}
    return list(reversed(distinct.values()))
