"""Suggests steps for a DaemonSet whose pods find their nodes full. Such a pod can go nowhere else, so others must."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.framework.evaluation import Evaluation
from ullage.framework.kubectl import CommandLine
from ullage.framework.pipeline import Pipeline
from ullage.framework.steps import ClusterStep, Remedy
from ullage.framework.templates import recreated
from ullage.model.node import Node
from ullage.model.placement import CORDON_TAINT
from ullage.model.pod import Pod
from ullage.model.resources import Amounts
from ullage.model.unread import why_unread
from ullage.model.wording import join_some, pluralize
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.sources.kinds import POD_DISRUPTION_BUDGET, PRIORITY_CLASS
from ullage.triage.explanation import explain
from ullage.triage.fixes.pod_steps import PREEMPTS, SetPriorityClass
from ullage.triage.fixes.target import TargetWorkload

_MAX_MOVED_PODS = 20
_NODE_CRITICAL = SetPriorityClass("system-node-critical", 2_000_001_000)
"""Every cluster has this class."""


class MovePods(ClusterStep, frozen=True):
    """Deletes some pods on full nodes, so that their controllers create them again elsewhere.

    The nodes are cordoned meanwhile. Otherwise the new pods could take the room before the DaemonSet's pods do.
    """

    pods: tuple[Pod, ...]
    to_cordon: tuple[Node, ...]
    """The nodes of those pods, apart from any that is cordoned already and must stay so."""
    waiting: tuple[Pod, ...]
    """The DaemonSet's pods that get the room."""
    cost = 2.0

    @property
    def summary(self) -> str:
        pods = "a pod" if len(self.pods) == 1 else pluralize(len(self.pods), "pod")
        return f"move {pods} off {join_some(pod.node for pod in self.pods)} ({join_some(pod.key for pod in self.pods)})"

    @property
    def restarts(self) -> int:
        return len(self.pods)

    @property
    def cautions(self) -> Iterator[str]:
        yield "A moved pod is deleted first, so its workload is one pod short until the new one is ready."
        if self.to_cordon:
            yield f"If a command fails, uncordon {join_some(node.name for node in self.to_cordon)} yourself."

    @property
    def commands(self) -> Sequence[CommandLine]:
        deletions = [(f"--namespace={pod.namespace}", "delete", f"pod/{pod.name}") for pod in self.pods]
        waiting = [f"pod/{pod.name}" for pod in self.waiting]
        namespace = f"--namespace={self.waiting[0].namespace}"
        wait = (namespace, "wait", "--for=condition=PodScheduled", "--timeout=2m", *waiting)
        nodes = [f"node/{node.name}" for node in self.to_cordon]
        if not nodes:
            return [*deletions, wait]
        return [("cordon", *nodes), *deletions, wait, ("uncordon", *nodes)]

    def apply(self, pipeline: Pipeline) -> None:
        _cordon(pipeline, self.to_cordon)
        for pod in self.pods:
            _move(pipeline, pod)
        pipeline.scheduler.state.put_nodes(self.to_cordon)


def daemonset_remedies(evaluation: Evaluation, target: TargetWorkload) -> Iterator[Remedy]:
    """Yield the remedies that free room on the nodes for which the DaemonSet's pods wait."""
    nodes = evaluation.snapshot.nodes
    waiting_by_node = {name: pod for pod in target.waiting for name in pinned_nodes(pod) or () if name in nodes}
    if not waiting_by_node:
        return
    if move := _MovePlanner(evaluation, waiting_by_node).plan():
        yield [move]
    for step in _higher_priorities(evaluation, target):
        yield [step]


def _higher_priorities(evaluation: Evaluation, target: TargetWorkload) -> list[SetPriorityClass]:
    """Return a step for the lowest class that outranks an ordinary pod on each full node, and one for the highest."""
    snapshot = evaluation.snapshot
    to_beat = target.example_pod.priority
    for pod in target.waiting:
        for name in pinned_nodes(pod) or ():
            priorities = [other.priority for other in snapshot.by_node.group(name).values()]
            to_beat = max(to_beat, min(priorities, default=to_beat))
    steps = [
        SetPriorityClass(candidate.name, candidate.value)
        for candidate in snapshot.index(PRIORITY_CLASS)
        if candidate.value > to_beat and candidate.preemption_policy == PREEMPTS
        if not candidate.name.startswith("system-")
    ]
    steps = sorted(steps, key=lambda step: step.priority)[:1]
    if _NODE_CRITICAL.priority > to_beat:
        steps.append(_NODE_CRITICAL)
    return steps


