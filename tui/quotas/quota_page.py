"""The page of one quota: its limits and their trend, its warnings, the pods it stops, and who uses it up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from tui.limits.listing import limits_listing
from tui.pending.workload_page import PendingWorkloadPage, page_for_pending_pod
from tui.quotas.charges import charges_panel
from tui.quotas.columns import HARD, QuotaRow, quota_rows
from tui.quotas.queries import FAILED_CREATES, QUOTA_AUDIT, current_quota_state, recount_quota
from tui.shell.cells import NOT_APPLICABLE, LabeledText, age_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.model.metrics import UsageHistory
from ullage.model.quota import Quota
from ullage.model.resources import share
from ullage.model.wording import format_age, format_shortfall
from ullage.quota.admission import NamespaceAdmission
from ullage.quota.checks import AdmissionRefusal
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.status import QuotaState
from ullage.quota.trend import time_until_full
from ullage.quota.warnings import quota_warnings
from ullage.sources.kinds import EVENT, POD
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import sparkline
from widgets.text import Line


class _StoppedRow(NamedTuple):
    """A workload whose pods the quota refuses, or a pod that application-aware-quota (AAQ) keeps gated."""

    key: str
    state: str
    tone: str
    why: str
    since: datetime | None
    open_page: Callable[[], View]


class QuotaPage(View):
    """The page of one quota. Its heading is the quota's key."""

    DEFAULT_CSS = "QuotaPage .panel.fit-content { max-height: 30%; }"

    inputs = (*QUOTA_KINDS, POD)

    def __init__(self, quota: Quota) -> None:
        stopped = ListPanel("Stopped", self._stopped, header=False, fit_content=True, collapses=True)
        super().__init__(
            quota.key,
            ListPanel("Limits", self._limits, fit_content=True),
            TextPanel(quota.kind, self._facts, fit_content=True),
            stopped,
            charges_panel(quota),
        )
        self.active = stopped
        self._quota = quota
        self._history: LatestResult[UsageHistory | None] = LatestResult("reading a quota's usage history")

    def selected_object(self) -> object:
        return self._quota

    def _limits(self, context: ViewContext, _: RowFilter) -> Listing[QuotaRow]:
        state = current_quota_state(context, self._quota)
        if state is None:
            return limits_listing(HARD, [], context.empty_notice(QUOTA_KINDS, "This quota is gone"))
        rows = quota_rows([state], partial(recount_quota, context))
        listing = limits_listing(HARD, rows, ("Nothing is limited.", "dim"))
        read_history = partial(context.source.quota_history, state.quota)
        history = self._history.get(context.snapshot.metrics, read_history, context.request_refresh)
        if history is None:
            return replace(listing, detail=f"no trend: {self._history.error}") if self._history.error else listing
        # In a narrow terminal the trend is worth more than the gauge.
        columns = [replace(column, drop_priority=3) if column.graphic else column for column in listing.columns]
        return replace(listing, columns=[*columns, *_trend_columns(history)])

    def _facts(self, context: ViewContext) -> Drawing:
        state = current_quota_state(context, self._quota)
        return draw_labeled_texts(list(self._describe(state, context)) if state else [])

    def _describe(self, state: QuotaState, context: ViewContext) -> Iterator[LabeledText]:
        quota = state.quota
        for warning in (state.caution, *quota_warnings(quota, context.snapshot)):
            yield "Warning", warning, "warn"
        for reason in recount_quota(context, quota).incomplete_because:
            yield "Recount", f"incomplete: {reason}", "warn"
        scopes = ", ".join(map(str, quota.scopes)) or "every"
        yield "Covers", f"{scopes} pod in {_covered_namespaces(quota)}", ""
        has_no_history = self._history.has_finished and self._history.result is None
        if has_no_history and not quota.namespaces:
            exporter = "AAQ's metrics" if quota.is_aaq else "kube-state-metrics"
            yield "Trend", self._history.error or f"unknown: it needs Prometheus with {exporter}", "dim"
        # Refused pods never exist, so only their controllers' events tell of them.
        events = context.snapshot.sync_status(EVENT)
        if not events.covers(quota.namespace):
            yield "Refusals", f"may be missed: {events.problem or 'events are still loading'}", "dim"

    def _stopped(self, context: ViewContext, row_filter: RowFilter) -> Listing[_StoppedRow]:
        stopped = [*_refused_workloads(context, self._quota), *_gated_pods(context, self._quota)]
        rows = [row for row in stopped if row_filter(f"{row.key} {row.state} {row.why}")]
        state_width = max([len("state"), *(len(row.state) for row in rows)])
        columns: list[Column[_StoppedRow]] = [
            name_column("name", lambda row: row.key, rows, least=18),
            Column("state", lambda row: [(row.state, row.tone)], width=state_width),
            Column("why", lambda row: [(row.why, "")], width=24, max_width=140),
            Column("for", lambda row: age_cell(context.now, row.since), width=4, right=True),
        ]
        return Listing(
            columns, rows, name=lambda row: row.key, open_row=lambda row: row.open_page(), detail=f"{len(rows):,}"
        )


