"""An answer as rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tui.cells import heat, name_column
from tui.filtering import Keep
from tui.panels import Listing
from tui.scene import Scene
from tui.screens.wait import WaitPage
from tui.view import View
from ullage.model.limits import Fill
from ullage.model.wording import count, limit_name, used_of
from ullage.model.workload import Event
from ullage.triage.wait import Wait
from ullage.triage.why import Judge
from ullage.whatif.answer import Answer
from ullage.whatif.comparison import Compared
from ullage.whatif.plan import Role
from ullage.whatif.scenario import Change
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.text import Line

_ROLES = {Role.WAITING: "waits today; goes to", Role.PREEMPTED: "is preempted; goes to"}


class Result(NamedTuple):
    mark: tuple[str, str]
    name: str
    text: str
    about: Wait | Change | None = None


def results(answer: Answer) -> Iterator[Result]:
    outcome = answer.outcome
    for wait, keys in answer.stranded:
        yield Result(("✖", "bad"), wait.subject, f"{count(len(keys), 'pod')}: {wait.explanation.cause}", wait)
    for survey in answer.surveys:
        for loss in survey.losses:
            mark = {False: ("✖", "bad"), None: ("?", "warn"), True: ("▲", "warn")}[loss.survives]
            lose = Change("lose", loss.name if survey.domain == "node" else f"zone={loss.name}")
            yield Result(
                mark,
                f"without {loss.name}",
                f"{count(loss.stranded, 'pod')} of " * bool(loss.stranded) + loss.summary,
                lose,
            )
    for pod, preemptor in outcome.settling.victims:
        yield Result(("▲", "warn"), pod.key, f"is evicted from {pod.node} for {preemptor}")
    for fate in sorted(outcome.placed, key=lambda fate: fate.arrival.role is Role.DAEMON):
        yield Result(
            ("●", "ok"),
            fate.arrival.key,
            f"{_ROLES.get(fate.arrival.role, fate.arrival.left + ' →')} {fate.pod.node}".strip(),
        )


def result_listing(
    answer: Answer, rows: Sequence[Result], keep: Keep, add: Callable[[Change], None]
) -> Listing[Result]:
    def opens(row: Result) -> View | None:
        if isinstance(row.about, Change):
            add(row.about)
        return ForkedWaitPage(row.about, answer.outcome.judge) if isinstance(row.about, Wait) else None

    rows = [row for row in rows if keep(f"{row.name} {row.text}", {})]
    columns: list[Column[Result]] = [
        Column("", lambda row: [row.mark], 1),
        name_column("name", lambda row: row.name, rows, least=20),
        Column("outcome", lambda row: [(row.text, "")], 40, 200),
    ]
    waiting = len(answer.outcome.still_waiting)
    legend = [(f"{count(waiting, 'pod')} that wait today would wait still", "dim")] if waiting else None
    return Listing(
        columns,
        rows,
        lambda row: row.name,
        ("Nothing moves.", "dim"),
        opens,
        lambda row: row.name + row.text,
        legend=legend,
    )


def comparison_listing(rows: Sequence[Compared], keep: Keep) -> Listing[Compared]:
    def name(row: Compared) -> Line:
        return [(f"{row.kind} " * (row.kind != "room"), "dim"), (row.name, "")]

    columns: list[Column[Compared]] = [
        Column("", name, 24, 36, cut="middle"),
        Column("", lambda row: [(limit_name(row.resource), "dim")], 6, 12),
        Column("", lambda row: partial(_gauge, row.before), 6, 12, optional=1, picture=True),
        Column("before", lambda row: [(used_of(row.before), "dim")], 16, right=True),
        Column("", lambda row: partial(_gauge, row.after), 6, 12, optional=1, picture=True),
        Column("after", lambda row: [(used_of(row.after), heat(row.after.share) if row.after else "")], 16, right=True),
    ]
    rows = [row for row in rows if keep(f"{row.kind} {row.name} {row.resource}", {})]
    return Listing(columns, rows, lambda row: row.name, key=lambda row: " ".join(row[:3]))


def _gauge(fill: Fill | None, width: int) -> Line:
    return gauge(width, fill.share, tone=heat(fill.share, "accent")) if fill else []


class ForkedWaitPage(WaitPage):
    """The Pending pane's page, on the cluster as the changes would leave it."""

    inputs = ()

    def __init__(self, wait: Wait, judge: Judge) -> None:
        super().__init__(wait.subject)
        self._latest, self._forked = wait, judge
        self.panels[0].heading, self.panels[1].heading = "Why it would wait", "Fixes, for after the changes"
        self.add_class("forked")

    def offers(self, action: str) -> bool:
        """A node's page would be the live one."""
        return action == "try" or (super().offers(action) and (action != "open" or self.active is self.lists[0]))

    def _judge(self, scene: Scene) -> Judge:
        return self._forked

    def _wait(self, scene: Scene) -> Wait | None:
        return self._latest

    def _events(self, scene: Scene, keep: Keep) -> Listing[Event]:
        return Listing((), (), str)
