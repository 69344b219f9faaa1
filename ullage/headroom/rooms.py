"""Each node's room, by the scheduler's arithmetic."""

import operator
from collections.abc import Mapping

from msgspec.structs import replace

from ullage import compat
from ullage.headroom.availability import NodeAvailability, node_availability
from ullage.headroom.reclaim import Reclaimable, reclaimable_room
from ullage.model.katalyst import CustomNodeResource
from ullage.model.metrics import CaelusSample, NodeUsage
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import (
    KATALYST_CPU,
    KATALYST_MEMORY,
    MEASURED_RESOURCES,
    PODS,
    RECLAIMED_RESOURCES,
    Amounts,
    in_reading_order,
    is_gpu,
    share,
    total,
)
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import POD


class Room(Record, frozen=True):
    """The figures that one node and a group of nodes both have."""

    name: str
    allocatable: Amounts
    requested: Amounts | None
    """None unless every pod is known."""
    free: Amounts | None
    usable: Amounts | None
    """The part of `free` that an ordinary pod could take."""
    used: Amounts
    """A resource that nothing measures is left out."""
    used_is_partial: bool
    reclaimable: Reclaimable | None
    limit: str | None
    """The resource with the largest share requested, which will run out first."""
    fullness: float | None
    """That share."""


class NodeRoom(Room, frozen=True):
    node: Node
    availability: NodeAvailability


def tightest_resource(allocatable: Amounts, requested: Amounts | None) -> tuple[str | None, float | None]:
    if requested is None:
        return None, None
    shares = {
        name: share(requested[name], allocatable.get(name, 0))
        for name in in_reading_order(requested.keys() - RECLAIMED_RESOURCES)
        if requested[name]
    }
    limit = max(shares, key=shares.__getitem__, default=None)
    return limit, shares[limit] if limit else 0.0


def displayed_resources(room: Room, *, notable: bool = False) -> list[str]:
    """Those worth a column. With `notable`, only CPU, memory, pod slots, GPUs and what some pod requests."""
    requested = {name for name, size in (room.requested or {}).items() if size}
    # No pod requests the volume counts that older nodes list, so they would always look free.
    offered = {name for name, size in room.allocatable.items() if size and not name.startswith("attachable-volumes-")}
    return in_reading_order(
        {*MEASURED_RESOURCES, PODS, *requested, *(filter(is_gpu, offered) if notable else offered)}
        - RECLAIMED_RESOURCES
    )


def node_room(
    node: Node,
    pods: Mapping[str, Pod] | None,
    usage: NodeUsage | None = None,
    katalyst: CustomNodeResource | None = None,
    caelus: CaelusSample | None = None,
) -> NodeRoom:
    requested = free = usable = None
    if pods is not None:
        requested = dict.fromkeys(node.allocatable, 0) | total(pod.requests for pod in pods.values())
        # Katalyst's pods are fitted against its own offer, which the node does not carry.
        free = {
            name: node.allocatable.get(name, 0) - amount
            for name, amount in requested.items()
            if name in node.allocatable or (amount and name not in (KATALYST_CPU, KATALYST_MEMORY))
        }
    slots = None if free is None else free.get(PODS, 0)
    if free is not None:
        usable = {
            name: max(0, amount) if node_availability(node, slots, name) is NodeAvailability.USABLE else 0
            for name, amount in free.items()
        }
    return NodeRoom(
        node.name,
        node.allocatable,
        requested,
        free,
        usable,
        usage.used if usage else {},
        bool(usage and usage.unmeasured_pods),
        reclaimable_room(node, requested, katalyst, caelus),
        *tightest_resource(node.allocatable, requested),
        node=node,
        availability=node_availability(node, slots),
    )


class NodeRoomCache:
    """Call it with each new snapshot: it works out again only the nodes whose inputs have changed."""

    def __init__(self) -> None:
        self._known: Mapping[str, tuple[tuple[object, ...], NodeUsage | None, NodeRoom]] = {}

    def __call__(self, snapshot: Snapshot) -> list[NodeRoom]:
        whole, metrics, offers = snapshot.sync_status(POD).is_cluster_wide, snapshot.metrics, snapshot.katalyst
        usage, caelus = (metrics.nodes, metrics.caelus) if metrics else ({}, {})
        known = {}
        for name, node in sorted(snapshot.nodes.items()):
            pods, used = snapshot.by_node.group(name) if whole else None, usage.get(name)
            inputs = (node, pods, offers.get(name), caelus.get(name))
            were, was_used, room = self._known.get(name, ((), None, None))
            if not (room and all(map(operator.is_, were, inputs))):
                room = node_room(node, pods, used, offers.get(name), caelus.get(name))
            elif used is not was_used:
                # A reading is new for every node, and adding up all their pods again would be felt.
                room = replace(
                    room, used=used.used if used else {}, used_is_partial=bool(used and used.unmeasured_pods)
                )
            known[name] = inputs, used, room
        self._known = known
        return [room for _, _, room in known.values()]


def node_rooms(snapshot: Snapshot) -> list[NodeRoom]:
    """Every node's room, by name."""
    return NodeRoomCache()(snapshot)


# Names from the first release.
compat.keep_old_attributes(NodeRoom, standing="availability")
