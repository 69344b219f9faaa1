"""The first screen: room, trouble and limits at a glance."""

from functools import partial

from tui.nodes.cells import (
    ROOM_LEGEND,
    ROOM_TERMS,
    availability_cell,
    has_resource,
    limit_cell,
    overcommit_note,
    reclaimable_cell,
    requested_share,
    resource_title,
    room_amount,
    room_cell,
    room_gauge,
)
from tui.nodes.node_page import NodePage
from tui.nodes.pane import NodesPane
from tui.nodes.queries import NODE_ROOMS, TOTAL_ROOM, group_rooms
from tui.overview.queries import FINDINGS
from tui.pending.pane import PendingPane
from tui.pending.queries import no_diagnosis_notice
from tui.pending.workload_page import PendingWorkloadPage
from tui.pods.pod_page import PodPage
from tui.quotas.pane import quota_listing
from tui.quotas.quota_page import QuotaPage
from tui.shell.cells import amount_width, name_column, percent_cell
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.header import cluster_counts
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from tui.throttles.pane import throttle_listing
from tui.throttles.throttle_page import ThrottlePage
from ullage.framework.finding import Finding, Severity
from ullage.headroom.availability import NodeAvailability
from ullage.headroom.groups import BY_AVAILABILITY, GroupRoom
from ullage.headroom.rooms import NodeRoom, Room, displayed_resources
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Labels, Object
from ullage.model.resources import CPU, MEASURED_RESOURCES, share
from ullage.model.throttle import Throttle
from ullage.model.wording import format_time_since
from ullage.registry import first_kinds
from ullage.sources.kinds import NODE, POD
from ullage.triage.pending_workload import PendingWorkload
from widgets.columns import Cell, Column
from widgets.gauge import sparkline
from widgets.text import Line, plain_text

_HEADER_COUNTS_FROM = 110
_SEVERITIES = {Severity.CRITICAL: ("✖", "bad"), Severity.WARNING: ("▲", "warn")}


class OverviewPane(View):
    DEFAULT_CSS = """
    OverviewPane { layout: grid; grid-size: 2; grid-rows: 6 1fr 5 4; }
    OverviewPane #room, OverviewPane #attention, OverviewPane #tightest { column-span: 2; }
    OverviewPane #standing { display: none; }
    .tall OverviewPane { grid-rows: 6 1fr 1fr 1fr; }
    .wide.tall OverviewPane { grid-rows: 6 8 3fr 2fr; }
    .wide.tall OverviewPane #room { column-span: 1; }
    .wide.tall OverviewPane #attention { column-span: 1; row-span: 2; }
    .wide.tall OverviewPane #standing { display: block; }
    """

    terms = ROOM_TERMS

    inputs = (*first_kinds(), *METRICS_INPUTS)

    def __init__(self) -> None:
        attention = ListPanel("Needs attention", _attention, "attention", header=False)
        super().__init__(
            "Overview",
            ListPanel(
                "Room", lambda context, _: _room(context, self.size.width < _HEADER_COUNTS_FROM), "room", header=False
            ),
            attention,
            ListPanel("Free room, by standing", _standings, "standing"),
            ListPanel("Tightest nodes", _tightest, "tightest", header=False),
            ListPanel("Throttles", partial(throttle_listing, brief=True), header=False),
            ListPanel("Quotas", partial(quota_listing, brief=True), header=False),
        )
        self.active = attention


def _worded(cell: Line, word: str) -> Line:
    """A headerless table says what each figure is."""
    return [*cell, (f" {word}", "dim")]


def _room(context: ViewContext, counted: bool) -> Listing[str]:
    total = context.get(TOTAL_ROOM)

    def column(part: str, word: str, optional: int = 0) -> Column[str]:
        def cell(resource: str) -> Line:
            return _worded(room_cell(total, part, resource), word)

        return Column(part, cell, 7 + len(word), drop_priority=optional, right=True)

    def reclaimable(resource: str) -> Line:
        return [*reclaimable_cell(total, resource), (" ↺", "reclaim")] if resource in MEASURED_RESOURCES else []

    resources = displayed_resources(total, notable=True) if context.get(NODE_ROOMS) else []
    columns: list[Column[str]] = [
        Column(
            "resource",
            lambda name: [(resource_title(name), "strong")],
            4,
            max([4, *map(len, map(resource_title, resources))]),
        ),
        Column("", partial(room_gauge, total), 10, 60, graphic=True),
        Column("requested", lambda resource: percent_cell(requested_share(total, resource)), 4, right=True),
        column("free", "free"),
        column("usable", "usable"),
        *([Column("reclaimable", reclaimable, 8, drop_priority=1, right=True)] if total.reclaimable else []),
    ]
    notice = context.empty_notice((NODE,), "No nodes")
    return Listing(
        columns,
        resources,
        str,
        notice,
        lambda resource: NodesPane(by_free=resource),
        legend=ROOM_LEGEND + overcommit_note(context.get(NODE_ROOMS)),
        detail=plain_text(cluster_counts(context)) * counted,
    )


