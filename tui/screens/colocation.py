"""Where a node's room goes, under Katalyst or Caelus."""

from collections.abc import Callable, Sequence
from functools import partial

from tui.cells import figure
from tui.filtering import Keep
from tui.later import Later
from tui.panels import Listing, ListPanel
from tui.scene import Scene
from tui.view import View
from ullage.headroom.colocation import Bar, Colocation, colocation
from ullage.headroom.figures import Figure
from ullage.model.metrics import Gauge
from ullage.model.resources import MEASURED
from ullage.model.snapshot import AGENT_INPUTS, METRICS_INPUTS, ROOM_INPUTS
from ullage.model.wording import resource_name
from widgets.columns import Cell, Column
from widgets.gauge import HOLLOW, SOLID
from widgets.text import Line, apart


class Flow:
    """One node's, with the figures that are fetched only while it is looked at."""

    def __init__(self, node: str) -> None:
        self._node = node
        self.gauges: Later[Sequence[Gauge]] = Later()

    def __call__(self, scene: Scene) -> Colocation | None:
        if not (room := next((room for room in scene.rooms if room.name == self._node), None)):
            return None
        gauges = self.gauges.ask(scene.snapshot.metrics, partial(scene.source.caelus_gauges, self._node), scene.wake)
        return colocation(scene.snapshot, room, gauges or (), scene.now)


def flow_panel(flow: Flow, *, snug: bool = False) -> ListPanel[Bar]:
    def listing(scene: Scene, _: Keep) -> Listing[Bar]:
        if not (found := flow(scene)):
            return Listing((), (), str, ("Nothing offers reclaimed room on this node.", "dim"))
        columns: list[Column[Bar]] = [Column("", lambda bar: [(bar.name, "" if bar.base else "strong")], 17)]
        for resource in MEASURED:
            columns.append(Column("", partial(_bar, resource, found.bars[0]), 8, 36, picture=True))
            columns.append(Column(resource_name(resource), partial(_size, resource), 6, right=True))
        columns.append(Column("", lambda bar: [(bar.meaning, "dim")], 24, 42, optional=1))
        legend = [
            (f"{SOLID} remains  {HOLLOW} goes", "dim"),
            (f"  ? {flow.gauges.error}" * bool(flow.gauges.error), "warn"),
        ]
        return Listing(columns, found.bars, lambda bar: bar.name, legend=legend, detail=found.source)

    return ListPanel("Where the room goes", listing, "flow", snug=snug)


def _size(resource: str, bar: Bar) -> Line:
    return figure(resource, bar.size.get(resource), steady=True)


def _bar(resource: str, whole: Bar, bar: Bar) -> Callable[[int], Line]:
    def draw(width: int) -> Line:
        if not whole.size.get(resource) or resource not in bar.size:
            return []
        base = (bar.base or {}).get(resource, 0)
        low, high = (
            round(width * min(1, max(0, edge / whole.size[resource]))) for edge in (base, base + bar.size[resource])
        )
        cells = max(high - low, bar.size[resource] > 0)
        return [
            (" " * min(low, width - cells), ""),
            (HOLLOW * cells, "accent") if bar.base else (SOLID * cells, "reclaim"),
        ]

    return draw


class ColocationPage(View):
    inputs = (*ROOM_INPUTS, *AGENT_INPUTS, *METRICS_INPUTS)

    def __init__(self, node: str) -> None:
        self._flow = Flow(node)
        figures = ListPanel("Warnings and figures", self._figures, "figures", header=False)
        super().__init__("room", flow_panel(self._flow, snug=True), figures)
        self.active = figures

    def _figures(self, scene: Scene, keep: Keep) -> Listing[Figure | str]:
        found = self._flow(scene)
        everything: list[Figure | str] = [*found.warnings, *found.figures] if found else []
        rows = [one for one in everything if keep(_name(one), {})]
        return Listing([Column("", _line, 40, 110)], rows, _name, ("None.", "dim"), detail=f"{len(rows):,}")


def _name(row: Figure | str) -> str:
    return row if isinstance(row, str) else f"{row.section} {row.name}"


def _line(row: Figure | str) -> Cell:
    if isinstance(row, str):
        return [(f"▲ {row}", "warn")]
    return partial(apart, [(row.section.ljust(11), "dim"), (row.name, "")], [(f" {row}", "strong")])
