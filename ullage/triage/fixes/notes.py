"""The sentences that say why a workload has no fix, or lacks one that the user might expect."""

from collections.abc import Iterator, Sequence

from ullage.framework.node_verdict import NodeVerdict
from ullage.framework.status import Code
from ullage.framework.steps import FixStep
from ullage.model.resources import MEMORY
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_amount
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.lower_request import LowerRequest
from ullage.triage.fixes.requests import memory_in_use
from ullage.triage.fixes.target import TargetWorkload
from ullage.triage.obstacle import Obstacle


def missing_fix_notes(
    snapshot: Snapshot, target: TargetWorkload, explanation: Explanation, plans: Sequence[Sequence[FixStep]]
) -> Iterator[str]:
    """Yield the notes, given the plans that were found to work."""
    nodes = explanation.nodes if explanation.obstacle is Obstacle.NODES else None
    lowers_memory = any(step.identity == (LowerRequest, MEMORY) for plan in plans for step in plan)
    if nodes and target.running and not lowers_memory and _nearest_lacks_memory(nodes):
        if snapshot.metrics and all(pod.key in snapshot.metrics.pods for pod in target.running):
            usage = f"use up to {format_amount(MEMORY, memory_in_use(snapshot, target))}"
        else:
            usage = "are not measured"
        yield f"Its memory request can't safely be lowered enough: its running pods {usage}."

    status = explanation.stopped_by
    exceeds_limit = status and any(blocker.shortfalls for blocker in status.blockers)
    if status and status.code is not Code.UNSCHEDULABLE and not exceeds_limit and not plans:
        if status.code is Code.GATED and not status.blockers:
            yield "Only the controller that set a scheduling gate should remove it."
        else:
            yield "The message says what to change."
    elif nodes and nodes.result.pre_filter_message:
        yield "No change to the pod or the nodes helps until the cause above is fixed."
    elif not plans and nodes and target.kind == "DaemonSet":
        yield "It needs room on its own node. Move a pod off that node, or give it a priority class so it preempts."
    elif not plans:
        yield "Ullage found no safe change that frees all its pods."


def _nearest_lacks_memory(nodes: NodeVerdict) -> bool:
    failures = nodes.ranking.failures_on(nodes.ranking.order[0]) if nodes.ranking.order else ()
    return any(isinstance(failure, InsufficientResource) and failure.resource == MEMORY for failure in failures)