def _standings(context: ViewContext, _: RowFilter) -> Listing[GroupRoom]:
    order = list(NodeAvailability)
    rows = sorted(
        group_rooms(context, context.get(NODE_ROOMS), BY_AVAILABILITY),
        key=lambda group: order.index(NodeAvailability(group.name)),
    )

    def free(resource: str, group: GroupRoom) -> Line:
        tone = "ok" if group.name == NodeAvailability.USABLE else "dim"
        return [(text, tone) for text, _ in room_cell(group, "free", resource)]

    columns: list[Column[GroupRoom]] = [
        Column("", lambda group: availability_cell(NodeAvailability(group.name)), 14),
        Column("nodes", lambda group: [(f"{group.nodes:,}", "")], 5, right=True, sort=lambda group: group.nodes),
    ]
    for place, resource in enumerate(displayed_resources(context.get(TOTAL_ROOM), notable=True)):
        title, sort = resource_title(resource).lower(), partial(room_amount, part="free", resource=resource)
        columns.append(Column(title, partial(free, resource), 9, drop_priority=place, right=True, sort=sort))
    notice = context.empty_notice((NODE,), "No nodes")
    return Listing(
        columns, rows, lambda group: group.name, notice, lambda g: NodesPane(within=(BY_AVAILABILITY, g.name))
    )


def _attention(context: ViewContext, row_filter: RowFilter) -> Listing[Finding]:
    rows = [f for f in context.get(FINDINGS) if row_filter(f"{f.subject} {f.summary}", _labels(f))]
    no_diagnosis = no_diagnosis_notice(context)
    columns: list[Column[Finding]] = [
        Column("severity", lambda finding: [_SEVERITIES[finding.severity]], 1, sort=lambda finding: finding.severity),
        name_column("subject", lambda finding: finding.subject, rows, least=18),
        Column("summary", lambda finding: [(finding.summary, "")], 40, 200),
        Column(
            "for",
            lambda finding: [(format_time_since(context.now, finding.since, at_least=finding.since_at_least), "dim")],
            4,
            right=True,
            sort=lambda finding: finding.since and context.now - finding.since,
        ),
    ]
    return Listing(
        columns,
        rows,
        lambda finding: finding.subject,
        no_diagnosis or context.empty_notice(first_kinds(), "Nothing needs attention"),
        _evidence,
        key=lambda finding: finding.subject + finding.summary.translate(_NO_DIGITS),
        detail=f"{len(rows):,}  {no_diagnosis[0] if no_diagnosis else ''}".strip() if rows else "",
    )


_NO_DIGITS = str.maketrans("", "", "0123456789.,")
"""A finding stays the same one while its figures move."""


def _evidence(finding: Finding) -> View | None:
    match finding.evidence:
        case [PendingWorkload() as wait]:
            return PendingWorkloadPage(wait.subject, wait.key)
        case [PendingWorkload(), *_]:
            return PendingPane(
                finding.subject, {wait.subject for wait in finding.evidence if isinstance(wait, PendingWorkload)}
            )
        case [Pod() as pod]:
            return PodPage(pod)
        case [Throttle() as throttle]:
            return ThrottlePage(throttle)
        case [Quota() as quota]:
            return QuotaPage(quota)
        case [Node() as node]:
            return NodePage(node.name)
    return NodesPane(among={node.name for node in finding.evidence if isinstance(node, Node)})


def _labels(finding: Finding) -> Labels:
    first = finding.evidence[0]
    subject = first.explanation.pod if isinstance(first, PendingWorkload) else first
    return subject.labels if isinstance(subject, Object) else {}


def _tightest(context: ViewContext, row_filter: RowFilter) -> Listing[NodeRoom]:
    known = [
        room
        for room in context.get(NODE_ROOMS)
        if room.fullness is not None and row_filter(room.name, room.node.labels)
    ]
    rows = sorted(known, key=lambda room: -(room.fullness or 0))
    metrics = context.snapshot.metrics

    def free(resource: str, room: Room) -> Line:
        return _worded(room_cell(room, "free", resource), "free") if has_resource(room, resource) else []

    def trend(room: NodeRoom) -> Cell:
        readings = [*(nodes for _, nodes in metrics.earlier), metrics.nodes] if metrics else []
        used = (nodes[room.name].used.get(CPU) if room.name in nodes else None for nodes in readings)
        shares = [None if cores is None else share(cores, room.allocatable.get(CPU, 0)) for cores in used]
        return lambda width: sparkline(width, shares, "area")

    columns: list[Column[NodeRoom]] = [
        Column("", lambda room: availability_cell(room.availability, worded=False), 1),
        name_column("node", lambda room: room.name, rows, least=16),
    ]
    for resource in MEASURED_RESOURCES:
        name, sort = resource_title(resource).lower(), partial(room_amount, part="free", resource=resource)
        columns += [
            Column("", partial(_label, name), 3, group=name, graphic=True),
            Column("", partial(room_gauge, resource=resource), 7, 34, drop_priority=1, group=name, graphic=True),
            Column(
                "free",
                partial(free, resource),
                amount_width(resource) + 5,
                group=name,
                right=True,
                sort=sort,
            ),
        ]
    if metrics:
        columns.append(Column("", trend, 12, drop_priority=2, graphic=True))
    columns.append(Column("limit", limit_cell, 4, 10, sort=lambda room: room.fullness))
    pods = context.snapshot.sync_status(POD)
    notice = context.empty_notice((NODE, POD), "No nodes")
    if context.get(NODE_ROOMS) and pods.namespace:
        notice = f"? Unknown without every pod: {pods.problem}", "warn"
    return Listing(columns, rows, lambda room: room.name, notice, lambda room: NodePage(room.name))


def _label(name: str, _: Room) -> Line:
    return [(name, "dim")]
