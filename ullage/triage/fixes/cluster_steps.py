"""The steps of a fix that change the nodes, or that only wait. Quotas and throttles have their own steps."""

from collections.abc import Hashable, Sequence
from typing import Self

from msgspec.structs import replace

from ullage.framework.kubectl import CommandLine
from ullage.framework.nodes import NodeTemplate, make_nodes
from ullage.framework.pipeline import Pipeline
from ullage.framework.steps import ClusterStep
from ullage.model.node import Node
from ullage.model.placement import CORDON_TAINT
from ullage.model.pod import Pod
from ullage.model.wording import join_some, pluralize
from ullage.scheduling.plugins.node_affinity import pinned_nodes


class RetryCreate(ClusterStep, frozen=True):
    """Makes a controller try again now. It is the fix when a quota refused its pods earlier, but has room by now."""

    summary = "have its controller try again"
    cost = 0.0
    needs_retry = True


class WaitForTermination(ClusterStep, frozen=True):
    """Waits until some terminating pods have gone."""

    pods: tuple[Pod, ...]
    cost = 0.0

    @property
    def summary(self) -> str:
        nodes = join_some(pod.node for pod in self.pods)
        return f"wait for {pluralize(len(self.pods), 'terminating pod')} to go from {nodes}"

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, pods=self.pods[:number]) for number in range(1, len(self.pods))]

    def apply(self, pipeline: Pipeline) -> None:
        for pod in self.pods:
            pipeline.delete(pod)


class Uncordon(ClusterStep, frozen=True):
    """Uncordons nodes."""

    nodes: tuple[Node, ...]
    cost = 1.0
    cautions = ("Someone cordoned it, perhaps for a drain that is still going on.",)

    @property
    def summary(self) -> str:
        return f"uncordon {join_some(node.name for node in self.nodes)}"

    @property
    def commands(self) -> Sequence[CommandLine]:
        return [("uncordon", *(f"node/{node.name}" for node in self.nodes))]

    def merged_with(self, earlier: Self) -> Self:
        return replace(self, nodes=earlier.nodes + self.nodes)

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, nodes=self.nodes[:number]) for number in range(1, len(self.nodes))]

    def apply(self, pipeline: Pipeline) -> None:
        pipeline.scheduler.state.put_nodes(
            replace(node, cordoned=False, taints=tuple(taint for taint in node.taints if taint != CORDON_TAINT))
            for node in self.nodes
        )


class AddNodes(ClusterStep, frozen=True):
    """Adds nodes from a template. It has no command, since how nodes are added differs from cluster to cluster."""

    template: NodeTemplate
    number: int
    """An estimate at first. The search replaces it with the fewest nodes that help."""
    is_own_pool: bool = True
    """False if the workload has running pods, and none of them is in the template's pool."""

    @property
    def cost(self) -> float:
        return 5.0 if self.is_own_pool else 5.5

    @property
    def identity(self) -> Hashable:
        return AddNodes, self.template.node.pool, self.template.node.zone

    @property
    def summary(self) -> str:
        node = self.template.node
        text = f"add {pluralize(self.number, 'node')} like {node.name}"
        places = [f"pool {node.pool}"] if node.pool else []
        if node.zone:
            places.append(node.zone)
        return f"{text} ({', '.join(places)})" if places else text

    def merged_with(self, earlier: Self) -> Self:
        return earlier

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, number=number) for number in range(1, self.number)]

    def apply(self, pipeline: Pipeline) -> None:
        new_nodes = make_nodes(pipeline.evaluation.snapshot, [self.template], self.number)
        for pod in pipeline.add_nodes(new_nodes):
            if not any(started.node for started in pipeline.create(pod).started):
                # Whatever stops it may be mended later, so the fix must not count on its room.
                for node in pinned_nodes(pod) or ():
                    pipeline.scheduler.bind(pod, pipeline.scheduler.state.node_table.positions[node])
