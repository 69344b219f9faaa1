"""Which events Ullage watches: those that can say why a pod does not run.

All the events of a large cluster would cost more than its pods. So the API server is asked to leave out those that come
with every pod's life, and of the rest only warnings and a few others are kept. What remains grows with the number of
objects that have a problem, and not with the size of the cluster.
"""

from ullage.model.workload import Event

_ROUTINE_REASONS = (
    # The life of a healthy pod and of its owners.
    "Pulling",
    "Pulled",
    "Created",
    "Started",
    "Killing",
    "AddedInterface",
    "SuccessfulAttachVolume",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "ScalingReplicaSet",
    "Completed",
    "SawCompletedJob",
    # Warnings that repeat a pod's status, or that stop no pod. Some quote a program's output, which may be secret.
    "BackOff",
    "Failed",
    "Unhealthy",
    "ProbeWarning",
    "FailedPostStartHook",
    "FailedPreStopHook",
    "DNSConfigForming",
    "PolicyViolation",
    "PolicyApplied",
)
_ROUTINE_SUBJECT_KINDS = ("Node", "HorizontalPodAutoscaler")
_DEFAULT_SCHEDULER = "default-scheduler"
"""It writes its message into the pod's condition too."""
_KEPT_AT_ANY_TYPE = ("FailedCreate", "TriggeredScaleUp", "NotTriggerScaleUp", "Nominated", "ExternalProvisioning")

EVENT_FIELD_SELECTOR = ",".join(
    [
        f"source!={_DEFAULT_SCHEDULER}",
        *(f"involvedObject.kind!={kind}" for kind in _ROUTINE_SUBJECT_KINDS),
        *(f"reason!={reason}" for reason in _ROUTINE_REASONS),
    ]
)


def may_be_evidence(event: Event) -> bool:
    """Return whether a live cluster's snapshot would hold the event. Dumps are judged by the same events."""
    is_routine = (
        event.reporter == _DEFAULT_SCHEDULER
        or event.subject_kind in _ROUTINE_SUBJECT_KINDS
        or event.reason in _ROUTINE_REASONS
    )
    return not is_routine and (event.warning or event.reason in _KEPT_AT_ANY_TYPE)
