"""The page of one node: its resources, its conditions and labels, its recent usage, and its pods."""

from functools import partial

from tui.colocation.page import ColocationLoader, ColocationPage, room_breakdown_panel
from tui.nodes.cells import availability_cell, figure_cell, reclaimable_cell, resource_title, room_gauge
from tui.nodes.figures import NODE_FIGURES, requested_share
from tui.nodes.legend import ROOM_TERMS
from tui.nodes.queries import NODE_ROOMS
from tui.pods.listing import pod_listing
from tui.shell.cells import LabeledText, draw_labeled_texts, draw_notice, percent_cell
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
    """The page of one node. Its heading is the node's name."""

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
            "colocation", ("o",), "breakdown", "On a node's page: how Katalyst or Caelus divides its room", footer=2
        ),
    )
    terms = ROOM_TERMS

    inputs = (*ROOM_KINDS, *METRICS_INPUTS)

    def __init__(self, name: str) -> None:
        self._charts = {resource: Panel(f"{resource_title(resource)} used") for resource in MEASURED_RESOURCES}
        pods = ListPanel("Pods", self._pods, "pods")
        super().__init__(
            name,
            ListPanel("Room", self._resources, "resources"),
            TextPanel("Node", self._facts, "facts"),
            *self._charts.values(),
            room_breakdown_panel(ColocationLoader(name)),
            pods,
        )
        self.active = pods
        self._shown_room: NodeRoom | None = None
        self._history: LatestResult[UsageHistory | None] = LatestResult("reading a node's usage history")

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        show_panels = super().prepare(context)
        room = self._room(context)
        history = self._history_or_notice(context)

        def update() -> None:
            show_panels()
            self._shown_room = room
            self.set_class(bool(room and room.reclaimable), "colocated")
            for resource, panel in self._charts.items():
                _paint_chart(panel, resource, room, history)

        return update

    def selected_object(self) -> object:
        return self._shown_room

    def is_available(self, action: str) -> bool:
        return self.has_class("colocated") if action == "colocation" else super().is_available(action)

    def action_colocation(self) -> View:
        return ColocationPage(self.heading)

    def _room(self, context: ViewContext) -> NodeRoom | None:
        """Return the node's room, or None if the node has been deleted."""
        return next((room for room in context.get(NODE_ROOMS) if room.name == self.heading), None)

    def _history_or_notice(self, context: ViewContext) -> UsageHistory | str:
        """Return the node's recent usage, or the text that says why there is none."""
        metrics = context.snapshot.metrics
        if metrics is None:
            notice, _ = context.empty_notice(METRICS_INPUTS, "No usage")
            return notice
        history = self._history.get(metrics, partial(context.source.history, self.heading), context.request_refresh)
        if history:
            return history
        if not self._history.has_finished:
            return "Loading…"
        return f"? Unknown: {self._history.error or 'you may not list the pods of every namespace'}"

    def _resources(self, context: ViewContext, _: RowFilter) -> Listing[str]:
        room = self._room(context)
        if room is None:
            return Listing.empty(context.empty_notice((NODE,), "This node is gone"))

        def title_cell(resource: str) -> Line:
            return [(resource_title(resource), "strong" if resource == room.limit else "")]

        resources = displayed_resources(room)
        columns: list[Column[str]] = [
            Column("", title_cell, width=4, max_width=max(len(resource_title(resource)) for resource in resources)),
            Column("", partial(room_gauge, room), width=8, max_width=30, drop_priority=1, graphic=True),
            Column("", lambda resource: percent_cell(requested_share(room, resource)), width=4, right=True),
            *(Column(figure.title, partial(figure_cell, room, figure), width=6, right=True) for figure in NODE_FIGURES),
        ]
        if room.reclaimable:
            columns.append(Column("↺ offer", partial(reclaimable_cell, room, whole_offer=True), width=7, right=True))
            columns.append(Column("↺ free", partial(reclaimable_cell, room), width=7, right=True))
        return Listing(columns, resources, str, legend=_status_line(room))

    def _facts(self, context: ViewContext) -> Drawing:
        room = self._room(context)
        if room is None:
            return draw_labeled_texts([])
        node = room.node
        facts: list[LabeledText] = []
        for condition in filter(None, [node.not_ready, *node.pressures]):
            text = f"{condition.status}: {condition.message or condition.reason}"
            facts.append((condition.type, text.rstrip(": "), "bad"))
        facts.append(("Taints", "  ".join(map(str, node.taints)) or "none", "warn" if node.taints else "dim"))
        facts.append(("Address", "  ".join(node.addresses), ""))
        if node.created:
            facts.append(("Age", format_age(context.now - node.created), ""))
        for index, (label, value) in enumerate(sorted(node.labels.items())):
            facts.append(("Labels" if index == 0 else "", f"{label}={value}", ""))
        return draw_labeled_texts(facts)

    def _pods(self, context: ViewContext, row_filter: RowFilter) -> Listing[Pod]:
        pods = [pod for pod in context.snapshot.by_node.group(self.heading).values() if context.in_scope(pod.namespace)]
        pods.sort(key=lambda pod: (-pod.requests.get(CPU, 0), pod.key))
        return pod_listing(context, row_filter, pods, "No pods")


def _paint_chart(panel: Panel, resource: str, room: NodeRoom | None, history: UsageHistory | str) -> None:
    """Paint the recent usage of a resource, with a line at what is requested. `history` may be a notice instead."""
    if isinstance(history, str):
        panel.paint(draw_notice(history))
        return
    values = history.series[resource]
    if room is None or all(value is None for value in values):
        panel.paint(draw_notice("There are no metrics for this node."))
        return
    allocatable = room.allocatable.get(resource, 0)
    requested = (room.requested or {}).get(resource)
    panel.paint(AreaChart(values, allocatable, requested, partial(format_amount, resource)))
    used_by = "its current pods" if history.source == PROMETHEUS else "the whole node"
    panel.set_caption(f"last {format_age(history.span)}", [(f"by {used_by}  {MARK} requested", "dim")])


def _status_line(room: NodeRoom) -> Line:
    """Return the node's availability and taints in one line, since a small terminal hides the Node panel."""
    line = availability_cell(room.availability)
    for resource, unhealthy in room.node.unhealthy_devices.items():
        line.append((f"  {format_amount(resource, unhealthy)} {resource} unhealthy", "bad"))
    if offer := room.reclaimable:
        closed = ", closed to new offline pods" if offer.closed else ""
        line.append((f"  ↺ {offer.source}{closed}", "reclaim"))
    return line + [(f"  {taint}", "dim") for taint in room.node.taints]
