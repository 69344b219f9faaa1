"""The Throttles pane, and a throttle's page."""

from collections.abc import Iterator
from datetime import datetime

from tui.cells import NONE, UNKNOWN, facts, figure, name_column
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.fill_columns import LimitRow, fill_listing, limit_columns, limit_rows
from tui.screens.pods import PodPage, pod_listing
from tui.view import View
from ullage.model.feed import State
from ullage.model.limits import Fill
from ullage.model.metrics import RATE_WINDOW
from ullage.model.pod import Pod
from ullage.model.resources import CPU, Amounts
from ullage.model.snapshot import THROTTLE_INPUTS, Input
from ullage.model.throttle import Override, SelectorTerm, Throttle
from ullage.model.wording import age, amount, percent
from ullage.throttle.cfs import HEAVY, CpuThrottling, why_unmeasured
from ullage.throttle.status import NEVER_FITS, ThrottleState
from ullage.throttle.threshold import is_active, window
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line


class Throttles(View):
    inputs = (*THROTTLE_INPUTS, Input.PODS, Input.PROMETHEUS)

    def __init__(self) -> None:
        super().__init__(
            "Throttles", ListPanel("Throttles", throttle_listing, snug=True), ListPanel("CPU throttling", _cpu_listing)
        )


def throttle_listing(scene: Scene, keep: Keep, *, brief: bool = False) -> Listing[LimitRow[ThrottleState]]:
    def status(row: LimitRow[ThrottleState]) -> Line:
        return _status(row.state) if row.fullest else []

    def held(row: LimitRow[ThrottleState]) -> int | None:
        return None if row.state.holds is None else -len(row.state.holds)

    rows = [
        row
        for row in limit_rows(scene.throttles, lambda state: state.throttle.key, brief=brief)
        if keep(f"{row.name} {row.state.throttle.kind} {row.resource}", row.state.throttle.labels)
    ]
    longest = 9 + (0 if brief else max((len(row.state.caveat) + 2 for row in rows), default=0))
    return Listing(
        [*limit_columns("throttle", "threshold", rows, brief=brief), Column("status", status, 9, longest, sort=held)],
        rows,
        lambda row: row.name.lstrip("/"),
        scene.why_empty(THROTTLE_INPUTS, "No throttles", "kube-throttler is not installed."),
        lambda row: ThrottlePage(row.state.throttle),
        key=lambda row: row.name if brief else f"{row.name} {row.resource}",
        detail=f"{len({row.name for row in rows}):,}" if rows else "",
    )


def _status(state: ThrottleState) -> Line:
    if state.holds:
        word, tone = f"holds {len(state.holds):,}", "bad"
    elif state.throttle.status is None:
        return [("no status", "warn")]
    elif any(fill.full for fill in state.fills):
        word, tone = "reached", "warn"
    else:
        word, tone = ("open", "dim") if state.holds is not None else ("holds ?", "dim")
    return [(word, tone), (f", {state.caveat}" if state.caveat else "", "warn")]


def _cpu_listing(scene: Scene, keep: Keep) -> Listing[CpuThrottling]:
    def tone(row: CpuThrottling) -> str:
        return "bad" if row.starved else "warn" if row.ratio >= HEAVY else "accent"

    def bar(row: CpuThrottling) -> Cell:
        return lambda width: gauge(width, row.ratio, tone=tone(row))

    def verdict(row: CpuThrottling) -> Line:
        if row.ratio < HEAVY:
            return []
        return (
            [("starved", "bad")] if row.starved else UNKNOWN if None in (row.used, row.limit) else [("bursty", "warn")]
        )

    rows = [r for r in scene.cpu_throttling or () if keep(f"{r.pod.key} {r.container} {r.pod.node}", r.pod.labels)]
    columns: list[Column[CpuThrottling]] = [
        name_column("pod", lambda row: row.pod.key, rows, least=26),
        name_column("container", lambda row: row.container, rows, least=10),
        Column("", bar, 6, 40, optional=1, picture=True),
        Column("throttled", lambda row: [(percent(row.ratio), "")], 9, right=True, sort=lambda row: row.ratio),
        Column("used", lambda row: figure(CPU, row.used), 5, right=True, sort=lambda row: row.used),
        Column(
            "limit", lambda r: figure(CPU, r.limit, "dim") if r.limit else NONE, 5, right=True, sort=lambda r: r.limit
        ),
        Column("", verdict, 7),
        Column(
            "node", lambda row: [(row.pod.node, "dim")], 14, 40, optional=2, cut="middle", sort=lambda r: r.pod.node
        ),
    ]
    notice = scene.why_empty((Input.PODS, Input.PROMETHEUS), "No container was throttled")
    if scene.cpu_throttling is None and scene.snapshot.feed(Input.PROMETHEUS).state is not State.LOADING:
        notice = f"? Unknown. {why_unmeasured(scene.snapshot)}.", "dim"
    return Listing(
        columns,
        rows,
        lambda row: row.pod.key,
        notice,
        lambda row: PodPage(row.pod),
        key=lambda row: f"{row.pod.key}/{row.container}",
        detail=f"share of CFS periods, last {age(RATE_WINDOW)}",
    )


