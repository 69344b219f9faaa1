"""The columns of containers that their CPU limit slows down, for `ullage throttles --cpu` and for the console."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from tui.cli.report import in_base_units
from tui.data_column import DataColumn
from tui.shell.cells import NOT_APPLICABLE, UNKNOWN, amount_cell
from ullage.model.resources import CPU
from ullage.model.wording import format_age, format_amount, percent
from ullage.throttle.cfs import HEAVY_THROTTLING, CpuThrottling
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line

ContainerColumn = DataColumn[CpuThrottling]

POD = ContainerColumn("pod", lambda row: row.pod.key)
CONTAINER = ContainerColumn("container", lambda row: row.container)
NODE = ContainerColumn("node", lambda row: row.pod.node)
RATIO = ContainerColumn("ratio", lambda row: row.ratio, title="throttled", text=lambda row: percent(row.ratio))
USED = ContainerColumn(
    "used",
    lambda row: in_base_units(row.used),
    text=lambda row: "?" if row.used is None else format_amount(CPU, row.used),
    cell=lambda row: amount_cell(CPU, row.used),
)
LIMIT = ContainerColumn(
    "limit",
    lambda row: in_base_units(row.limit),
    text=lambda row: "-" if row.limit is None else format_amount(CPU, row.limit),
    cell=lambda row: amount_cell(CPU, row.limit, "dim") if row.limit else NOT_APPLICABLE,
)

CSV_AND_JSON = (POD, CONTAINER, NODE, RATIO, USED, LIMIT)


def table_columns(window: timedelta) -> tuple[ContainerColumn, ...]:
    """Return the columns of the command's table, for throttling that was measured over `window`."""
    return POD, CONTAINER, replace(RATIO, title=f"throttled({format_age(window)})"), USED, LIMIT


def pane_columns(rows: Sequence[CpuThrottling]) -> list[Column[CpuThrottling]]:
    return [
        POD.names_in_console(rows, least=26),
        CONTAINER.names_in_console(rows, least=10),
        Column("", _gauge_cell, width=6, max_width=40, drop_priority=1, graphic=True),
        RATIO.in_console(width=9, right=True),
        USED.in_console(width=5, right=True),
        LIMIT.in_console(width=5, right=True),
        Column("", _verdict_cell, width=7),
        NODE.in_console(width=14, max_width=40, tone="dim", drop_priority=2, cut="middle"),
    ]


def _gauge_cell(row: CpuThrottling) -> Cell:
    if row.starved:
        tone = "bad"
    elif row.ratio >= HEAVY_THROTTLING:
        tone = "warn"
    else:
        tone = "accent"
    return lambda width: gauge(width, row.ratio, tone=tone)


def _verdict_cell(row: CpuThrottling) -> Line:
    """Return whether a heavily throttled container needs more CPU, or only works in short bursts."""
    if row.ratio < HEAVY_THROTTLING:
        return []
    if row.starved:
        return [("starved", "bad")]
    if row.used is None or row.limit is None:
        return UNKNOWN
    return [("bursty", "warn")]
