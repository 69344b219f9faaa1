"""A throttle's page: its limits, what looks wrong, who uses it up and whom it holds."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from tui.cells import Fact, facts, figure, name_column, since
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.fill_columns import fill_listing
from tui.screens.pods import PodPage
from tui.screens.wait import page_of_waiting
from tui.view import View
from ullage.model.limits import Fill, Recount
from ullage.model.pod import Pod
from ullage.model.resources import PODS, share
from ullage.model.snapshot import THROTTLE_INPUTS, Input
from ullage.model.throttle import SelectorTerm, Throttle
from ullage.model.wording import age, listed, resource_name
from ullage.throttle.audit import Held
from ullage.throttle.plugin import Verdict
from ullage.throttle.selection import throttler_amount
from ullage.throttle.status import ThrottleState
from ullage.throttle.threshold import timeline
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import gauge

_STANDINGS = {Verdict.NEVER_FITS: ("can never fit", "bad"), Verdict.ERROR: ("error", "bad")}
_CHANGES_SHOWN = 4


class ThrottlePage(View):
    inputs = (*THROTTLE_INPUTS, Input.PODS)

    def __init__(self, throttle: Throttle) -> None:
        super().__init__(
            throttle.key,
            ListPanel("Limits", self._limits, snug=True),
            TextPanel(throttle.kind, self._facts, snug=True),
            ListPanel("Held pods", self._held, header=False, snug=True, collapses=True),
            ListPanel("Pods that count", self._counted),
        )
        self.active, self._opened = self.lists[1], throttle

    def subject(self) -> object:
        return self._opened

    def _state(self, scene: Scene) -> ThrottleState | None:
        return next((state for state in scene.throttles if state.throttle.key == self.heading), None)

    def _limits(self, scene: Scene, keep: Keep) -> Listing[Fill]:
        if state := self._state(scene):
            recount = scene.throttle_audit.recount_of_limits(state.throttle)
            return fill_listing(state.fills, recount, "threshold", ("Nothing is limited now.", "dim"))
        return fill_listing((), Recount(None), "threshold", scene.why_empty(THROTTLE_INPUTS, "It is gone"))

    def _facts(self, scene: Scene) -> Drawing:
        state = self._state(scene)
        return facts(list(_describe(state, scene)) if state else [])

    def _held(self, scene: Scene, keep: Keep) -> Listing[Held]:
        def standing(held: Held) -> tuple[str, str]:
            return _STANDINGS.get(held.check.verdict, ("waiting", "warn"))

        state = self._state(scene)
        found = scene.throttle_audit.held(state.throttle) if state else []
        rows = [held for held in found if keep(f"{held.pod.key} {standing(held)[0]}", held.pod.labels)]
        rows.sort(key=lambda held: (standing(held), held.pod.key))
        columns: list[Column[Held]] = [
            name_column("pod", lambda held: held.pod.key, rows),
            Column(
                "standing",
                lambda held: [standing(held)],
                7,
                max([7, *(len(standing(r)[0]) for r in rows)]),
                sort=standing,
            ),
            Column("why", lambda held: [(held.check.cause, "")], 20, 90),
            Column("age", lambda held: since(scene.now, held.pod.created), 4, right=True),
        ]
        never = sum(held.check.verdict is Verdict.NEVER_FITS for held in rows)
        detail = f"{len(rows) - never:,} waiting" + (f", {never:,} can never fit" if never else "")
        recount = scene.throttle_audit.recount(state.throttle) if state else Recount({})
        notice = (f"? Unknown: {recount.doubts[0]}.", "warn") if recount.used is None else ("", "")
        return Listing(
            columns,
            rows,
            lambda held: held.pod.key,
            notice,
            lambda held: page_of_waiting(held.pod),
            detail=detail * bool(rows),
        )

    def _counted(self, scene: Scene, keep: Keep) -> Listing[Pod]:
        state = self._state(scene)
        fills: Sequence[Fill] = [fill for fill in state.fills if fill.resource != PODS] if state else []
        pods = [
            pod for pod in (scene.throttle_audit.counted(state.throttle) if state else ()) if keep(pod.key, pod.labels)
        ]
        amounts = {pod.key: throttler_amount(pod) for pod in pods}

        def size(fill: Fill, pod: Pod) -> int:
            return amounts[pod.key].get(fill.resource, 0)

        def cell(fill: Fill, pod: Pod) -> Cell:
            return figure(fill.resource, size(fill, pod))

        def part(pod: Pod) -> Cell:
            return lambda width: gauge(width, share(size(fills[0], pod), fills[0].limit)) if fills else []

        pods.sort(key=lambda pod: ([-size(fill, pod) for fill in fills], pod.key))
        columns: list[Column[Pod]] = [name_column("pod", lambda pod: pod.key, pods, least=26)]
        for at, fill in enumerate(fills):
            title = resource_name(fill.resource)
            columns.append(
                Column(
                    title, partial(cell, fill), max(6, len(title)), optional=at, right=True, sort=partial(size, fill)
                )
            )
        columns += [
            Column("of the threshold" * bool(fills), part, 16, 30, optional=9, picture=True),
            Column(
                "node", lambda pod: [(pod.node, "dim")], 12, 40, optional=8, cut="middle", sort=lambda pod: pod.node
            ),
        ]
        doubts = scene.throttle_audit.recount(state.throttle).doubts if state else ()
        notice = (f"? Unknown: {doubts[0]}.", "warn") if doubts else ("No running pod counts.", "dim")
        return Listing(
            columns, pods, lambda pod: pod.key, notice, PodPage, detail=f"{len(pods):,}, largest first" * bool(pods)
        )


def _describe(state: ThrottleState, scene: Scene) -> Iterator[Fact]:
    throttle, status, audit = state.throttle, state.throttle.status, scene.throttle_audit
    for trap in audit.traps(throttle):
        yield "Warning", trap, "warn"
    if status and status.threshold is not None and status.threshold != state.threshold:
        yield "Enforced", f"{listed(status.threshold) or 'no limit'}: the throttler has not caught up", "warn"
    yield from _timeline(state, scene.now)
    yield "Selects", "  or  ".join(map(_term, throttle.terms)), ""
    if throttler := audit.throttlers.get(throttle.throttler):
        yield "Throttler", str(throttler), "warn" if throttler.assumed else "dim"


def _timeline(state: ThrottleState, now: datetime) -> Iterator[Fact]:
    changes = timeline(state.throttle, now)
    if state.overridden:
        yield (
            "Override",
            f"in force{'' if changes else ', with no end'}; usually {listed(state.throttle.threshold)}",
            "ok",
        )
    for at, (moment, threshold) in enumerate(changes[:_CHANGES_SHOWN]):
        text = f"in {age(moment - now)}, {moment:%a %H:%M %Z}: {listed(threshold) or 'no limit'}"
        yield ("Then", text, "") if at else ("Next", text, "accent")


def _term(term: SelectorTerm) -> str:
    within = f" in namespaces with {term.namespace_selector}" if str(term.namespace_selector or "") else ""
    return (str(term.pod_selector or "") or "every pod") + within