def _covered_namespaces(quota: Quota) -> str:
    selector = quota.namespaces
    if not selector:
        return quota.namespace
    terms = [f"annotation {key}={value}" for key, value in selector.annotations.items()]
    if labels := str(selector.labels or ""):
        terms.insert(0, labels)
    return f"namespaces with {' and '.join(terms)}" if terms else "every namespace"


def _trend_columns(history: UsageHistory) -> list[Column[QuotaRow]]:
    """Return a column with a small chart of past usage, and one with the time until the limit is reached."""

    def chart(row: QuotaRow) -> Cell:
        limit = row.usage.limit if row.usage else 0
        shares = [None if used is None else share(used, limit) for used in history.series.get(row.resource, ())]
        return lambda width: sparkline(width, _resample(shares, width), "area")

    def forecast(row: QuotaRow) -> Line:
        past_usage = history.series.get(row.resource, ())
        time_left = time_until_full(past_usage, history.span, row.usage) if row.usage else None
        if not time_left:
            return NOT_APPLICABLE
        return [(f"~{format_age(time_left)}", "warn" if time_left < history.span else "")]

    return [
        Column(f"last {format_age(history.span)}", chart, width=8, max_width=24, drop_priority=2, graphic=True),
        Column("full in", forecast, width=7, right=True),
    ]


def _resample(values: Sequence[float | None], count: int) -> list[float | None]:
    """Split `values` into `count` equal parts, and return the last value of each."""
    if not values:
        return []
    return [values[part * len(values) // count - 1] for part in range(1, count + 1)]


def _refusal_text(refusal: AdmissionRefusal) -> str:
    return ", ".join(map(format_shortfall, refusal.shortfalls)) or refusal.message


def _refused_workloads(context: ViewContext, quota: Quota) -> Iterator[_StoppedRow]:
    for failure in context.get(FAILED_CREATES):
        if not failure.is_caused_by(quota):
            continue
        why = failure.message
        if failure.template:
            # The event's figures are old, so the pod is tried against the quota as it is now.
            admission = NamespaceAdmission(context.snapshot, failure.namespace, context.now)
            if refusal := admission.create(failure.template).refusal:
                why = _refusal_text(refusal)
        state = f"{failure.missing} refused" if failure.missing else "refused"
        yield _StoppedRow(failure.key, state, "bad", why, failure.since, partial(PendingWorkloadPage, failure.key))


def _gated_pods(context: ViewContext, quota: Quota) -> Iterator[_StoppedRow]:
    audit = context.get(QUOTA_AUDIT)
    if audit is None:
        return
    for gated in audit.gated(quota):
        refusal = gated.refusal
        if refusal is None:
            why = "it fits now, so AAQ should release it soon"
        elif refusal.quota and refusal.quota.identity != quota.identity:
            why = f"by {refusal.quota.name}: {_refusal_text(refusal)}"
        else:
            why = _refusal_text(refusal)
        pod = gated.pod
        yield _StoppedRow(pod.key, "gated", "warn", why, pod.created, partial(page_for_pending_pod, pod))
