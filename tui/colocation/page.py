"""Where a node's room goes, under Katalyst or Caelus."""

from collections.abc import Callable, Sequence
from functools import partial

from tui.nodes.queries import NODE_ROOMS
from tui.shell.cells import amount_cell
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.headroom.colocation import ColocationBreakdown, WaterfallBar, colocation_breakdown
from ullage.headroom.figures import ColocationFigure
from ullage.katalyst.kinds import AGENT_KINDS, ROOM_KINDS
from ullage.model.metrics import METRICS_INPUTS, GaugeSample
from ullage.model.resources import MEASURED_RESOURCES
from ullage.model.wording import short_resource_name
from widgets.columns import Cell, Column
from widgets.gauge import HOLLOW, SOLID
from widgets.text import Line, left_and_right


class ColocationLoader:
    """One node's, with the figures that are fetched only while it is looked at."""

    def __init__(self, node: str) -> None:
        self._node = node
        self.gauges: LatestResult[Sequence[GaugeSample]] = LatestResult("reading Caelus's metrics")

    def __call__(self, context: ViewContext) -> ColocationBreakdown | None:
        if not (room := next((room for room in context.get(NODE_ROOMS) if room.name == self._node), None)):
            return None
        gauges = self.gauges.get(
            context.snapshot.metrics, partial(context.source.caelus_gauges, self._node), context.request_refresh
        )
        return colocation_breakdown(context.snapshot, room, gauges or (), context.now)


def room_breakdown_panel(flow: ColocationLoader, *, fit_content: bool = False) -> ListPanel[WaterfallBar]:
    def listing(context: ViewContext, _: RowFilter) -> Listing[WaterfallBar]:
        if not (found := flow(context)):
            return Listing((), (), str, ("Nothing offers reclaimed room on this node.", "dim"))
        columns: list[Column[WaterfallBar]] = [Column("", lambda bar: [(bar.name, "" if bar.base else "strong")], 17)]
        for resource in MEASURED_RESOURCES:
            columns.append(Column("", partial(_bar, resource, found.bars[0]), 8, 36, graphic=True))
            columns.append(Column(short_resource_name(resource), partial(_size, resource), 6, right=True))
        columns.append(Column("", lambda bar: [(bar.meaning, "dim")], 24, 42, drop_priority=1))
        legend = [
            (f"{SOLID} remains  {HOLLOW} goes", "dim"),
            (f"  ? {flow.gauges.error}" * bool(flow.gauges.error), "warn"),
        ]
        return Listing(columns, found.bars, lambda bar: bar.name, legend=legend, detail=found.source)

    return ListPanel("Where the room goes", listing, "flow", fit_content=fit_content)


def _size(resource: str, bar: WaterfallBar) -> Line:
    return amount_cell(resource, bar.size.get(resource), steady=True)


def _bar(resource: str, whole: WaterfallBar, bar: WaterfallBar) -> Callable[[int], Line]:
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
    DEFAULT_CSS = "ColocationPage #flow { max-height: 70%; }"

    inputs = (*ROOM_KINDS, *AGENT_KINDS, *METRICS_INPUTS)

    def __init__(self, node: str) -> None:
        self._flow = ColocationLoader(node)
        figures = ListPanel("Warnings and figures", self._figures, "figures", header=False)
        super().__init__("room", room_breakdown_panel(self._flow, fit_content=True), figures)
        self.active = figures

    def _figures(self, context: ViewContext, row_filter: RowFilter) -> Listing[ColocationFigure | str]:
        found = self._flow(context)
        everything: list[ColocationFigure | str] = [*found.warnings, *found.figures] if found else []
        rows = [one for one in everything if row_filter(_name(one), {})]
        return Listing([Column("", _line, 40, 110)], rows, _name, ("None.", "dim"), detail=f"{len(rows):,}")


def _name(row: ColocationFigure | str) -> str:
    return row if isinstance(row, str) else f"{row.section} {row.name}"


def _line(row: ColocationFigure | str) -> Cell:
    if isinstance(row, str):
        return [(f"▲ {row}", "warn")]
    return partial(left_and_right, [(row.section.ljust(11), "dim"), (row.name, "")], [(f" {row}", "strong")])
