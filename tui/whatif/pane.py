"""Changes stacked on a fork of the cluster, and what would come of them. The engine is imported on first use."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.widget import Widget

from tui.shell.cells import LabeledText, draw_labeled_texts
from tui.shell.filtering import RowFilter
from tui.shell.panels import ApplyUpdate, ClipboardText, Listing, ListPanel, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.session import ViewContext
from tui.shell.view import View
from tui.whatif import CANCELLED
from ullage.files.documents import expand_home
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.sync_status import SyncState
from ullage.model.wording import format_age
from ullage.registry import all_inputs
from ullage.whatif.scenario import Change, read_scenario, save_scenario
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge

if TYPE_CHECKING:
    from tui.whatif.task import WhatIfTask
    from ullage.whatif.fork import Fork

_MARKS = {True: ("●", "ok"), False: ("✖", "bad"), None: ("?", "warn")}
_GRACE_SECONDS = 0.03
_INVITATION = (
    "Press w here, or on a node, a group of nodes, a pod, a quota or a throttle. The cluster is never touched."
)
_Row = tuple[int, Change]


class WhatIfPane(View):
    def __init__(self) -> None:
        self._steps: list[tuple[Change, ...]] = [()]
        self._fork: Fork | None = None
        self._asking: WhatIfTask | None = None
        self._cancelled_early: tuple[Change, ...] | None = None
        """The scenario that was cancelled while it waited for the cluster to load."""
        self._verdict = TextPanel("What if", self._verdicts, fit_content=True)
        self._changes = ListPanel("Changes", self._change_rows, header=False, fit_content=True)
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

    def prepare(self, scene: ViewContext) -> ApplyUpdate:
        self._ask(scene)
        show, fork = super().prepare(scene), self._fork if self._scenario else None

        def update() -> None:
            show()
            self._verdict.set_caption(
                f"not live: forked at {fork.now:%H:%M:%S %Z}, {format_age(scene.now - fork.now)} ago" if fork else ""
            )

        return update

    def on_unmount(self) -> None:
        self._stop()

    def selected_object(self) -> object:
        return getattr(self.lists[1].selected, "about", None)

    def clipboard_text(self) -> ClipboardText | None:
        answer = self._asking and self._asking.answer
        if answer and self.active is self._changes:
            changes = [str(change) for change in self._scenario if change.enabled]
            return ClipboardText(
                "\n".join([*changes, *answer.verdicts, *answer.cautions]), "the changes and the verdict"
            )
        return super().clipboard_text()

    def is_available(self, action: str) -> bool:
        conditions = {
            **dict.fromkeys(["switch", "remove"], self.active is self._changes and bool(self._scenario)),
            **dict.fromkeys(["fork", "save", "reset", "open", "copy"], bool(self._scenario)),
            "undo": bool(self._steps[1:]),
            "cancel": not self._asking.is_over if self._asking else self._is_waiting_to_start,
            "try": True,
            "sort": False,
            "filter": self.active is not self._changes,
        }
        return conditions[action] if action in conditions else super().is_available(action)

    def action_open(self) -> PickerRequest | View | None:
        from tui.whatif.offers import ask_for_argument

        row, opens = self.active.selected, self.active.listing.open_row
        if self.active is self._changes and row:
            return ask_for_argument(row[1], partial(self._put, row[0]))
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

    def action_save(self) -> PickerRequest:
        def choice(name: str) -> PickerChoice:
            replaces = "replaces what is there" * expand_home(name).exists()
            return PickerChoice(name, replaces, lambda: f"Saved {save_scenario(expand_home(name), self._scenario)}")

        return PickerRequest("Save the scenario as", [], choice, "scenario.yaml")

    def action_load(self) -> PickerRequest:
        return PickerRequest(
            "Open the scenario in", [], lambda name: PickerChoice(name, "", lambda: self.add(*read_scenario(name)))
        )

    def _put(self, at: int, *changes: Change) -> None:
        self._steps.append((*self._scenario[:at], *changes, *self._scenario[at + 1 :]))

    def _ask(self, scene: ViewContext) -> None:
        snapshot, scenario, asking = scene.snapshot, self._scenario, self._asking
        loading = any(
            snapshot.sync_status(kind).state is SyncState.LOADING for kind in all_inputs() if kind not in METRICS_INPUTS
        )
        if not scenario or scenario is self._cancelled_early or (loading and not self._fork):
            self._stop()
            self._asking = None
        elif not (asking and asking.scenario == scenario and asking.fork is self._fork):
            from tui.whatif.task import WhatIfTask
            from ullage.whatif.fork import Fork

            self._stop()
            self._fork = self._fork or Fork(
                snapshot, scene.now, scene.source.assumptions, scene.namespace or scene.source.namespace
            )
            self._asking = WhatIfTask(self._fork, scenario, scene.request_refresh)
            self._asking.wait(_GRACE_SECONDS)

    def _verdicts(self, _: ViewContext) -> Drawing:
        if self._scenario is self._cancelled_early:
            return draw_labeled_texts([("✖", CANCELLED, "warn")])
        if not (asking := self._asking):
            return draw_labeled_texts(
                [("◌", "Waiting for the cluster to load…", "dim") if self._scenario else ("○", _INVITATION, "")]
            )
        if not asking.is_over:
            return lambda width, _: [
                [(" Working ", ""), *gauge(max(1, width - 16), asking.progress), (f" {asking.progress:.0%}", "")]
            ]
        return draw_labeled_texts(list(_told(asking)))

    def _change_rows(self, _: ViewContext, keep: RowFilter) -> Listing[_Row]:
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

    def _results(self, scene: ViewContext, keep: RowFilter) -> Listing[Any]:
        if not (answer := self._asking and self._asking.answer):
            return Listing((), (), str)
        from tui.whatif.tables import outcome_listing, outcome_rows

        return outcome_listing(
            answer, scene.session.memoize("results", [answer], lambda: list(outcome_rows(answer))), keep, self.add
        )

    def _compared(self, _: ViewContext, keep: RowFilter) -> Listing[Any]:
        if not (self._asking and self._asking.answer):
            return Listing((), (), str)
        from tui.whatif.tables import comparison_listing

        return comparison_listing(self._asking.compared, keep)


def _told(asking: WhatIfTask) -> Iterator[LabeledText]:
    if not (answer := asking.answer):
        yield "✖", asking.error, "warn"
        return
    mark, tone = ("▲", "warn") if answer.fits and answer.has_verdict_suffix else _MARKS[answer.fits]
    yield from ((mark * (not at), text, f"{tone} strong") for at, text in enumerate(answer.verdicts))
    yield from (("▲", text, "warn") for text in answer.cautions)
    yield from (("?", f"Not evaluated: {text}", "warn") for text in answer.not_evaluated)
