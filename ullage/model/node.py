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


class Node(Object, frozen=True):
    allocatable: Amounts
    cordoned: bool
    taints: tuple[Taint, ...]
    conditions: tuple[Condition, ...]
    addresses: tuple[str, ...]
    images: Mapping[str, int]
    """Image name to its size in bytes."""
    leaving: bool
    """It is marked for removal, or is being drained for a reboot."""

    @property
    def pool(self) -> str:
        """The group of like nodes that it was made in, or failing that its type of machine."""
        return next((self.labels[key] for key in _POOL_LABELS if key in self.labels), "")

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE, "")

    @property
    def not_ready(self) -> Condition | None:
        """The Ready condition, if it is false or unknown. A node written without one takes pods."""
        return next((c for c in self.conditions if c.type == "Ready" and c.status != "True"), None)

    @property
    def pressures(self) -> list[Condition]:
        return [c for c in self.conditions if c.type.endswith("Pressure") and c.status == "True"]


def node_from_template(node: Node, name: str) -> Node:
    """A new one from the same mould: healthy, and with no images yet."""
    taints = tuple(taint for taint in node.taints if not taint.is_transient)
    labels = {**node.labels, HOSTNAME: name}
    return replace(
        node, name=name, labels=labels, taints=taints, cordoned=False, conditions=(), images={}, leaving=False
    )
