"""A node's page: its resources, recent usage and pods."""

from functools import partial

from tui.colocation.page import ColocationLoader, ColocationPage, room_breakdown_panel
from tui.nodes.cells import (
    ROOM_TERMS,
    availability_cell,
    reclaimable_cell,
    requested_share,
    resource_title,
    room_cell,
    room_gauge,
)
from tui.nodes.queries import NODE_ROOMS
from tui.pods.pod_page import pod_listing
from tui.shell.cells import draw_labeled_texts, draw_notice, percent_cell
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import KeyAction
from tui.shell.panels import ApplyUpdate, Listing, ListPanel, Panel, TextPanel
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.headroom.rooms import NodeRoom, displayed_resources
from ullage.katalyst.kinds import ROOM_KINDS
from ullage.model.metrics import METRICS_INPUTS, PROMETHEUS, UsageHistory
from ullage.model.pod import Pod
from ullage.model.resources import CPU, MEASURED_RESOURCES
from ullage.model.wording import format_age, format_amount
from ullage.sources.kinds import NODE
from widgets.canvas import Drawing
from widgets.chart import MARK, AreaChart
from widgets.columns import Column
from widgets.text import Line


class NodePage(View):
    DEFAULT_CSS = """
    NodePage { layout: grid; grid-size: 2; grid-rows: 7 7 1fr; }
    NodePage #resources, NodePage #pods { column-span: 2; }
    NodePage #facts { display: none; }
    NodePage #flow { display: none; column-span: 2; }
    .tall NodePage { grid-rows: 10 2fr 3fr; }
    .tall NodePage.colocated { grid-rows: 8 2fr 14 3fr; }
    .tall NodePage.colocated #flow { display: block; }
    .wide.tall NodePage #resources { column-span: 1; }
    .wide.tall NodePage #facts { display: block; }
    """

    keys = (
        KeyAction(
            "colocation", ("o",), "room goes", "On a node's page: how Katalyst or Caelus uses its room", footer=2
        ),
    )
    terms = ROOM_TERMS

    inputs = (*ROOM_KINDS, *METRICS_INPUTS)

    def __init__(self, name: str) -> None:
        self._charts = {resource: Panel(f"{resource_title(resource)} used") for resource in MEASURED_RESOURCES}
        pods = ListPanel("Pods", self._pods, "pods")
        resources = ListPanel("Room", self._resources, "resources")
        about, flow = TextPanel("Node", self._facts, "facts"), room_breakdown_panel(ColocationLoader(name))
        super().__init__(name, resources, about, *self._charts.values(), flow, pods)
        self.active = pods
        self._latest: NodeRoom | None = None
        self._history: LatestResult[UsageHistory | None] = LatestResult("reading a node's usage history")

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        show_panels, room, metrics = super().prepare(context), self._room(context), context.snapshot.metrics
        history: UsageHistory | str = context.empty_notice(METRICS_INPUTS, "No usage")[0]
        if metrics:
            found, later = (
                self._history.get(metrics, partial(context.source.history, self.heading), context.request_refresh),
                self._history,
            )
            history = found or (
                f"? Unknown: {later.error or 'not every pod may be read'}" if later.has_finished else "Loading…"
            )

        def update() -> None:
            show_panels()
            self._latest = room
            self.set_class(bool(room and room.reclaimable), "colocated")
            self._draw_charts(room, history)

        return update

    def selected_object(self) -> object:
        return self._latest

    def is_available(self, action: str) -> bool:
        return self.has_class("colocated") if action == "colocation" else super().is_available(action)

    def action_colocation(self) -> View:
        return ColocationPage(self.heading)

    def _draw_charts(self, room: NodeRoom | None, history: UsageHistory | str) -> None:
        for resource, panel in self._charts.items():
            values = [] if isinstance(history, str) else history.series[resource]
            if isinstance(history, str) or room is None or all(value is None for value in values):
                panel.paint(draw_notice(history if isinstance(history, str) else "Nothing measures this node."))
                continue
            requested, label = (room.requested or {}).get(resource), partial(format_amount, resource)
            ceiling = room.allocatable.get(resource, 0)
            panel.paint(AreaChart(values, ceiling, requested, label))
            whose = "its current pods" if history.source == PROMETHEUS else "the whole node"
            panel.set_caption(f"last {format_age(history.span)}", [(f"by {whose}  {MARK} requested", "dim")])

    def _room(self, context: ViewContext) -> NodeRoom | None:
        return next((room for room in context.get(NODE_ROOMS) if room.name == self.heading), None)

    def _resources(self, context: ViewContext, _: RowFilter) -> Listing[str]:
        room = self._room(context)
        if room is None:
            return Listing((), (), str, context.empty_notice((NODE,), "This node is gone"))
        longest = max(len(resource_title(resource)) for resource in displayed_resources(room))
        columns: list[Column[str]] = [
            Column(
                "",
                lambda resource: [(resource_title(resource), "strong" if resource == room.limit else "")],
                4,
                longest,
            ),
            Column("", partial(room_gauge, room), 8, 30, drop_priority=1, graphic=True),
            Column("", lambda resource: percent_cell(requested_share(room, resource)), 4, right=True),
        ]
        for title, part in (("alloc", "allocatable"), ("req", "requested"), ("free", "free"), ("used", "used")):
            columns.append(Column(title, partial(room_cell, room, part), 6, right=True))
        for title, part in (("↺ offer", "offered"), ("↺ free", "free")) if room.reclaimable else ():
            columns.append(Column(title, partial(reclaimable_cell, room, part=part), 7, right=True))
        return Listing(columns, displayed_resources(room), str, legend=_summary(room))

    def _facts(self, context: ViewContext) -> Drawing:
        room = self._room(context)
        if room is None:
            return draw_labeled_texts([])
        node = room.node
        trouble = [*filter(None, [node.not_ready]), *node.pressures]
        return draw_labeled_texts(
            [
                *((c.type, f"{c.status}: {c.message or c.reason}".rstrip(": "), "bad") for c in trouble),
                ("Taints", "  ".join(map(str, node.taints)) or "none", "warn" if node.taints else "dim"),
                ("Address", "  ".join(node.addresses), ""),
                ("Age", format_age(context.now - node.created) if node.created else "", ""),
                *(("" if at else "Labels", f"{k}={v}", "") for at, (k, v) in enumerate(sorted(node.labels.items()))),
            ]
        )

    def _pods(self, context: ViewContext, row_filter: RowFilter) -> Listing[Pod]:
        pods = [pod for pod in context.snapshot.by_node.group(self.heading).values() if context.in_scope(pod.namespace)]
        pods.sort(key=lambda pod: (-pod.requests.get(CPU, 0), pod.key))
        return pod_listing(context, row_filter, pods, "No pods")


def _summary(room: NodeRoom) -> Line:
    """What a short screen has no Node panel for."""
    line = availability_cell(room.availability)
    if offer := room.reclaimable:
        line.append((f"  ↺ {offer.source}{', closed to new offline pods' if offer.closed else ''}", "reclaim"))
    return line + [(f"  {taint}", "dim") for taint in room.node.taints]
