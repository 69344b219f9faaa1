"""A quota's page: its limits and their trend, whom it stops, and who is charged what."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from tui.limits.columns import usage_listing
from tui.pending.workload_page import PendingWorkloadPage, page_for_pending_pod
from tui.pods.pod_page import PodPage
from tui.quotas.queries import FAILED_CREATES, QUOTA_AUDIT, QUOTA_STATES, recount_quota
from tui.shell.cells import NOT_APPLICABLE, LabeledText, age_cell, amount_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.model.limits import LimitUsage, Recount
from ullage.model.metrics import UsageHistory
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, share, total
from ullage.model.wording import format_age, format_shortfall, pluralize, short_limit_name
from ullage.quota.admission import NamespaceAdmission
from ullage.quota.checks import AdmissionRefusal
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.ledger import PodCharges
from ullage.quota.status import QuotaState
from ullage.quota.trend import time_until_full
from ullage.quota.warnings import quota_warnings
from ullage.sources.kinds import EVENT, POD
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
    entries: Sequence[PodCharges]
    amounts: Amounts


class QuotaPage(View):
    DEFAULT_CSS = "QuotaPage .panel.fit-content { max-height: 30%; }"

    inputs = (*QUOTA_KINDS, POD)

    def __init__(self, quota: Quota) -> None:
        charges = ListPanel("Charged", partial(_charges, quota, ""))
        super().__init__(
            quota.key,
            ListPanel("Limits", self._limits, fit_content=True),
            TextPanel(quota.kind, self._facts, fit_content=True),
            ListPanel("Stopped", self._stopped, header=False, fit_content=True, collapses=True),
            charges,
        )
        self._quota = quota
        self._history: LatestResult[UsageHistory | None] = LatestResult("reading a quota's usage history")
        self.active = self.lists[1]

    def selected_object(self) -> object:
        return self._quota

    def _limits(self, context: ViewContext, _: RowFilter) -> Listing[LimitUsage]:
        state = _state(context, self._quota)
        if state is None:
            return usage_listing((), Recount(None), "hard", context.empty_notice(QUOTA_KINDS, "It is gone"))
        listing = usage_listing(
            state.usages, recount_quota(context, state.quota), "hard", ("Nothing is limited.", "dim")
        )
        history = self._history.get(
            context.snapshot.metrics, partial(context.source.quota_history, state.quota), context.request_refresh
        )
        if history is None:
            return replace(listing, detail=f"no trend: {self._history.error}") if self._history.error else listing
        columns = [replace(column, drop_priority=3) if column.graphic else column for column in listing.columns]
        return replace(listing, columns=[*columns, *_trend_columns(history)])

    def _facts(self, context: ViewContext) -> Drawing:
        state = _state(context, self._quota)
        return draw_labeled_texts(list(self._describe(state, context)) if state else [])

    def _describe(self, state: QuotaState, context: ViewContext) -> Iterator[LabeledText]:
        quota, selector = state.quota, state.quota.namespaces
        yield from (("Warning", text, "warn") for text in (state.caution, *quota_warnings(quota, context.snapshot)))
        yield from (
            ("Recount", f"incomplete: {doubt}", "warn") for doubt in recount_quota(context, quota).incomplete_because
        )
        covers = f"{quota.namespace}"
        if selector:
            terms = [str(selector.labels or ""), *(f"annotation {k}={v}" for k, v in selector.annotations.items())]
            covers = f"namespaces with {' and '.join(filter(None, terms))}" if any(terms) else "every namespace"
        yield "Covers", f"{', '.join(map(str, quota.scopes)) or 'every'} pod in {covers}", ""
        if self._history.has_finished and self._history.result is None and not selector:
            exporter = "AAQ's metrics" if quota.is_aaq else "kube-state-metrics"
            yield "Trend", self._history.error or f"unknown: it needs Prometheus with {exporter}", "dim"
        if not context.snapshot.sync_status(EVENT).covers(quota.namespace):
            yield "Refusals", f"may be missed: {context.snapshot.sync_status(EVENT).problem or 'loading'}", "dim"

    def _stopped(self, context: ViewContext, row_filter: RowFilter) -> Listing[_Stopped]:
        rows = [row for row in _stopped(context, self._quota) if row_filter(f"{row.key} {row.state[0]} {row.why}", {})]
        columns: list[Column[_Stopped]] = [
            name_column("name", lambda row: row.key, rows, least=18),
            Column("state", lambda row: [row.state], max([5, *(len(row.state[0]) for row in rows)])),
            Column("why", lambda row: [(row.why, "")], 24, 140),
            Column("for", lambda row: age_cell(context.now, row.since), 4, right=True),
        ]
        return Listing(columns, rows, lambda row: row.key, open_row=lambda row: row.page(), detail=f"{len(rows):,}")


class _ChargesPage(View):
    inputs = QuotaPage.inputs

    def __init__(self, quota: Quota, within: str) -> None:
        super().__init__(within, ListPanel("Charged", partial(_charges, quota, within)))


def _state(context: ViewContext, quota: Quota) -> QuotaState | None:
    return next((state for state in context.get(QUOTA_STATES) if state.quota.identity == quota.identity), None)


def _trend_columns(history: UsageHistory) -> list[Column[LimitUsage]]:
    def trend(fill: LimitUsage) -> Cell:
        values = history.series.get(fill.resource, ())
        shares = [None if value is None else share(value, fill.limit) for value in values]
        return lambda width: sparkline(
            width, [shares[(at + 1) * len(shares) // width - 1] for at in range(width) if shares], "area"
        )

    def forecast(fill: LimitUsage) -> Line:
        left = time_until_full(history.series.get(fill.resource, ()), history.span, fill)
        return [(f"~{format_age(left)}", "warn" if left < history.span else "")] if left else NOT_APPLICABLE

    return [
        Column(f"last {format_age(history.span)}", trend, 8, 24, drop_priority=2, graphic=True),
        Column("full in", forecast, 7, right=True),
    ]


def _why(refusal: AdmissionRefusal | None, otherwise: str) -> str:
    return ", ".join(map(format_shortfall, refusal.shortfalls)) or refusal.message if refusal else otherwise


def _stopped(context: ViewContext, quota: Quota) -> Iterator[_Stopped]:
    for refused in context.get(FAILED_CREATES):
        if refused.is_caused_by(quota):
            state = (f"{refused.missing} refused" if refused.missing else "refused", "bad")
            door = NamespaceAdmission(context.snapshot, refused.namespace, context.now)
            why = _why(door.create(refused.template).refusal if refused.template else None, refused.message)
            yield _Stopped(refused.key, state, why, refused.since, partial(PendingWorkloadPage, refused.key))
    audit = context.get(QUOTA_AUDIT)
    for gate in audit.gated(quota) if audit else ():
        why = _why(gate.refusal, "it fits now, so AAQ's next pass should release it")
        if gate.refusal and gate.refusal.quota and gate.refusal.quota.identity != quota.identity:
            why = f"by {gate.refusal.quota.name}: {why}"
        yield _Stopped(gate.pod.key, ("gated", "warn"), why, gate.pod.created, partial(page_for_pending_pod, gate.pod))


def _charges(quota: Quota, within: str, context: ViewContext, row_filter: RowFilter) -> Listing[_Charge]:
    """By namespace for a cluster-wide quota, then by workload, then by pod. `within` is the row that was opened."""
    state, audit = _state(context, quota), context.get(QUOTA_AUDIT)
    recount = recount_quota(context, quota)
    if state is None or audit is None or recount.used is None:
        return _shares_in_status(state, row_filter, recount)
    groups: dict[str, list[PodCharges]] = {}
    for entry in audit.charged(state.quota):
        pod = entry.pod
        path = ["", *([pod.namespace] if quota.namespaces else []), f"{pod.namespace}/{pod.workload}", pod.key]
        if within in path[:-1] and row_filter(f"{pod.key} {' '.join(entry.aaq.calculators)}", pod.labels):
            groups.setdefault(path[path.index(within) + 1], []).append(entry)
    fills = [fill for fill in state.usages if fill.resource in recount.used]
    rows = [
        _Charge(key, entries, total(entry.usage_for(quota) for entry in entries)) for key, entries in groups.items()
    ]
    rows.sort(key=lambda row: ([-row.amounts.get(fill.resource, 0) for fill in fills], row.key))
    level = "pod" if "/" in within else "namespace" if quota.namespaces and not within else "workload"
    columns = [name_column(level, lambda row: row.key, rows), *_amount_columns(fills)]
    if level != "pod":
        columns.insert(1, Column("count", lambda row: [(f"{len(row.entries):,}", "dim")], 5, right=True))
    if quota.is_aaq:
        columns.append(Column("calculator", lambda row: [(_calculators(row), "dim")], 10, 50))

    def opens(row: _Charge) -> View:
        return PodPage(row.entries[0].pod) if level == "pod" else _ChargesPage(quota, row.key)

    detail = f"{pluralize(len(rows), level)}, largest first" if rows else ""
    return Listing(columns, rows, lambda row: row.key, ("No pod is charged.", "dim"), opens, detail=detail)


def _shares_in_status(state: QuotaState | None, row_filter: RowFilter, recount: Recount) -> Listing[_Charge]:
    """Where the pods can't be counted, a cluster-wide quota's status still tells each namespace's share."""
    shares: Mapping[str, Amounts] = state.quota.shares if state else {}
    rows = [_Charge(name, (), used) for name, used in sorted(shares.items()) if row_filter(name, {})]
    columns = [name_column("namespace", lambda row: row.key, rows), *_amount_columns(state.usages if state else ())]
    return Listing(columns, rows, lambda row: row.key, (f"? Unknown: {', '.join(recount.incomplete_because)}.", "warn"))


def _amount_columns(fills: Sequence[LimitUsage]) -> list[Column[_Charge]]:
    def size(key: str, row: _Charge) -> int:
        return row.amounts.get(key, 0)

    def cell(key: str, row: _Charge) -> Line:
        return amount_cell(key, size(key, row), "" if size(key, row) else "dim")

    titles = {fill.resource: short_limit_name(fill.resource) for fill in fills}
    return [
        Column(title, partial(cell, key), max(6, len(title)), drop_priority=at, right=True, sort=partial(size, key))
        for at, (key, title) in enumerate(titles.items())
    ]


def _calculators(row: _Charge) -> str:
    return ", ".join(sorted({name for entry in row.entries for name in entry.aaq.calculators or ["none while gated"]}))
