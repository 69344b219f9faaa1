"""The first screen: room, trouble and limits at a glance."""

from functools import partial

from tui.cells import figure_width, name_column, percentage
from tui.chrome import sizes
from tui.filtering import Keep
from tui.panels import Listing, ListPanel
from tui.scene import Scene
from tui.screens.node import NodePage
from tui.screens.nodes import Nodes
from tui.screens.pending import Pending
from tui.screens.pods import PodPage
from tui.screens.quota import QuotaPage
from tui.screens.quotas import quota_listing
from tui.screens.room_cells import (
    LEGEND,
    has,
    limit_cell,
    overcommit_note,
    reclaim_figure,
    requested_share,
    room_figure,
    room_gauge,
    standing_cell,
    title_of,
    value,
)
from tui.screens.throttle import ThrottlePage
from tui.screens.throttles import throttle_listing
from tui.screens.wait import WaitPage
from tui.view import View
from ullage.headroom.groups import BY_STANDING, GroupRoom
from ullage.headroom.rooms import NodeRoom, Room, resources_of
from ullage.headroom.standing import Standing
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Labels
from ullage.model.resources import CPU, MEASURED, share
from ullage.model.snapshot import FIRST_INPUTS, METRICS_INPUTS, Input
from ullage.model.throttle import Throttle
from ullage.model.wording import lasted
from ullage.triage.findings import Finding, Severity
from ullage.triage.wait import Wait
from widgets.columns import Cell, Column
from widgets.gauge import sparkline
from widgets.text import Line, plain

_HEADER_COUNTS_FROM = 110
_SEVERITIES = {Severity.CRITICAL: ("✖", "bad"), Severity.WARNING: ("▲", "warn")}


