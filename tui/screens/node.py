"""A node's page: its resources, recent usage and pods."""

from functools import partial

from tui.cells import facts, notice, percentage
from tui.filtering import Keep
from tui.later import Later
from tui.panels import Listing, ListPanel, Panel, TextPanel, Update
from tui.scene import Scene
from tui.screens.colocation import ColocationPage, Flow, flow_panel
from tui.screens.pods import pod_listing
from tui.screens.room_cells import (
    reclaim_figure,
    requested_share,
    room_figure,
    room_gauge,
    standing_cell,
    title_of,
)
from tui.view import View
from ullage.headroom.rooms import NodeRoom, resources_of
from ullage.model.metrics import History
from ullage.model.pod import Pod
from ullage.model.resources import CPU, MEASURED
from ullage.model.snapshot import METRICS_INPUTS, ROOM_INPUTS, Input
from ullage.model.wording import age, amount
from widgets.canvas import Drawing
from widgets.chart import MARK, AreaChart
from widgets.columns import Column
from widgets.text import Line


class NodePage(View):
    inputs = (*ROOM_INPUTS, *METRICS_INPUTS)

    def __init__(self, name: str) -> None:
        self._charts = {resource: Panel(f"{title_of(resource)} used") for resource in MEASURED}
        pods = ListPanel("Pods", self._pods, "pods")
        resources = ListPanel("Room", self._resources, "resources")
        about, flow = TextPanel("Node", self._facts, "facts"), flow_panel(Flow(name))
        super().__init__(name, resources, about, *self._charts.values(), flow, pods)
        self.active = pods
        self._latest: NodeRoom | None = None
        self._history: Later[History | None] = Later()

    def prepare(self, scene: Scene) -> Update:
        show_panels, room, metrics = super().prepare(scene), self._room(scene), scene.snapshot.metrics
        history: History | str = scene.why_empty(METRICS_INPUTS, "No usage")[0]
        if metrics:
            found, later = (
                self._history.ask(metrics, partial(scene.source.history, self.heading), scene.wake),
                self._history,
            )
            history = found or (
                f"? Unknown: {later.error or 'not every pod may be read'}" if later.settled else "Loading…"
            )

        def update() -> None:
            show_panels()
            self._latest = room
            self.set_class(bool(room and room.reclaimable), "colocated")
            self._draw_charts(room, history)

        return update

    def subject(self) -> object:
        return self._latest

    def offers(self, action: str) -> bool:
        return self.has_class("colocated") if action == "colocation" else super().offers(action)

    def action_colocation(self) -> View:
        return ColocationPage(self.heading)

    def _draw_charts(self, room: NodeRoom | None, history: History | str) -> None:
        for resource, panel in self._charts.items():
            values = [] if isinstance(history, str) else history.series[resource]
            if isinstance(history, str) or room is None or all(value is None for value in values):
                panel.paint(notice(history if isinstance(history, str) else "Nothing measures this node."))
                continue
            requested, label = (room.requested or {}).get(resource), partial(amount, resource)
            ceiling = room.allocatable.get(resource, 0)
            panel.paint(AreaChart(values, ceiling, requested, label))
            whose = "its current pods" if history.source == Input.PROMETHEUS else "the whole node"
            panel.caption(f"last {age(history.span)}", [(f"by {whose}  {MARK} requested", "dim")])

    def _room(self, scene: Scene) -> NodeRoom | None:
        return next((room for room in scene.rooms if room.name == self.heading), None)

    def _resources(self, scene: Scene, _: Keep) -> Listing[str]:
        room = self._room(scene)
        if room is None:
            return Listing((), (), str, scene.why_empty((Input.NODES,), "This node is gone"))
        longest = max(len(title_of(resource)) for resource in resources_of(room))
        columns: list[Column[str]] = [
            Column("", lambda resource: [(title_of(resource), "strong" if resource == room.limit else "")], 4, longest),
            Column("", partial(room_gauge, room), 8, 30, optional=1, picture=True),
            Column("", lambda resource: percentage(requested_share(room, resource)), 4, right=True),
        ]
        for title, part in (("alloc", "allocatable"), ("req", "requested"), ("free", "free"), ("used", "used")):
            columns.append(Column(title, partial(room_figure, room, part), 6, right=True))
        for title, part in (("↺ offer", "offered"), ("↺ free", "free")) if room.reclaimable else ():
            columns.append(Column(title, partial(reclaim_figure, room, part=part), 7, right=True))
        return Listing(columns, resources_of(room), str, legend=_summary(room))

    def _facts(self, scene: Scene) -> Drawing:
        room = self._room(scene)
        if room is None:
            return facts([])
        node = room.node
        trouble = [*filter(None, [node.not_ready]), *node.pressures]
        return facts(
            [
                *((c.type, f"{c.status}: {c.message or c.reason}".rstrip(": "), "bad") for c in trouble),
                ("Taints", "  ".join(map(str, node.taints)) or "none", "warn" if node.taints else "dim"),
                ("Address", "  ".join(node.addresses), ""),
                ("Age", age(scene.now - node.created) if node.created else "", ""),
                *(("" if at else "Labels", f"{k}={v}", "") for at, (k, v) in enumerate(sorted(node.labels.items()))),
            ]
        )

    def _pods(self, scene: Scene, keep: Keep) -> Listing[Pod]:
        pods = [pod for pod in scene.snapshot.by_node.group(self.heading).values() if scene.shows(pod.namespace)]
        pods.sort(key=lambda pod: (-pod.requests.get(CPU, 0), pod.key))
        return pod_listing(scene, keep, pods, "No pods")


def _summary(room: NodeRoom) -> Line:
    """What a short screen has no Node panel for."""
    line = standing_cell(room.standing)
    if offer := room.reclaimable:
        line.append((f"  ↺ {offer.source}{', closed to new offline pods' if offer.closed else ''}", "reclaim"))
    return line + [(f"  {taint}", "dim") for taint in room.node.taints]
