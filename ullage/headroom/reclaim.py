"""Room that online pods have requested but don't use, which Katalyst or Caelus offers to offline ones."""

from ullage.model.katalyst import CustomNodeResource
from ullage.model.metrics import CaelusSample
from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.record import Record
from ullage.model.resources import (
    CAELUS_CPU,
    CAELUS_MEMORY,
    CPU,
    KATALYST_CPU,
    KATALYST_MEMORY,
    MEMORY,
    Amounts,
)

_KATALYST = {CPU: KATALYST_CPU, MEMORY: KATALYST_MEMORY}
_CAELUS = {CPU: CAELUS_CPU, MEMORY: CAELUS_MEMORY}


class Reclaimable(Record, frozen=True):
    """In ordinary CPU and memory. A figure that is unknown is left out."""

    source: str
    offered: Amounts
    requested: Amounts
    free: Amounts
    closed: bool = False


def _offer(source: str, offered: Amounts, requested: Amounts, *, closed: bool = False) -> Reclaimable:
    free = {name: amount - requested[name] for name, amount in offered.items() if name in requested}
    return Reclaimable(source, offered, requested, free, closed)


def reclaimable_room(
    node: Node, requested: Amounts | None, katalyst: CustomNodeResource | None, caelus: CaelusSample | None
) -> Reclaimable | None:
    """`requested` is the sum over the node's pods, if they are all known."""

    def asked(names: dict[str, str]) -> Amounts:
        return {} if requested is None else {CPU: 0, MEMORY: 0, **_ordinary(requested, names)}

    if katalyst and (offered := from_katalyst(katalyst.allocatable)):
        return _offer("katalyst", offered, asked(_KATALYST))
    if caelus:
        return _offer("caelus", caelus.offered, caelus.requested, closed=caelus.closed)
    # Without its metrics, what Caelus last wrote to the node still says what it offers.
    if offered := _ordinary(node.allocatable, _CAELUS):
        return _offer("caelus", offered, asked(_CAELUS))
    return None


def from_katalyst(amounts: Amounts) -> Amounts:
    return _ordinary(amounts, _KATALYST)


def _ordinary(amounts: Amounts, names: dict[str, str]) -> Amounts:
    return {
        resource: amounts[name] // UNIT if resource == CPU else amounts[name]
        for resource, name in names.items()
        if name in amounts
    }
