from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport, Json, amounts_as_json, in_base_units, not_evaluated, raise_if_failed
from tui.cli.runner import run_report
from ullage.errors import UllageError
from ullage.headroom.groups import UNLABELLED, AnyRoom, group_rooms, total_room
from ullage.headroom.rooms import NodeRoom, Room, displayed_resources, node_rooms
from ullage.katalyst.kinds import ROOM_KINDS
from ullage.model.incomplete import why_no_usage
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.resources import MEASURED_RESOURCES, Amounts, in_reading_order
from ullage.model.selector import parse_selector
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_amount, percent, pluralize, short_resource_name
from ullage.sources.kinds import NODE, POD
from ullage.sources.source import Source


def nodes(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    selector: Annotated[str, Parameter(alias="-l", help="Show only the nodes that match this label selector.")] = "",
    group_by: Annotated[
        str, Parameter(help="Add up the nodes by this label, or by `standing` (usable, cordoned and so on).")
    ] = "",
) -> int:
    """Show the allocatable, requested, free and used resources of each node."""
    return run_report(options, output, lambda source: nodes_report(source, selector, group_by))


def nodes_report(source: Source, selector: str, group_by: str) -> CommandReport:
    try:
        wanted = parse_selector(selector)
    except ValueError as error:
        raise UllageError(f"--selector: {error}") from None
    inputs = (*ROOM_KINDS, *METRICS_INPUTS)
    snapshot = source.load(inputs)
    raise_if_failed(snapshot, (NODE, POD))
    rooms = [room for room in node_rooms(snapshot) if wanted.matches(room.node.labels)]
    rows: Sequence[AnyRoom] = group_rooms(rooms, group_by) if group_by else rooms
    decided = snapshot.sync_status(NODE).is_cluster_wide and snapshot.sync_status(POD).is_cluster_wide
    whole, missing, metrics = total_room(rooms), not_evaluated(snapshot, inputs), snapshot.metrics
    document = {
        "nodes": [_json(room) for room in rooms],
        **({"groups": [_json(group) for group in rows]} if group_by else {}),
        "total": _json(whole) if rooms else None,
        "usage": metrics
        and {
            "source": metrics.source,
            "address": metrics.address,
            "at": metrics.taken.isoformat(),
            "unmatched": metrics.unmatched,
        },
        "not_evaluated": missing,
    }
    table = _table([*rows, whole] if rooms else [], whole, group_by)
    notes = missing + _notes(snapshot) if rooms else missing or ["no nodes"]
    if any(size < 0 for room in rooms for size in (room.free or {}).values()):
        notes.append("a total's free room is what each node has left: over-committed nodes count as zero")
    if group_by and [row.name for row in rows] == [UNLABELLED]:
        notes.append(f"no node has the label {group_by}")
    return CommandReport(document, table, _records(rows), notes, decided)


def _notes(snapshot: Snapshot) -> list[str]:
    notes = []
    if not snapshot.sync_status(POD).is_cluster_wide:
        notes.append("requested and free are unknown without every pod")
    if snapshot.metrics is None:
        notes.append(f"usage is unknown: {why_no_usage(snapshot)}")
    elif snapshot.metrics.unmatched:
        notes.append(f"left out {snapshot.metrics.unmatched:,} series that matched no pod or node")
    return notes


def _json(room: AnyRoom) -> Json:
    offer = room.reclaimable
    document = {
        "name": room.name,
        "allocatable": amounts_as_json(room.allocatable),
        "requested": amounts_as_json(room.requested),
        "free": amounts_as_json(room.free),
        "usable": amounts_as_json(room.usable),
        "used": amounts_as_json(room.used or None, MEASURED_RESOURCES),
        "used_is_partial": bool(room.used) and room.used_is_partial,
        "limit": room.limit,
        "reclaimable": offer
        and {
            "source": offer.source,
            "offered": amounts_as_json(offer.offered, MEASURED_RESOURCES),
            "requested": amounts_as_json(offer.requested, MEASURED_RESOURCES),
            "closed": offer.closed,
        },
    }
    if isinstance(room, NodeRoom):
        node = room.node
        return document | {"standing": room.availability, "labels": node.labels, "taints": list(map(str, node.taints))}
    return document | {"nodes": room.nodes}


def _standing(room: AnyRoom) -> str:
    return room.availability if isinstance(room, NodeRoom) else pluralize(room.nodes, "node")


def _table(rooms: Sequence[AnyRoom], whole: Room, group_by: str) -> list[list[str]]:
    def cell(amounts: Amounts | None, resource: str, absent: str = "-") -> str:
        return "?" if amounts is None else format_amount(resource, amounts[resource]) if resource in amounts else absent

    others = displayed_resources(whole, notable=True)[len(MEASURED_RESOURCES) :]
    header = ["GROUP" if group_by else "NODE", "NODES" if group_by else "STANDING"]
    for resource in MEASURED_RESOURCES:
        header += [f"{short_resource_name(resource).upper()}-ALLOC", "REQ", "FREE", "USED"]
    header += [f"{short_resource_name(resource).upper()}-FREE" for resource in others]
    table = [[*header, *(["RECLAIM-FREE"] if whole.reclaimable else []), "LIMIT"]]
    for room in rooms:
        row = [room.name, _standing(room)]
        for resource in MEASURED_RESOURCES:
            row += [cell(amounts, resource) for amounts in (room.allocatable, room.requested, room.free)]
            at_least = ">=" if room.used_is_partial and resource in room.used else ""
            row.append(at_least + cell(room.used, resource, "?"))
        row += [cell(room.free, resource) for resource in others]
        if whole.reclaimable:
            offer = room.reclaimable
            row.append("/".join(cell(offer.free, resource, "?") for resource in MEASURED_RESOURCES) if offer else "-")
        limit = f"{short_resource_name(room.limit)} {percent(room.fullness or 0)}" if room.limit else "-"
        table.append([*row, "?" if room.fullness is None else limit])
    return table


def _records(rooms: Sequence[AnyRoom]) -> list[Sequence[object]]:
    header = "name standing resource allocatable requested free used reclaim_source reclaim_offered reclaim_requested"
    records: list[Sequence[object]] = [header.split()]
    for room in rooms:
        for resource in in_reading_order({*room.allocatable, *(room.free or ())}):
            offer = room.reclaimable if resource in MEASURED_RESOURCES else None
            own = (room.allocatable, room.requested or {}, room.free or {}, room.used)
            reclaimed = (offer.offered, offer.requested) if offer else ({}, {})
            records.append(
                [room.name, _standing(room), resource]
                + [in_base_units(amounts.get(resource)) for amounts in own]
                + [offer and offer.source]
                + [in_base_units(amounts.get(resource)) for amounts in reclaimed]
            )
    return records
