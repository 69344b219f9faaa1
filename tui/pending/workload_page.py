"""The page of a workload that waits: the chain, the fixes, every node's reasons, and recent events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tui.nodes.node_page import NodePage
from tui.pending.fix_page import fix_listing
from tui.shell.cells import LabeledText, age_cell, draw_labeled_texts, name_column
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.session import ViewContext
from tui.shell.tasks import BackgroundTask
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
    inputs: ClassVar[tuple[str, ...]] = (POD, NODE)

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
        self._accounts: BackgroundTask[_Account] = BackgroundTask()
        self._searches: BackgroundTask[Fixes] = BackgroundTask()
        self._news: BackgroundTask[list[Event]] = BackgroundTask()

    def selected_object(self) -> object:
        return self._latest

    def _judge(self, scene: ViewContext) -> Explainer | None:
        return scene.diagnosis.explainer if scene.diagnosis else None

    def _wait(self, scene: ViewContext) -> PendingWorkload | None:
        own = [wait for wait in scene.waits or () if wait.subject == self.heading]
        exact = (wait for wait in own if wait.key == self._key or any(pod.name == self._pod for pod in wait.pods))
        wait = self._latest = next(exact, own[0] if own else None)
        if wait and wait.key != self._shown:  # What was worked out for another cause must not stand meanwhile.
            self._shown, self._accounts, self._searches = wait.key, BackgroundTask(), BackgroundTask()
        return wait

    def _account(self, scene: ViewContext) -> _Account | None:
        wait = self._wait(scene)
        return self._accounts.ask(wait, partial(_put_into_words, wait, scene), scene.request_refresh) if wait else None

    def _why(self, scene: ViewContext) -> Drawing:
        if account := self._account(scene):
            return draw_labeled_texts(account.facts)
        if self._wait(scene):
            return draw_labeled_texts([("", self._accounts.error or "Working it out…", "dim")])
        return draw_labeled_texts([("", *(scene.why_undiagnosed or ("● Nothing of it waits now.", "ok")))])

    def _fixes(self, scene: ViewContext, keep: RowFilter) -> Listing[Any]:
        wait, judge = self._wait(scene), self._judge(scene)
        if not (wait and judge and wait.explanation.blocked):
            return Listing((), (), str, scene.why_undiagnosed or ("", ""))
        search = partial(_search, judge, wait, scene.source.kubectl)
        return fix_listing(self._searches.ask(wait, search, scene.request_refresh), self._searches.error, keep)

    def _reasons(self, scene: ViewContext, keep: RowFilter) -> Listing[_Reason]:
        account = self._account(scene)
        rows = [row for row in account.reasons if keep(f"{row.node} {row.text}", row.labels)] if account else []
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

    def _events(self, scene: ViewContext, keep: RowFilter) -> Listing[Event]:
        if not (wait := self._wait(scene)):
            return Listing((), (), str)
        period = scene.session.memoize("events", [scene.now.timestamp() // _EVENT_SECONDS], object)
        events = self._news.ask(period, partial(recent_events, wait, scene.source.events), scene.request_refresh) or []
        rows = [event for event in events if keep(f"{event.reporter} {event.reason} {event.message}", {})]
        columns: list[Column[Event]] = [
            Column("age", lambda event: age_cell(scene.now, event.last_seen), 4, right=True),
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


def _put_into_words(wait: PendingWorkload, scene: ViewContext) -> _Account:
    return _Account(list(_facts(wait, scene)), list(_node_by_node(wait)))


def _facts(wait: PendingWorkload, scene: ViewContext) -> Iterator[LabeledText]:
    from ullage.triage.describe import LineMark, explanation_lines

    tones = {LineMark.PASSES: "ok", LineMark.STOPS: "bad", LineMark.UNKNOWN: "warn", LineMark.NOTE: "dim"}
    state = "refused" if wait.failed_create else "waiting"
    lasted = f" for {format_age(scene.now - wait.since)}" if wait.since else ""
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
