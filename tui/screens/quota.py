"""A quota's page: its limits and their trend, whom it stops, and who is charged what."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from tui.cells import NONE, Fact, facts, figure, name_column, since
from tui.filtering import Keep
from tui.later import Later
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.fill_columns import fill_listing
from tui.screens.pods import PodPage
from tui.screens.wait import WaitPage, page_of_waiting
from tui.view import View
from ullage.model.limits import Fill, Recount
from ullage.model.metrics import History
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, share, total
from ullage.model.snapshot import QUOTA_INPUTS, Input
from ullage.model.wording import age, count, limit_name, shortfall
from ullage.quota.admission import Door
from ullage.quota.checks import Refusal
from ullage.quota.ledger import Entry
from ullage.quota.status import QuotaState
from ullage.quota.traps import traps
from ullage.quota.trend import time_until_full
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import sparkline
from widgets.text import Line


class _Stopped(NamedTuple):
    key: str
    state: tuple[str, str]
    why: str
    since: datetime | None
    page: Callable[[], View]


class _Charge(NamedTuple):
    """What a namespace, a workload or a pod pays."""

    key: str
    entries: Sequence[Entry]
    amounts: Amounts


class QuotaPage(View):
    inputs = (*QUOTA_INPUTS, Input.PODS)

    def __init__(self, quota: Quota) -> None:
        charges = ListPanel("Charged", partial(_charges, quota, ""))
        super().__init__(
            quota.key,
            ListPanel("Limits", self._limits, snug=True),
            TextPanel(quota.kind, self._facts, snug=True),
            ListPanel("Stopped", self._stopped, header=False, snug=True, collapses=True),
            charges,
        )
        self._quota = quota
        self._history: Later[History | None] = Later()
        self.active = self.lists[1]

    def subject(self) -> object:
        return self._quota

    def _limits(self, scene: Scene, _: Keep) -> Listing[Fill]:
        state = _state(scene, self._quota)
        if state is None:
            return fill_listing((), Recount(None), "hard", scene.why_empty(QUOTA_INPUTS, "It is gone"))
        listing = fill_listing(state.fills, scene.recount(state.quota), "hard", ("Nothing is limited.", "dim"))
        history = self._history.ask(
            scene.snapshot.metrics, partial(scene.source.quota_history, state.quota), scene.wake
        )
        if history is None:
            return replace(listing, detail=f"no trend: {self._history.error}") if self._history.error else listing
        columns = [replace(column, optional=3) if column.picture else column for column in listing.columns]
        return replace(listing, columns=[*columns, *_trend_columns(history)])

    def _facts(self, scene: Scene) -> Drawing:
        state = _state(scene, self._quota)
        return facts(list(self._describe(state, scene)) if state else [])

    def _describe(self, state: QuotaState, scene: Scene) -> Iterator[Fact]:
        quota, selector = state.quota, state.quota.namespaces
        yield from (("Warning", text, "warn") for text in (state.caveat, *traps(quota, scene.snapshot)))
        yield from (("Recount", f"incomplete: {doubt}", "warn") for doubt in scene.recount(quota).doubts)
        covers = f"{quota.namespace}"
        if selector:
            terms = [str(selector.labels or ""), *(f"annotation {k}={v}" for k, v in selector.annotations.items())]
            covers = f"namespaces with {' and '.join(filter(None, terms))}" if any(terms) else "every namespace"
        yield "Covers", f"{', '.join(map(str, quota.scopes)) or 'every'} pod in {covers}", ""
        if self._history.settled and self._history.answer is None and not selector:
            exporter = "AAQ's metrics" if quota.is_aaq else "kube-state-metrics"
            yield "Trend", self._history.error or f"unknown: it needs Prometheus with {exporter}", "dim"
        if not scene.snapshot.feed(Input.EVENTS).covers(quota.namespace):
            yield "Refusals", f"may be missed: {scene.snapshot.feed(Input.EVENTS).problem or 'loading'}", "dim"

    def _stopped(self, scene: Scene, keep: Keep) -> Listing[_Stopped]:
        rows = [row for row in _stopped(scene, self._quota) if keep(f"{row.key} {row.state[0]} {row.why}", {})]
        columns: list[Column[_Stopped]] = [
            name_column("name", lambda row: row.key, rows, least=18),
            Column("state", lambda row: [row.state], max([5, *(len(row.state[0]) for row in rows)])),
            Column("why", lambda row: [(row.why, "")], 24, 140),
            Column("for", lambda row: since(scene.now, row.since), 4, right=True),
        ]
        return Listing(columns, rows, lambda row: row.key, opens=lambda row: row.page(), detail=f"{len(rows):,}")


class _ChargesPage(View):
    inputs = QuotaPage.inputs

    def __init__(self, quota: Quota, within: str) -> None:
        super().__init__(within, ListPanel("Charged", partial(_charges, quota, within)))


def _state(scene: Scene, quota: Quota) -> QuotaState | None:
    return next((state for state in scene.quotas if state.quota.identity == quota.identity), None)


def _trend_columns(history: History) -> list[Column[Fill]]:
    def trend(fill: Fill) -> Cell:
        values = history.series.get(fill.resource, ())
        shares = [None if value is None else share(value, fill.limit) for value in values]
        return lambda width: sparkline(
            width, [shares[(at + 1) * len(shares) // width - 1] for at in range(width) if shares], "area"
        )

    def forecast(fill: Fill) -> Line:
        left = time_until_full(history.series.get(fill.resource, ()), history.span, fill)
        return [(f"~{age(left)}", "warn" if left < history.span else "")] if left else NONE

    return [
        Column(f"last {age(history.span)}", trend, 8, 24, optional=2, picture=True),
        Column("full in", forecast, 7, right=True),
    ]


def _why(refusal: Refusal | None, otherwise: str) -> str:
    return ", ".join(map(shortfall, refusal.shortfalls)) or refusal.message if refusal else otherwise


def _stopped(scene: Scene, quota: Quota) -> Iterator[_Stopped]:
    for refused in scene.refused:
        if refused.is_by(quota):
            state = (f"{refused.missing} refused" if refused.missing else "refused", "bad")
            door = Door(scene.snapshot, refused.namespace, scene.now)
            why = _why(door.create(refused.template).refusal if refused.template else None, refused.message)
            yield _Stopped(refused.key, state, why, refused.since, partial(WaitPage, refused.key))
    for gate in scene.quota_audit.gated(quota) if scene.quota_audit else ():
        why = _why(gate.refusal, "it fits now, so AAQ's next pass should release it")
        if gate.refusal and gate.refusal.quota and gate.refusal.quota.identity != quota.identity:
            why = f"by {gate.refusal.quota.name}: {why}"
        yield _Stopped(gate.pod.key, ("gated", "warn"), why, gate.pod.created, partial(page_of_waiting, gate.pod))


def _charges(quota: Quota, within: str, scene: Scene, keep: Keep) -> Listing[_Charge]:
    """By namespace for a cluster-wide quota, then by workload, then by pod. `within` is the row that was opened."""
    state, audit = _state(scene, quota), scene.quota_audit
    recount = scene.recount(quota)
    if state is None or audit is None or recount.used is None:
        return _shares_in_status(state, keep, recount)
    groups: dict[str, list[Entry]] = {}
    for entry in audit.charged(state.quota):
        pod = entry.pod
        path = ["", *([pod.namespace] if quota.namespaces else []), f"{pod.namespace}/{pod.workload}", pod.key]
        if within in path[:-1] and keep(f"{pod.key} {' '.join(entry.aaq.calculators)}", pod.labels):
            groups.setdefault(path[path.index(within) + 1], []).append(entry)
    fills = [fill for fill in state.fills if fill.resource in recount.used]
    rows = [_Charge(key, entries, total(entry.under(quota) for entry in entries)) for key, entries in groups.items()]
    rows.sort(key=lambda row: ([-row.amounts.get(fill.resource, 0) for fill in fills], row.key))
    level = "pod" if "/" in within else "namespace" if quota.namespaces and not within else "workload"
    columns = [name_column(level, lambda row: row.key, rows), *_amount_columns(fills)]
    if level != "pod":
        columns.insert(1, Column("count", lambda row: [(f"{len(row.entries):,}", "dim")], 5, right=True))
    if quota.is_aaq:
        columns.append(Column("calculator", lambda row: [(_calculators(row), "dim")], 10, 50))

    def opens(row: _Charge) -> View:
        return PodPage(row.entries[0].pod) if level == "pod" else _ChargesPage(quota, row.key)

    detail = f"{count(len(rows), level)}, largest first" if rows else ""
    return Listing(columns, rows, lambda row: row.key, ("No pod is charged.", "dim"), opens, detail=detail)


def _shares_in_status(state: QuotaState | None, keep: Keep, recount: Recount) -> Listing[_Charge]:
    """Where the pods can't be counted, a cluster-wide quota's status still tells each namespace's share."""
    shares: Mapping[str, Amounts] = state.quota.shares if state else {}
    rows = [_Charge(name, (), used) for name, used in sorted(shares.items()) if keep(name, {})]
    columns = [name_column("namespace", lambda row: row.key, rows), *_amount_columns(state.fills if state else ())]
    return Listing(columns, rows, lambda row: row.key, (f"? Unknown: {', '.join(recount.doubts)}.", "warn"))


def _amount_columns(fills: Sequence[Fill]) -> list[Column[_Charge]]:
    def size(key: str, row: _Charge) -> int:
        return row.amounts.get(key, 0)

    def cell(key: str, row: _Charge) -> Line:
        return figure(key, size(key, row), "" if size(key, row) else "dim")

    titles = {fill.resource: limit_name(fill.resource) for fill in fills}
    return [
        Column(title, partial(cell, key), max(6, len(title)), optional=at, right=True, sort=partial(size, key))
        for at, (key, title) in enumerate(titles.items())
    ]


def _calculators(row: _Charge) -> str:
    return ", ".join(sorted({name for entry in row.entries for name in entry.aaq.calculators or ["none while gated"]}))
