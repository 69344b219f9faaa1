"""Reclaimable room: what services have requested but don't use, which Katalyst or Caelus offers to other pods."""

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

# The names under which each system offers CPU and memory.
_KATALYST_NAMES = {CPU: KATALYST_CPU, MEMORY: KATALYST_MEMORY}
_CAELUS_NAMES = {CPU: CAELUS_CPU, MEMORY: CAELUS_MEMORY}


class Reclaimable(Record, frozen=True):
    """What is offered to low-priority pods, and how much of the offer they have requested.

    The amounts use the ordinary names and units of CPU and memory. An amount that is not known is left out.
    """

    source: str
    """`katalyst` or `caelus`. A group of nodes may have both."""
    offered: Amounts
    requested: Amounts
    free: Amounts
    closed: bool = False
    """Whether Caelus has stopped accepting new offline work on the node."""


def reclaimable_room(
    node: Node, requested: Amounts | None, katalyst: CustomNodeResource | None, caelus: CaelusSample | None
) -> Reclaimable | None:
    """Return what Katalyst or Caelus offers on a node, or None if neither does.

    `requested` is the sum of the requests of the node's pods, or None if not all of its pods are known.
    """
    if katalyst and (offered := from_katalyst(katalyst.allocatable)):
        return _make_offer("katalyst", offered, _reclaimed_requests(requested, _KATALYST_NAMES))
    if caelus:
        return _make_offer("caelus", caelus.offered, caelus.requested, closed=caelus.closed)
    # Without Caelus's metrics, the node's allocatable resources still show what it last offered.
    if offered := _to_ordinary(node.allocatable, _CAELUS_NAMES):
        return _make_offer("caelus", offered, _reclaimed_requests(requested, _CAELUS_NAMES))
    return None


def from_katalyst(amounts: Amounts) -> Amounts:
    """Return Katalyst's reclaimed resources in a list, converted to ordinary CPU and memory."""
    return _to_ordinary(amounts, _KATALYST_NAMES)


def _make_offer(source: str, offered: Amounts, requested: Amounts, *, closed: bool = False) -> Reclaimable:
    free = {name: amount - requested[name] for name, amount in offered.items() if name in requested}
    return Reclaimable(source, offered, requested, free, closed)


def _reclaimed_requests(requested: Amounts | None, names: dict[str, str]) -> Amounts:
    if requested is None:
        return {}
    return {CPU: 0, MEMORY: 0, **_to_ordinary(requested, names)}


def _to_ordinary(amounts: Amounts, names: dict[str, str]) -> Amounts:
    # One whole unit of reclaimed CPU is one millicore.
    return {
        resource: amounts[name] // UNIT if resource == CPU else amounts[name]
        for resource, name in names.items()
        if name in amounts
    }
