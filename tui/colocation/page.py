"""The page that shows how Katalyst or Caelus divides a node's CPU and memory.

Both systems lend the capacity that ordinary pods leave idle to low-priority pods. The page draws that calculation as a
waterfall chart, and lists the system's warnings and metrics under it.
"""

from collections.abc import Sequence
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

_WarningOrFigure = str | ColocationFigure
_SECTION_WIDTH = 11


class ColocationLoader:
    """Computes one node's breakdown. It fetches Caelus's detailed metrics in the background, only while it is used."""

    def __init__(self, node: str) -> None:
        self._node = node
        self.gauges: LatestResult[Sequence[GaugeSample]] = LatestResult("reading Caelus's metrics")

    def breakdown(self, context: ViewContext) -> ColocationBreakdown | None:
        """Return the breakdown, or None if the node is gone or neither system offers room on it."""
        room = next((room for room in context.get(NODE_ROOMS) if room.name == self._node), None)
        if not room:
            return None
        fetch_gauges = partial(context.source.caelus_gauges, self._node)
        gauges = self.gauges.get(context.snapshot.metrics, fetch_gauges, context.request_refresh)
        return colocation_breakdown(context.snapshot, room, gauges or (), context.now)


def room_breakdown_panel(loader: ColocationLoader, *, fit_content: bool = False) -> ListPanel[WaterfallBar]:
    """Return the panel with the waterfall chart, which the node's page shows too."""
    return ListPanel("Where the room goes", partial(_waterfall_listing, loader), "flow", fit_content=fit_content)


def _waterfall_listing(loader: ColocationLoader, context: ViewContext, _: RowFilter) -> Listing[WaterfallBar]:
    breakdown = loader.breakdown(context)
    if not breakdown:
        return Listing.empty(("Neither Katalyst nor Caelus offers room on this node.", "dim"))
    total = breakdown.bars[0]
    columns: list[Column[WaterfallBar]] = [Column("", lambda bar: [(bar.name, "" if bar.base else "strong")], width=17)]
    for resource in MEASURED_RESOURCES:
        columns.append(Column("", partial(_bar_cell, resource, total), width=8, max_width=36, graphic=True))
        columns.append(Column(short_resource_name(resource), partial(_size_cell, resource), width=6, right=True))
    columns.append(Column("", lambda bar: [(bar.meaning, "dim")], width=24, max_width=42, drop_priority=1))
    legend = [(f"{SOLID} remains  {HOLLOW} is taken", "dim")]
    if loader.gauges.error:
        legend.append((f"  ? {loader.gauges.error}", "warn"))
    return Listing(columns, breakdown.bars, lambda bar: bar.name, legend=legend, detail=breakdown.source)


def _size_cell(resource: str, bar: WaterfallBar) -> Line:
    return amount_cell(resource, bar.size.get(resource), steady=True)


def _bar_cell(resource: str, total: WaterfallBar, bar: WaterfallBar) -> Cell:
    """Return a bar on the scale of `total`: solid for what remains, and hollow for a part that is taken away."""
    full_size = total.size.get(resource)
    if not full_size or resource not in bar.size:
        return []
    size = bar.size[resource]
    base = bar.base.get(resource, 0) if bar.base else 0
    symbol, tone = (HOLLOW, "accent") if bar.base else (SOLID, "reclaim")

    def draw(width: int) -> Line:
        start, end = (round(width * min(1, max(0, edge / full_size))) for edge in (base, base + size))
        min_length = 1 if size > 0 else 0  # Even a tiny amount should be visible.
        length = max(end - start, min_length)
        return [(" " * min(start, width - length), ""), (symbol * length, tone)]

    return draw


class ColocationPage(View):
    """The waterfall chart of one node, above a list of the colocation system's warnings and metrics."""

    DEFAULT_CSS = "ColocationPage #flow { max-height: 70%; }"

    inputs = (*ROOM_KINDS, *AGENT_KINDS, *METRICS_INPUTS)

    def __init__(self, node: str) -> None:
        self._loader = ColocationLoader(node)
        figures_panel = ListPanel("Warnings and figures", self._figures_listing, "figures", header=False)
        super().__init__("room", room_breakdown_panel(self._loader, fit_content=True), figures_panel)
        self.active = figures_panel

    def _figures_listing(self, context: ViewContext, row_filter: RowFilter) -> Listing[_WarningOrFigure]:
        breakdown = self._loader.breakdown(context)
        all_rows: list[_WarningOrFigure] = [*breakdown.warnings, *breakdown.figures] if breakdown else []
        rows = [row for row in all_rows if row_filter(_row_name(row))]
        return Listing(
            [Column("", _row_cell, width=40, max_width=110)], rows, _row_name, ("None.", "dim"), detail=f"{len(rows):,}"
        )


def _row_name(row: _WarningOrFigure) -> str:
    return row if isinstance(row, str) else f"{row.section} {row.name}"


def _row_cell(row: _WarningOrFigure) -> Cell:
    if isinstance(row, str):
        return [(f"▲ {row}", "warn")]
    label = [(row.section.ljust(_SECTION_WIDTH), "dim"), (row.name, "")]
    return partial(left_and_right, label, [(f" {row}", "strong")])
