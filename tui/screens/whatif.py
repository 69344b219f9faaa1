"""Changes stacked on a fork of the cluster, and what would come of them. The engine is imported on first use."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.widget import Widget

from tui.cells import Fact, facts
from tui.filtering import Keep
from tui.panels import Clipping, Listing, ListPanel, TextPanel, Update
from tui.picker import Choice, Choose
from tui.scene import Scene
from tui.view import View
from tui.whatif import CANCELLED
from ullage.model.feed import State
from ullage.model.snapshot import METRICS_INPUTS, Input
from ullage.model.wording import age
from ullage.sources.documents import at_home
from ullage.whatif.scenario import Change, read_scenario, save_scenario
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge

if TYPE_CHECKING:
    from tui.whatif.asking import Asking
    from ullage.whatif.fork import Fork

_MARKS = {True: ("●", "ok"), False: ("✖", "bad"), None: ("?", "warn")}
_GRACE_SECONDS = 0.03
_INVITATION = (
    "Press w here, or on a node, a group of nodes, a pod, a quota or a throttle. The cluster is never touched."
)
_Row = tuple[int, Change]


class Whatif(View):
    def __init__(self) -> None:
        self._steps: list[tuple[Change, ...]] = [()]
        self._fork: Fork | None = None
        self._asking: Asking | None = None
        self._cancelled_early: tuple[Change, ...] | None = None
        """The scenario that was cancelled while it waited for the cluster to load."""
        self._verdict = TextPanel("What if", self._verdicts, snug=True)
        self._changes = ListPanel("Changes", self._change_rows, header=False, snug=True)
        results, comparison = (
            ListPanel("Pods", self._results, header=False),
            ListPanel("Requested and used", self._compared),
        )
        super().__init__("What-if", self._verdict, self._changes, results, comparison)
        self.add_class("forked")

    def compose(self) -> ComposeResult:
        yield Widget(*self.panels[:2], id="head")
        yield from self.panels[2:]

    @property
    def _scenario(self) -> tuple[Change, ...]:
        return self._steps[-1]

    @property
    def _is_waiting_to_start(self) -> bool:
        return bool(self._scenario) and self._asking is None and self._scenario is not self._cancelled_early

    def add(self, *changes: Change) -> None:
        """The first change starts from the cluster as it is then."""
        self._fork = self._fork if self._scenario else None
        self._steps.append((*self._scenario, *changes))

    def prepare(self, scene: Scene) -> Update:
        self._ask(scene)
        show, fork = super().prepare(scene), self._fork if self._scenario else None

        def update() -> None:
            show()
            self._verdict.caption(
                f"not live: forked at {fork.now:%H:%M:%S %Z}, {age(scene.now - fork.now)} ago" if fork else ""
            )

        return update

    def on_unmount(self) -> None:
        self._stop()

    def subject(self) -> object:
        return getattr(self.lists[1].selected, "about", None)

    def clipping(self) -> Clipping | None:
        answer = self._asking and self._asking.answer
        if answer and self.active is self._changes:
            changes = [str(change) for change in self._scenario if change.enabled]
            return Clipping("\n".join([*changes, *answer.verdicts, *answer.cautions]), "the changes and the verdict")
        return super().clipping()

    def offers(self, action: str) -> bool:
        conditions = {
            **dict.fromkeys(["switch", "remove"], self.active is self._changes and bool(self._scenario)),
            **dict.fromkeys(["fork", "save", "reset", "open", "copy"], bool(self._scenario)),
            "undo": bool(self._steps[1:]),
            "cancel": not self._asking.is_over if self._asking else self._is_waiting_to_start,
            "try": True,
            "sort": False,
            "filter": self.active is not self._changes,
        }
        return conditions[action] if action in conditions else super().offers(action)

    def action_open(self) -> Choose | View | None:
        from tui.whatif.offers import finish

        row, opens = self.active.selected, self.active.listing.opens
        if self.active is self._changes and row:
            return finish(row[1], partial(self._put, row[0]))
        return opens(row) if opens and row else None

    def action_switch(self) -> None:
        if row := self._changes.selected:
            self._put(row[0], Change(row[1].verb, row[1].text, not row[1].enabled))

    def action_remove(self) -> None:
        if row := self._changes.selected:
            self._put(row[0])

    def action_undo(self) -> None:
        self._steps.pop()

    def action_reset(self) -> None:
        self._steps.append(())

    def action_fork(self) -> None:
        self._fork = None
        self._cancelled_early = None

    def action_cancel(self) -> None:
        if self._is_waiting_to_start:
            self._cancelled_early = self._scenario
        self._stop()

    def _stop(self) -> None:
        if self._asking:
            self._asking.cancelled = True

    def action_save(self) -> Choose:
        def choice(name: str) -> Choice:
            replaces = "replaces what is there" * at_home(name).exists()
            return Choice(name, replaces, lambda: f"Saved {save_scenario(at_home(name), self._scenario)}")

        return Choose("Save the scenario as", [], choice, "scenario.yaml")

    def action_load(self) -> Choose:
        return Choose("Open the scenario in", [], lambda name: Choice(name, "", lambda: self.add(*read_scenario(name))))

    def _put(self, at: int, *changes: Change) -> None:
        self._steps.append((*self._scenario[:at], *changes, *self._scenario[at + 1 :]))

    def _ask(self, scene: Scene) -> None:
        snapshot, scenario, asking = scene.snapshot, self._scenario, self._asking
        loading = any(snapshot.feed(kind).state is State.LOADING for kind in Input if kind not in METRICS_INPUTS)
        if not scenario or scenario is self._cancelled_early or (loading and not self._fork):
            self._stop()
            self._asking = None
        elif not (asking and asking.scenario == scenario and asking.fork is self._fork):
            from tui.whatif.asking import Asking
            from ullage.whatif.fork import Fork

            self._stop()
            self._fork = self._fork or Fork(
                snapshot, scene.now, scene.source.assumptions, scene.namespace or scene.source.namespace
            )
            self._asking = Asking(self._fork, scenario, scene.wake)
            self._asking.wait(_GRACE_SECONDS)

    def _verdicts(self, _: Scene) -> Drawing:
        if self._scenario is self._cancelled_early:
            return facts([("✖", CANCELLED, "warn")])
        if not (asking := self._asking):
            return facts(
                [("◌", "Waiting for the cluster to load…", "dim") if self._scenario else ("○", _INVITATION, "")]
            )
        if not asking.is_over:
            return lambda width, _: [
                [(" Working ", ""), *gauge(max(1, width - 16), asking.progress), (f" {asking.progress:.0%}", "")]
            ]
        return facts(list(_told(asking)))

    def _change_rows(self, _: Scene, keep: Keep) -> Listing[_Row]:
        def tone(row: _Row, usual: str) -> str:
            return usual if row[1].enabled else "dim"

        columns: list[Column[_Row]] = [
            Column("", lambda row: [("on " if row[1].enabled else "off", tone(row, "ok"))], 3),
            Column("verb", lambda row: [(row[1].verb, tone(row, "strong"))], 10),
            Column("text", lambda row: [(row[1].text, tone(row, ""))], 30, 200),
        ]
        return Listing(
            columns,
            list(enumerate(self._scenario)),
            lambda row: str(row[1]),
            ("None yet.", "dim"),
            key=lambda row: str(row[0]),
        )

    def _results(self, scene: Scene, keep: Keep) -> Listing[Any]:
        if not (answer := self._asking and self._asking.answer):
            return Listing((), (), str)
        from tui.whatif.tables import result_listing, results

        return result_listing(
            answer, scene.stage.recall("results", [answer], lambda: list(results(answer))), keep, self.add
        )

    def _compared(self, _: Scene, keep: Keep) -> Listing[Any]:
        if not (self._asking and self._asking.answer):
            return Listing((), (), str)
        from tui.whatif.tables import comparison_listing

        return comparison_listing(self._asking.compared, keep)


def _told(asking: Asking) -> Iterator[Fact]:
    if not (answer := asking.answer):
        yield "✖", asking.error, "warn"
        return
    mark, tone = ("▲", "warn") if answer.fits and answer.has_provisos else _MARKS[answer.fits]
    yield from ((mark * (not at), text, f"{tone} strong") for at, text in enumerate(answer.verdicts))
    yield from (("▲", text, "warn") for text in answer.cautions)
    yield from (("?", f"Not evaluated: {text}", "warn") for text in answer.not_evaluated)
