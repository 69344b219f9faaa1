"""Nodes that could be added to the cluster."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, cycle, islice
from typing import Protocol

from msgspec.structs import replace

from ullage.model.node import Node, node_from_template
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.registry import features

MAX_NEW_NODES = 5000
_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


class NodeTemplate(Record, frozen=True):
    """A description of a node that could be added, such as the next node of a pool."""

    node: Node
    """New nodes get its labels, taints and allocatable resources."""
    static_pods: tuple[Pod, ...] = ()
    """The pods that the kubelet of such a node starts by itself."""
    max_count: int = MAX_NEW_NODES
    """How many such nodes can be added."""


class NewNode(Record, frozen=True):
    """A node that was made from a template, with its static pods."""

    node: Node
    static_pods: tuple[Pod, ...]


class NodeProvider(Protocol):
    """A source of nodes that don't exist yet, such as an autoscaler."""

    def templates(self, snapshot: Snapshot, pod: Pod | None) -> Iterable[NodeTemplate]:
        """Return the nodes that it could add for this pod, or for any pod if none is given."""


class ExistingNodeProvider:
    """The built-in provider, which assumes that there can be more of any node that the cluster has."""

    def templates(self, snapshot: Snapshot, pod: Pod | None) -> Iterable[NodeTemplate]:
        return (template_like(snapshot, node) for _, node in sorted(snapshot.nodes.items()))


def feature_templates(snapshot: Snapshot, pod: Pod | None = None) -> list[NodeTemplate]:
    """Return the templates of the providers that features register."""
    providers = [provider for feature in features() for provider in feature.node_providers]
    return [template for provider in providers for template in provider.templates(snapshot, pod)]


def template_like(snapshot: Snapshot, node: Node) -> NodeTemplate:
    """Return the template of a copy of an existing node."""
    pods = snapshot.by_node.group(node.name).values()
    return NodeTemplate(node, tuple(pod for pod in pods if is_static(pod) and not pod.deleted))


def make_nodes(snapshot: Snapshot, templates: Sequence[NodeTemplate], number: int) -> list[NewNode]:
    """Return that many new nodes, taking the templates in turn. There are fewer if the templates' maximums run out."""
    supplies = [islice(_nodes_from(snapshot, template), template.max_count) for template in templates]
    number = min(number, sum(template.max_count for template in templates))
    in_turn = (next(supply, None) for supply in cycle(supplies))
    return list(islice(filter(None, in_turn), number))


def _nodes_from(snapshot: Snapshot, template: NodeTemplate) -> Iterator[NewNode]:
    original = template.node.name
    for number in count(1):
        name = f"{original}-new-{number}"
        # The name of a lost node that pods are still bound to would bring those pods with it.
        if name in snapshot.nodes or snapshot.by_node.group(name):
            continue
        static_pods = tuple(
            replace(pod, name=f"{pod.name.removesuffix(f'-{original}')}-{name}", node=name)
            for pod in template.static_pods
        )
        yield NewNode(node_from_template(template.node, name), static_pods)


def is_static(pod: Pod) -> bool:
    """Return whether the pod is the API's mirror of one that a kubelet runs from a file."""
    return _controller_kind(pod) == "Node" or _MIRROR_ANNOTATION in pod.annotations


def is_node_bound(pod: Pod) -> bool:
    """Return whether the pod exists only for its node: a DaemonSet's pod or a static pod."""
    return _controller_kind(pod) == "DaemonSet" or is_static(pod)


def _controller_kind(pod: Pod) -> str:
    controller = pod.controller
    return controller.full_kind if controller else ""
