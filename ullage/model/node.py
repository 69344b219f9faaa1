from collections.abc import Mapping

from ullage.model.placement import Taint
from ullage.model.record import Condition, Object
from ullage.model.resources import Amounts


class Node(Object, frozen=True):
    allocatable: Amounts
    cordoned: bool
    taints: tuple[Taint, ...]
    conditions: tuple[Condition, ...]
    addresses: tuple[str, ...]
    images: Mapping[str, int]
    """Image name to its size in bytes."""

    @property
    def not_ready(self) -> Condition | None:
        """The Ready condition, if it is false or unknown. A node written without one takes pods."""
        return next((c for c in self.conditions if c.type == "Ready" and c.status != "True"), None)

    @property
    def pressures(self) -> list[Condition]:
        return [c for c in self.conditions if c.type.endswith("Pressure") and c.status == "True"]


class KatalystOffer(Object, frozen=True):
    """A CustomNodeResource: the room that Katalyst offers to offline pods on the node of this name."""

    allocatable: Amounts