class Overview(View):
    inputs = (*FIRST_INPUTS, *METRICS_INPUTS)

    def __init__(self) -> None:
        attention = ListPanel("Needs attention", _attention, "attention", header=False)
        super().__init__(
            "Overview",
            ListPanel(
                "Room", lambda scene, _: _room(scene, self.size.width < _HEADER_COUNTS_FROM), "room", header=False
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


def _room(scene: Scene, counted: bool) -> Listing[str]:
    total = scene.total

    def column(part: str, word: str, optional: int = 0) -> Column[str]:
        def cell(resource: str) -> Line:
            return _worded(room_figure(total, part, resource), word)

        return Column(part, cell, 7 + len(word), optional=optional, right=True)

    def reclaimable(resource: str) -> Line:
        return [*reclaim_figure(total, resource), (" ↺", "reclaim")] if resource in MEASURED else []

    resources = resources_of(total, notable=True) if scene.rooms else []
    columns: list[Column[str]] = [
        Column("resource", lambda name: [(title_of(name), "strong")], 4, max([4, *map(len, map(title_of, resources))])),
        Column("", partial(room_gauge, total), 10, 60, picture=True),
        Column("requested", lambda resource: percentage(requested_share(total, resource)), 4, right=True),
        column("free", "free"),
        column("usable", "usable"),
        *([Column("reclaimable", reclaimable, 8, optional=1, right=True)] if total.reclaimable else []),
    ]
    notice = scene.why_empty((Input.NODES,), "No nodes")
    return Listing(
        columns,
        resources,
        str,
        notice,
        lambda resource: Nodes(by_free=resource),
        legend=LEGEND + overcommit_note(scene.rooms),
        detail=plain(sizes(scene)) * counted,
    )


def _standings(scene: Scene, _: Keep) -> Listing[GroupRoom]:
    order = list(Standing)
    rows = sorted(scene.groups(scene.rooms, BY_STANDING), key=lambda group: order.index(Standing(group.name)))

    def free(resource: str, group: GroupRoom) -> Line:
        tone = "ok" if group.name == Standing.USABLE else "dim"
        return [(text, tone) for text, _ in room_figure(group, "free", resource)]

    columns: list[Column[GroupRoom]] = [
        Column("", lambda group: standing_cell(Standing(group.name)), 14),
        Column("nodes", lambda group: [(f"{group.nodes:,}", "")], 5, right=True, sort=lambda group: group.nodes),
    ]
    for place, resource in enumerate(resources_of(scene.total, notable=True)):
        title, sort = title_of(resource).lower(), partial(value, part="free", resource=resource)
        columns.append(Column(title, partial(free, resource), 9, optional=place, right=True, sort=sort))
    notice = scene.why_empty((Input.NODES,), "No nodes")
    return Listing(columns, rows, lambda group: group.name, notice, lambda g: Nodes(within=(BY_STANDING, g.name)))


def _attention(scene: Scene, keep: Keep) -> Listing[Finding]:
    rows = [f for f in scene.findings if keep(f"{f.subject} {f.summary}", _labels(f))]
    columns: list[Column[Finding]] = [
        Column("severity", lambda finding: [_SEVERITIES[finding.severity]], 1, sort=lambda finding: finding.severity),
        name_column("subject", lambda finding: finding.subject, rows, least=18),
        Column("summary", lambda finding: [(finding.summary, "")], 40, 200),
        Column(
            "for",
            lambda finding: [(lasted(scene.now, finding.since, at_least=finding.at_least), "dim")],
            4,
            right=True,
            sort=lambda finding: finding.since and scene.now - finding.since,
        ),
    ]
    return Listing(
        columns,
        rows,
        lambda finding: finding.subject,
        scene.why_undiagnosed or scene.why_empty(FIRST_INPUTS, "Nothing needs attention"),
        _evidence,
        key=lambda finding: finding.subject + finding.summary.translate(_NO_DIGITS),
        detail=f"{len(rows):,}  {scene.why_undiagnosed[0] if scene.why_undiagnosed else ''}".strip() if rows else "",
    )


_NO_DIGITS = str.maketrans("", "", "0123456789.,")
"""A finding stays the same one while its figures move."""


def _evidence(finding: Finding) -> View | None:
    match finding.evidence:
        case [Wait() as wait]:
            return WaitPage(wait.subject, wait.key)
        case [Wait(), *_]:
            return Pending(finding.subject, {wait.subject for wait in finding.evidence if isinstance(wait, Wait)})
        case [Pod() as pod]:
            return PodPage(pod)
        case [Throttle() as throttle]:
            return ThrottlePage(throttle)
        case [Quota() as quota]:
            return QuotaPage(quota)
        case [Node() as node]:
            return NodePage(node.name)
    return Nodes(among={node.name for node in finding.evidence if isinstance(node, Node)})


def _labels(finding: Finding) -> Labels:
    first = finding.evidence[0]
    subject = first.explanation.pod if isinstance(first, Wait) else first
    return subject.labels if subject else {}


def _tightest(scene: Scene, keep: Keep) -> Listing[NodeRoom]:
    known = [room for room in scene.rooms if room.fullness is not None and keep(room.name, room.node.labels)]
    rows = sorted(known, key=lambda room: -(room.fullness or 0))
    metrics = scene.snapshot.metrics

    def free(resource: str, room: Room) -> Line:
        return _worded(room_figure(room, "free", resource), "free") if has(room, resource) else []

    def trend(room: NodeRoom) -> Cell:
        readings = [*(nodes for _, nodes in metrics.earlier), metrics.nodes] if metrics else []
        used = (nodes[room.name].used.get(CPU) if room.name in nodes else None for nodes in readings)
        shares = [None if cores is None else share(cores, room.allocatable.get(CPU, 0)) for cores in used]
        return lambda width: sparkline(width, shares, "area")

    columns: list[Column[NodeRoom]] = [
        Column("", lambda room: standing_cell(room.standing, worded=False), 1),
        name_column("node", lambda room: room.name, rows, least=16),
    ]
    for resource in MEASURED:
        name, sort = title_of(resource).lower(), partial(value, part="free", resource=resource)
        columns += [
            Column("", partial(_label, name), 3, group=name, picture=True),
            Column("", partial(room_gauge, resource=resource), 7, 34, optional=1, group=name, picture=True),
            Column(
                "free",
                partial(free, resource),
                figure_width(resource) + 5,
                group=name,
                right=True,
                sort=sort,
            ),
        ]
    if metrics:
        columns.append(Column("", trend, 12, optional=2, picture=True))
    columns.append(Column("limit", limit_cell, 4, 10, sort=lambda room: room.fullness))
    pods = scene.snapshot.feed(Input.PODS)
    notice = scene.why_empty((Input.NODES, Input.PODS), "No nodes")
    if scene.rooms and pods.namespace:
        notice = f"? Unknown without every pod: {pods.problem}", "warn"
    return Listing(columns, rows, lambda room: room.name, notice, lambda room: NodePage(room.name))


def _label(name: str, _: Room) -> Line:
    return [(name, "dim")]