class ThrottlePage(View):
    inputs = (*THROTTLE_INPUTS, Input.PODS)

    def __init__(self, throttle: Throttle) -> None:
        limits, held = ListPanel("Limits", self._limits, snug=True), ListPanel("Held pods", self._held)
        super().__init__(throttle.key, limits, TextPanel(throttle.kind, self._facts, snug=True), held)
        self.active = held

    def _state(self, scene: Scene) -> ThrottleState | None:
        return next((state for state in scene.throttles if state.throttle.key == self.heading), None)

    def _limits(self, scene: Scene, keep: Keep) -> Listing[Fill]:
        state = self._state(scene)
        notice = ("Nothing is limited now.", "dim") if state else scene.why_empty(THROTTLE_INPUTS, "It is gone")
        return fill_listing(state.fills if state else (), keep, "threshold", notice)

    def _facts(self, scene: Scene) -> Drawing:
        state = self._state(scene)
        return facts(list(_describe(state, scene.now)) if state else [])

    def _held(self, scene: Scene, keep: Keep) -> Listing[Pod]:
        state = self._state(scene)
        pods = sorted((hold.pod for hold in state.holds or ()), key=lambda pod: pod.key) if state else []
        return pod_listing(scene, keep, pods, "The scheduler reports no pod held by it")


def _describe(state: ThrottleState, now: datetime) -> Iterator[tuple[str, str, str]]:
    throttle, status = state.throttle, state.throttle.status
    if never := sum(hold.verdict == NEVER_FITS for hold in state.holds or ()):
        yield "Never fits", f"{never} of the held pods each ask more than the whole threshold", "bad"
    if status is None:
        yield "Status", f"none: is a throttler named {throttle.throttler!r} running?", "warn"
    elif status.threshold is not None and status.threshold != state.threshold:
        yield "Enforced", f"{_amounts(status.threshold)}: the throttler has not caught up", "warn"
    for message in status.messages if status else ():
        yield "Message", message, "warn"
    yield "Selects", "  or  ".join(map(_term, throttle.terms)) or "nothing", "" if throttle.terms else "warn"
    if state.overridden:
        yield "Usually", _amounts(throttle.threshold), ""
    for override in throttle.overrides:
        yield "Override", f"{_amounts(override.threshold)}; {_when(override, now)}", "ok" * is_active(override, now)
    yield "Throttler", throttle.throttler, ""


def _term(term: SelectorTerm) -> str:
    within = f" in namespaces with {term.namespace_selector}" if str(term.namespace_selector or "") else ""
    return (str(term.pod_selector or "") or "every pod") + within


def _amounts(amounts: Amounts) -> str:
    return ", ".join(f"{name} {amount(name, size)}" for name, size in amounts.items()) or "unlimited"


def _when(override: Override, now: datetime) -> str:
    try:
        begin, end = window(override)
    except ValueError as error:
        return f"ignored: {error}"
    if is_active(override, now):
        return f"in force for {age(end - now)} more" if end else "in force, with no end"
    if begin and end and end < begin:
        return "never in force: it ends before it begins"
    if begin and now < begin:
        return f"begins in {age(begin - now)}, at {override.begin}"
    return f"ended at {override.end}"
