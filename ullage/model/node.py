"""The record of a node."""

from collections.abc import Mapping

from msgspec.structs import replace

from ullage.model.placement import HOSTNAME, ZONE, Taint
from ullage.model.record import Condition, Object
from ullage.model.resources import Amounts

_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "pool",
    "node-pool",
    "node.kubernetes.io/instance-type",
)
"""The labels that may name a node's pool. The first one that a node has is used."""


class Node(Object, frozen=True):
    """A node, with the fields that decide which pods can run on it."""

    allocatable: Amounts
    cordoned: bool
    taints: tuple[Taint, ...]
    conditions: tuple[Condition, ...]
    addresses: tuple[str, ...]
    images: Mapping[str, int]
    """The size in bytes of each image that the node has pulled, by image name."""
    leaving: bool
    """Whether the node is marked for removal, or is being drained for a reboot."""

    @property
    def pool(self) -> str:
        """The name of the node's pool, or else its instance type, or else the empty string."""
        return next((self.labels[key] for key in _POOL_LABELS if key in self.labels), "")

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE, "")

    @property
    def not_ready(self) -> Condition | None:
        """The Ready condition if it is false or unknown, else None. A node with no Ready condition counts as ready."""
        for condition in self.conditions:
            if condition.type == "Ready" and condition.status != "True":
                return condition
        return None

    @property
    def pressures(self) -> list[Condition]:
        """The pressure conditions that are true, such as MemoryPressure."""
        return [
            condition
            for condition in self.conditions
            if condition.type.endswith("Pressure") and condition.status == "True"
        ]


def node_from_template(node: Node, name: str) -> Node:
    """Return a new node with the same size, labels and permanent taints as `node`. It is healthy and has no images."""
    taints = tuple(taint for taint in node.taints if not taint.is_transient)
    labels = {**node.labels, HOSTNAME: name}
    return replace(
        node, name=name, labels=labels, taints=taints, cordoned=False, conditions=(), images={}, leaving=False
    )