class _MovePlanner:
    """Chooses the pods to move, and tries each move on a copy of the cluster."""

    def __init__(self, evaluation: Evaluation, waiting_by_node: dict[str, Pod]) -> None:
        self._snapshot = evaluation.snapshot
        self._waiting_by_node = waiting_by_node
        self._pipeline = Pipeline(evaluation)
        self._disruptions: Counter[str] = Counter()

    def plan(self) -> MovePods | None:
        """Return the step, or None unless every node can be freed by moves that are safe and that succeed."""
        waiting = tuple(self._waiting_by_node.values())
        if len(waiting) > _MAX_MOVED_PODS or not all(pod.spec.tolerates(CORDON_TAINT) for pod in waiting):
            return None
        nodes = [self._snapshot.nodes[name] for name in self._waiting_by_node]
        to_cordon = tuple(node for node in nodes if not node.cordoned)
        _cordon(self._pipeline, to_cordon)
        moved: list[Pod] = []
        for name, waiting_pod in self._waiting_by_node.items():
            candidates = [pod for pod in self._snapshot.by_node.group(name).values() if _is_safe_to_move(pod)]
            while shortage := self._shortage(waiting_pod, name):
                pod = self._best_to_move(candidates, shortage)
                if pod is None or len(moved) == _MAX_MOVED_PODS or not _move(self._pipeline, pod):
                    return None
                self._disruptions.update(self._budgets_of(pod).keys())
                candidates.remove(pod)
                moved.append(pod)
        return MovePods(tuple(moved), to_cordon, waiting) if moved else None

    def _shortage(self, pod: Pod, node: str) -> Amounts:
        result = self._pipeline.scheduler.evaluate(pod, scored=False)
        position = result.node_table.positions[node]
        return {
            failure.resource: failure.wanted - int(failure.free[position])
            for failure in result.failures
            if isinstance(failure, InsufficientResource) and failure.nodes[position]
        }

    def _best_to_move(self, candidates: Sequence[Pod], shortage: Amounts) -> Pod | None:
        """Return the pod that frees the most of what is lacking; of equals, the least important and smallest."""

        def help_from(pod: Pod) -> float:
            return sum(min(1, pod.requests.get(resource, 0) / amount) for resource, amount in shortage.items())

        def preference(pod: Pod) -> tuple[float, int, list[int], str]:
            return -help_from(pod), pod.priority, [pod.requests.get(resource, 0) for resource in shortage], pod.key

        helpful = sorted(filter(help_from, candidates), key=preference)
        return next((pod for pod in helpful if self._budgets_allow(pod) and self._fits_elsewhere(pod)), None)

    def _budgets_of(self, pod: Pod) -> dict[str, int]:
        """Return how many disruptions each budget that selects the pod allows, by the budget's key."""
        budgets = self._snapshot.index(POD_DISRUPTION_BUDGET).by_name(pod.namespace)
        return {
            budget.key: budget.allowed
            for budget in budgets
            if budget.selector is not None and budget.selector.matches(pod.labels)
        }

    def _budgets_allow(self, pod: Pod) -> bool:
        if any(why_unread(self._snapshot, [POD_DISRUPTION_BUDGET], pod.namespace)):
            return False
        return all(self._disruptions[key] < allowed for key, allowed in self._budgets_of(pod).items())

    def _fits_elsewhere(self, pod: Pod) -> bool:
        explanation = explain(self._pipeline, self._pipeline.enqueue(recreated(pod)))
        return bool(explanation.nodes and explanation.nodes.result.fits and not explanation.not_evaluated)


def _is_safe_to_move(pod: Pod) -> bool:
    """Return whether a ReplicaSet would replace the pod, and the pod has no data to lose or to carry along."""
    is_replica = pod.controller is not None and pod.controller.full_kind == "ReplicaSet"
    asks_to_stay = (
        pod.annotations.get("karpenter.sh/do-not-disrupt", "false") != "false"
        or pod.annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
    )
    return is_replica and not (asks_to_stay or pod.deleted or pod.claims or pod.spec.has_local_data)


def _cordon(pipeline: Pipeline, nodes: Sequence[Node]) -> None:
    cordoned = [replace(node, cordoned=True, taints=(*node.taints, CORDON_TAINT)) for node in nodes]
    pipeline.scheduler.state.put_nodes(cordoned)


def _move(pipeline: Pipeline, pod: Pod) -> bool:
    """Replace the pod as its controller would, and return whether the new one starts on another node."""
    pipeline.delete(pod)
    return any(started.node != pod.node for started in pipeline.create(recreated(pod)).started)
