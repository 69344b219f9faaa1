"""An answer as rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tui.pending.workload_page import PendingWorkloadPage
from tui.shell.cells import fullness_tone, name_column
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing
from tui.shell.session import ViewContext
from tui.shell.view import View
from ullage.model.limits import LimitUsage
from ullage.model.wording import format_usage, pluralize, short_limit_name
from ullage.model.workload import Event
from ullage.triage.explainer import Explainer
from ullage.triage.pending_workload import PendingWorkload
from ullage.whatif.answer import WhatIfAnswer
from ullage.whatif.comparison import ComparisonRow
from ullage.whatif.plan import QueueReason
from ullage.whatif.scenario import Change
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.text import Line

_ROLES = {QueueReason.WAITING: "waits today; goes to", QueueReason.PREEMPTED: "is preempted; goes to"}


class OutcomeRow(NamedTuple):
    mark: tuple[str, str]
    name: str
    text: str
    about: PendingWorkload | Change | None = None


def outcome_rows(answer: WhatIfAnswer) -> Iterator[OutcomeRow]:
    outcome = answer.outcome
    for wait, keys in answer.stranded:
        yield OutcomeRow(("✖", "bad"), wait.subject, f"{pluralize(len(keys), 'pod')}: {wait.explanation.cause}", wait)
    for survey in answer.failure_reports:
        for loss in survey.losses:
            mark = {False: ("✖", "bad"), None: ("?", "warn"), True: ("▲", "warn")}[loss.survives]
            lose = Change("lose", loss.name if survey.domain == "node" else f"zone={loss.name}")
            yield OutcomeRow(
                mark,
                f"without {loss.name}",
                f"{pluralize(loss.stranded, 'pod')} of " * bool(loss.stranded) + loss.summary,
                lose,
            )
    for pod, preemptor in outcome.run.victims:
        yield OutcomeRow(("▲", "warn"), pod.key, f"is evicted from {pod.node} for {preemptor}")
    for fate in sorted(outcome.placed, key=lambda fate: fate.queued.reason is QueueReason.DAEMON):
        yield OutcomeRow(
            ("●", "ok"),
            fate.queued.key,
            f"{_ROLES.get(fate.queued.reason, fate.queued.previous_node + ' →')} {fate.pod.node}".strip(),
        )


def outcome_listing(
    answer: WhatIfAnswer, rows: Sequence[OutcomeRow], keep: RowFilter, add: Callable[[Change], None]
) -> Listing[OutcomeRow]:
    def opens(row: OutcomeRow) -> View | None:
        if isinstance(row.about, Change):
            add(row.about)
        return (
            ForkedWorkloadPage(row.about, answer.outcome.explainer) if isinstance(row.about, PendingWorkload) else None
        )

    rows = [row for row in rows if keep(f"{row.name} {row.text}", {})]
    columns: list[Column[OutcomeRow]] = [
        Column("", lambda row: [row.mark], 1),
        name_column("name", lambda row: row.name, rows, least=20),
        Column("outcome", lambda row: [(row.text, "")], 40, 200),
    ]
    waiting = len(answer.outcome.still_waiting)
    legend = [(f"{pluralize(waiting, 'pod')} that wait today would wait still", "dim")] if waiting else None
    return Listing(
        columns,
        rows,
        lambda row: row.name,
        ("Nothing moves.", "dim"),
        opens,
        lambda row: row.name + row.text,
        legend=legend,
    )


def comparison_listing(rows: Sequence[ComparisonRow], keep: RowFilter) -> Listing[ComparisonRow]:
    def name(row: ComparisonRow) -> Line:
        return [(f"{row.kind} " * (row.kind != "room"), "dim"), (row.name, "")]

    columns: list[Column[ComparisonRow]] = [
        Column("", name, 24, 36, cut="middle"),
        Column("", lambda row: [(short_limit_name(row.resource), "dim")], 6, 12),
        Column("", lambda row: partial(_gauge, row.before), 6, 12, drop_priority=1, graphic=True),
        Column("before", lambda row: [(format_usage(row.before), "dim")], 16, right=True),
        Column("", lambda row: partial(_gauge, row.after), 6, 12, drop_priority=1, graphic=True),
        Column(
            "after",
            lambda row: [(format_usage(row.after), fullness_tone(row.after.share) if row.after else "")],
            16,
            right=True,
        ),
    ]
    rows = [row for row in rows if keep(f"{row.kind} {row.name} {row.resource}", {})]
    return Listing(columns, rows, lambda row: row.name, key=lambda row: " ".join(row[:3]))


def _gauge(fill: LimitUsage | None, width: int) -> Line:
    return gauge(width, fill.share, tone=fullness_tone(fill.share, "accent")) if fill else []


class ForkedWorkloadPage(PendingWorkloadPage):
    """The Pending pane's page, on the cluster as the changes would leave it."""

    inputs = ()

    def __init__(self, wait: PendingWorkload, judge: Explainer) -> None:
        super().__init__(wait.subject)
        self._latest, self._forked = wait, judge
        self.panels[0].heading, self.panels[1].heading = "Why it would wait", "Fixes, for after the changes"
        self.add_class("forked")

    def is_available(self, action: str) -> bool:
        """A node's page would be the live one."""
        return action == "try" or (super().is_available(action) and (action != "open" or self.active is self.lists[0]))

    def _judge(self, scene: ViewContext) -> Explainer:
        return self._forked

    def _wait(self, scene: ViewContext) -> PendingWorkload | None:
        return self._latest

    def _events(self, scene: ViewContext, keep: RowFilter) -> Listing[Event]:
        return Listing((), (), str)
