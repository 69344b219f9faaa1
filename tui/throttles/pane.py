"""The Throttles pane."""

from tui.limits.columns import LIMIT_TERMS, LimitRow, limit_columns, limit_rows
from tui.pods.pod_page import PodPage
from tui.shell.cells import NOT_APPLICABLE, UNKNOWN, amount_cell, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import HelpTerm
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from tui.throttles.queries import CPU_THROTTLING, THROTTLE_AUDIT, THROTTLE_STATES
from tui.throttles.throttle_page import ThrottlePage
from ullage.model.limits import Recount
from ullage.model.metrics import PROMETHEUS, RATE_WINDOW
from ullage.model.resources import CPU
from ullage.model.sync_status import SyncState
from ullage.model.wording import format_age, percent
from ullage.sources.kinds import POD
from ullage.throttle.cfs import HEAVY_THROTTLING, CpuThrottling, why_unmeasured
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.status import ThrottleState
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line, plain_text, width_of


class ThrottlesPane(View):
    terms = (
        *LIMIT_TERMS,
        HelpTerm("▲", "The throttle has a warning, which its page shows"),
        HelpTerm("starved", "Throttled in a quarter of periods, at over half its limit"),
        HelpTerm("bursty", "Throttled as often as a starved container, but mostly idle"),
    )

    inputs = (*THROTTLE_KINDS, POD, PROMETHEUS)

    def __init__(self) -> None:
        cpu = ListPanel("CPU throttling", _cpu_listing, fit_content=True)
        super().__init__("Throttles", ListPanel("Throttles", throttle_listing), cpu)


def throttle_listing(
    context: ViewContext, row_filter: RowFilter, *, brief: bool = False
) -> Listing[LimitRow[ThrottleState]]:
    def status(row: LimitRow[ThrottleState]) -> Line:
        warned = not brief and context.get(THROTTLE_AUDIT).warnings(row.state.throttle)
        return [("▲ " if warned else "", "warn"), *_status(row.state, "" if brief else row.state.caution)]

    def recount(state: ThrottleState) -> Recount:
        return context.get(THROTTLE_AUDIT).recount_of_limits(state.throttle)

    def held(row: LimitRow[ThrottleState]) -> int | None:
        return None if row.state.holds is None else -len(row.state.holds)

    rows = [
        row
        for row in limit_rows(
            context.get(THROTTLE_STATES), lambda state: state.throttle.key, None if brief else recount
        )
        if row_filter(
            f"{row.name} {row.state.throttle.kind} {row.resource} {plain_text(status(row))}", row.state.throttle.labels
        )
    ]
    longest = max([9, *(width_of(status(row)) for row in rows if row.is_fullest and not brief)])
    column = Column("status", lambda row: status(row) if row.is_fullest else [], 9, longest, sort=held)
    absent = all(context.snapshot.sync_status(kind).state is SyncState.ABSENT for kind in THROTTLE_KINDS)
    return Listing(
        [*limit_columns("throttle", "threshold", rows, brief=brief), column],
        rows,
        lambda row: row.name.lstrip("/"),
        ("None.", "dim") if brief and absent else context.empty_notice(THROTTLE_KINDS, "No throttles"),
        lambda row: ThrottlePage(row.state.throttle),
        key=lambda row: row.name if brief else f"{row.name} {row.resource}",
        detail=f"{len({row.name for row in rows}):,}" if rows else "",
    )


def _status(state: ThrottleState, note: str) -> Line:
    if state.holds:
        word, tone = f"holds {len(state.holds):,}", "bad"
    elif state.throttle.status is None:
        word, tone, note = "no status", "warn", note.replace(state.caution, "")
    elif any(fill.is_zero_limit for fill in state.usages):
        word, tone = "shut", "warn"
    elif any(fill.full for fill in state.usages):
        word, tone = "reached", "warn"
    else:
        word, tone = ("open", "dim") if state.holds is not None else ("holds ?", "dim")
    return [(word, tone), (f", {note}" if note else "", "warn")]


def _cpu_listing(context: ViewContext, row_filter: RowFilter) -> Listing[CpuThrottling]:
    def tone(row: CpuThrottling) -> str:
        return "bad" if row.starved else "warn" if row.ratio >= HEAVY_THROTTLING else "accent"

    def bar(row: CpuThrottling) -> Cell:
        return lambda width: gauge(width, row.ratio, tone=tone(row))

    def verdict(row: CpuThrottling) -> Line:
        if row.ratio < HEAVY_THROTTLING:
            return []
        return (
            [("starved", "bad")] if row.starved else UNKNOWN if None in (row.used, row.limit) else [("bursty", "warn")]
        )

    rows = [
        r
        for r in context.get(CPU_THROTTLING) or ()
        if row_filter(f"{r.pod.key} {r.container} {r.pod.node}", r.pod.labels)
    ]
    columns: list[Column[CpuThrottling]] = [
        name_column("pod", lambda row: row.pod.key, rows, least=26),
        name_column("container", lambda row: row.container, rows, least=10),
        Column("", bar, 6, 40, drop_priority=1, graphic=True),
        Column("throttled", lambda row: [(percent(row.ratio), "")], 9, right=True, sort=lambda row: row.ratio),
        Column("used", lambda row: amount_cell(CPU, row.used), 5, right=True, sort=lambda row: row.used),
        Column(
            "limit",
            lambda r: amount_cell(CPU, r.limit, "dim") if r.limit else NOT_APPLICABLE,
            5,
            right=True,
            sort=lambda r: r.limit,
        ),
        Column("", verdict, 7),
        Column(
            "node",
            lambda row: [(row.pod.node, "dim")],
            14,
            40,
            drop_priority=2,
            cut="middle",
            sort=lambda r: r.pod.node,
        ),
    ]
    notice = context.empty_notice((POD, PROMETHEUS), "No container was throttled")
    if context.get(CPU_THROTTLING) is None and context.snapshot.sync_status(PROMETHEUS).state is not SyncState.LOADING:
        notice = f"? Unknown. {why_unmeasured(context.snapshot)}.", "dim"
    return Listing(
        columns,
        rows,
        lambda row: row.pod.key,
        notice,
        lambda row: PodPage(row.pod),
        key=lambda row: f"{row.pod.key}/{row.container}",
        detail=f"share of CFS periods, last {format_age(RATE_WINDOW)}",
    )
