"""Words what Karpenter or the cluster autoscaler last said about a pod that has no node."""

import re
from collections.abc import Iterable

from ullage.framework.current_events import CurrentEvents
from ullage.framework.evidence import Observation, event_evidence
from ullage.model.pod import Pod
from ullage.model.workload import Event

_NODE_IS_COMING = ("Nominated", "TriggeredScaleUp")
_CLUSTER_AUTOSCALER_REASONS = ("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp")
_POOL_AT_LIMIT = re.compile(r'exceed limits for nodepool:? (?:"|\(NodePool=)([\w.-]+)')
_PREAMBLE = re.compile(r"^(Failed to schedule pod, |pod didn't trigger scale-up[^:]*:\s*|pod triggered scale-up: )")


def is_from_autoscaler(event: Event) -> bool:
    is_karpenter = "karpenter" in event.reporter or event.reporter.startswith("eks-auto-mode")
    return event.reason in _CLUSTER_AUTOSCALER_REASONS or (
        is_karpenter and event.reason in ("Nominated", "FailedScheduling")
    )


def autoscaler_observation(events: CurrentEvents, replicas: Iterable[Pod]) -> Observation | None:
    """Return the autoscaler's verdict, from its last event about each replica. A refusal outweighs a promise."""
    latest_events = []
    for pod in replicas:
        about_pod = events.about(pod.namespace, "Pod", pod.name, pod)
        latest_events += [event for event in about_pod if is_from_autoscaler(event)][:1]
    event = min(latest_events, key=lambda event: event.reason in _NODE_IS_COMING, default=None)
    if event is None:
        return None
    autoscaler = "the cluster autoscaler" if event.reason in _CLUSTER_AUTOSCALER_REASONS else "Karpenter"
    detail = _PREAMBLE.sub("", event.message)
    if event.reason in _NODE_IS_COMING:
        cause = f"{autoscaler} has a node on the way: {detail}"
    elif pools := _POOL_AT_LIMIT.findall(event.message):
        cause = f"{autoscaler} adds no node: NodePool {', '.join(pools)} is at its limit; raise its spec.limits"
    else:
        cause = f"{autoscaler} adds no node: {detail or 'it gives no reason'}"
    return Observation(cause, (event_evidence(event),))
