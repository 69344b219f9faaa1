"""The page of a workload that waits: the chain, the fixes, every node's reasons, and recent events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tui.nodes.node_page import NodePage
from tui.pending.fix_page import fix_listing
from tui.pending.queries import DIAGNOSIS, no_diagnosis_notice, pending_workloads_of
from tui.shell.cells import LabeledText, age_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.model.pod import Pod
from ullage.model.record import Labels
from ullage.model.wording import format_age, pluralize
from ullage.model.workload import Event
from ullage.sources.kinds import NODE, POD
from ullage.triage.events import recent_events
from ullage.triage.obstacle import Obstacle
from ullage.triage.pending_workload import PendingWorkload
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.triage.explainer import Explainer
    from ullage.triage.fixes.search import Fixes

_EVENT_SECONDS = 10
_SYMBOLS = {Obstacle.START: ("▲", "warn"), Obstacle.UNKNOWN: ("?", "warn"), Obstacle.NONE: ("●", "ok")}


def obstacle_cell(obstacle: Obstacle) -> Line:
    symbol, tone = _SYMBOLS.get(obstacle, ("✖", "bad"))
    return [(f"{symbol} {obstacle}", tone)]


class _Reason(NamedTuple):
    node: str
    labels: Labels
    text: str
    fits: bool
    first: bool
    """Of its node's."""


class _Account(NamedTuple):
    facts: Sequence[LabeledText]
    reasons: Sequence[_Reason]


class PendingWorkloadPage(View):
    DEFAULT_CSS = """
    PendingWorkloadPage TextPanel.panel.fit-content { max-height: 45%; }
    PendingWorkloadPage .panel.collapses { max-height: 30%; }
    .short PendingWorkloadPage #fixes { max-height: 6; }
    """

    inputs: ClassVar[Sequence[str]] = (POD, NODE)

    def __init__(self, subject: str, key: str = "", pod: str = "") -> None:
        """`key` or `pod` chooses among the workload's causes."""
        super().__init__(
            subject,
            TextPanel("Why", self._why, fit_content=True),
            ListPanel("Fixes", self._fixes, "fixes", header=False, fit_content=True, collapses=True),
            ListPanel("Nodes", self._reasons, header=False),
            ListPanel("Events", self._events, header=False, fit_content=True, collapses=True),
        )
        self._key, self._pod = key, pod
        self._shown = key
        self._latest: PendingWorkload | None = None
        self._accounts: LatestResult[_Account] = LatestResult("describing a pending workload")
        self._searches: LatestResult[Fixes] = LatestResult("searching for fixes")
        self._news: LatestResult[list[Event]] = LatestResult("reading events")

    def selected_object(self) -> object:
        return self._latest

    def _judge(self, context: ViewContext) -> Explainer | None:
        diagnosis = context.get(DIAGNOSIS)
        return diagnosis.explainer if diagnosis else None

    def _wait(self, context: ViewContext) -> PendingWorkload | None:
        own = [wait for wait in pending_workloads_of(context) if wait.subject == self.heading]
        exact = (wait for wait in own if wait.key == self._key or any(pod.name == self._pod for pod in wait.pods))
        wait = self._latest = next(exact, own[0] if own else None)
        if wait and wait.key != self._shown:  # What was worked out for another cause must not stand meanwhile.
            self._shown, self._accounts, self._searches = (
                wait.key,
                LatestResult("describing a pending workload"),
                LatestResult("searching for fixes"),
            )
        return wait

    def _account(self, context: ViewContext) -> _Account | None:
        wait = self._wait(context)
        return (
            self._accounts.get(wait, partial(_put_into_words, wait, context), context.request_refresh) if wait else None
        )

    def _why(self, context: ViewContext) -> Drawing:
        if account := self._account(context):
            return draw_labeled_texts(account.facts)
        if self._wait(context):
            return draw_labeled_texts([("", self._accounts.error or "Working it out…", "dim")])
        return draw_labeled_texts([("", *(no_diagnosis_notice(context) or ("● Nothing of it waits now.", "ok")))])

    def _fixes(self, context: ViewContext, row_filter: RowFilter) -> Listing[Any]:
        wait, judge = self._wait(context), self._judge(context)
        if not (wait and judge and wait.explanation.blocked):
            return Listing((), (), str, no_diagnosis_notice(context) or ("", ""))
        search = partial(_search, judge, wait, context.source.kubectl)
        return fix_listing(self._searches.get(wait, search, context.request_refresh), self._searches.error, row_filter)

    def _reasons(self, context: ViewContext, row_filter: RowFilter) -> Listing[_Reason]:
        account = self._account(context)
        rows = [row for row in account.reasons if row_filter(f"{row.node} {row.text}", row.labels)] if account else []
        name = name_column("node", lambda row: row.node, rows, least=14)
        columns: list[Column[_Reason]] = [
            Column(
                "node", lambda row: [(row.node, "" if row.first else "faint")], name.width, name.max_width, cut="middle"
            ),
            Column("reason", lambda row: [(row.text, "ok" if row.fits else "")], 50, 200),
        ]
        return Listing(
            columns,
            rows,
            lambda row: row.node,
            ("They are not evaluated for it." if account else "", "dim"),
            lambda row: NodePage(row.node),
            key=lambda row: row.node + row.text.partition(":")[0],
            detail="nearest first" if rows else "",
        )

    def _events(self, context: ViewContext, row_filter: RowFilter) -> Listing[Event]:
        if not (wait := self._wait(context)):
            return Listing((), (), str)
        period = context.session.memoize("events", [context.now.timestamp() // _EVENT_SECONDS], object)
        events = (
            self._news.get(period, partial(recent_events, wait, context.source.events), context.request_refresh) or []
        )
        rows = [event for event in events if row_filter(f"{event.reporter} {event.reason} {event.message}", {})]
        columns: list[Column[Event]] = [
            Column("age", lambda event: age_cell(context.now, event.last_seen), 4, right=True),
            Column("from", lambda event: [(event.reporter, "dim")], 18, drop_priority=1),
            Column("reason", lambda event: [(event.reason, "warn" if event.warning else "")], 17),
            Column("message", lambda event: [(event.message, "")], 48, 300),
        ]
        notice = (f"? Unknown: {self._news.error}", "warn") if self._news.error else ("", "")
        return Listing(
            columns, rows, lambda event: event.message, notice, _event_page, detail=f"{len(rows)}" * bool(rows)
        )


def page_for_pending_pod(pod: Pod) -> PendingWorkloadPage:
    return PendingWorkloadPage(f"{pod.namespace}/{pod.workload}", pod=pod.name)


def _event_page(event: Event) -> View:
    about = [("About", f"{event.subject_kind} {event.subject}", ""), ("From", event.reporter, "")]
    return View(
        event.reason, TextPanel("Event", lambda _: draw_labeled_texts([*about, ("Message", event.message, "")]))
    )


def _search(judge: Explainer, wait: PendingWorkload, kubectl: tuple[str, ...]) -> Fixes:
    from ullage.triage.fixes.search import find_fixes

    return find_fixes(judge, wait, kubectl)


def _put_into_words(wait: PendingWorkload, context: ViewContext) -> _Account:
    return _Account(list(_facts(wait, context)), list(_node_by_node(wait)))


def _facts(wait: PendingWorkload, context: ViewContext) -> Iterator[LabeledText]:
    from ullage.triage.describe import LineMark, explanation_lines

    tones = {LineMark.PASSES: "ok", LineMark.STOPS: "bad", LineMark.UNKNOWN: "warn", LineMark.NOTE: "dim"}
    state = "refused" if wait.failed_create else "waiting"
    lasted = f" for {format_age(context.now - wait.since)}" if wait.since else ""
    yield wait.kind, f"{pluralize(wait.count, 'pod')} {state}{lasted}", "strong"
    # Links with nothing to say share a line, since a small terminal has few.
    for silent, links in groupby(explanation_lines(wait.explanation), key=lambda link: not link.text):
        if silent:
            yield "Passes", "  ".join(f"{link.mark.value} {link.name.lower()}" for link in links), "ok"
        else:
            yield from ((link.name, f"{link.mark.value} {link.text}".strip(), tones[link.mark]) for link in links)


def _node_by_node(wait: PendingWorkload) -> Iterator[_Reason]:
    if verdict := wait.explanation.nodes:
        attempt, best = verdict.result, set(verdict.result.best)
        for at in verdict.ranking.order:
            node, reasons = attempt.node_table.nodes[at], verdict.ranking.reasons(at)
            for place, text in enumerate(reasons or ["has room, and the top score" if at in best else "has room"]):
                yield _Reason(node.name, node.labels, text, not reasons, first=not place)
