"""A throttle's page: its limits, what looks wrong, who uses it up and whom it holds."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from tui.limits.columns import usage_listing
from tui.pending.workload_page import page_for_pending_pod
from tui.pods.pod_page import PodPage
from tui.shell.cells import LabeledText, age_cell, amount_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.view import View
from tui.throttles.queries import THROTTLE_AUDIT, THROTTLE_STATES
from ullage.model.limits import LimitUsage, Recount
from ullage.model.pod import Pod
from ullage.model.resources import PODS, share
from ullage.model.throttle import Throttle, ThrottleSelectorTerm
from ullage.model.wording import format_age, format_amounts, short_resource_name
from ullage.sources.kinds import POD
from ullage.throttle.audit import HeldPod
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.plugin import ThrottleVerdict
from ullage.throttle.selection import throttler_amount
from ullage.throttle.status import ThrottleState
from ullage.throttle.threshold import threshold_timeline
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import gauge

_STANDINGS = {ThrottleVerdict.NEVER_FITS: ("can never fit", "bad"), ThrottleVerdict.ERROR: ("error", "bad")}
_CHANGES_SHOWN = 4


class ThrottlePage(View):
    DEFAULT_CSS = "ThrottlePage .panel.fit-content { max-height: 30%; }"

    inputs = (*THROTTLE_KINDS, POD)

    def __init__(self, throttle: Throttle) -> None:
        super().__init__(
            throttle.key,
            ListPanel("Limits", self._limits, fit_content=True),
            TextPanel(throttle.kind, self._facts, fit_content=True),
            ListPanel("Held pods", self._held, header=False, fit_content=True, collapses=True),
            ListPanel("Pods that count", self._counted),
        )
        self.active, self._opened = self.lists[1], throttle

    def selected_object(self) -> object:
        return self._opened

    def _state(self, context: ViewContext) -> ThrottleState | None:
        return next((state for state in context.get(THROTTLE_STATES) if state.throttle.key == self.heading), None)

    def _limits(self, context: ViewContext, row_filter: RowFilter) -> Listing[LimitUsage]:
        if state := self._state(context):
            recount = context.get(THROTTLE_AUDIT).recount_of_limits(state.throttle)
            return usage_listing(state.usages, recount, "threshold", ("Nothing is limited now.", "dim"))
        return usage_listing((), Recount(None), "threshold", context.empty_notice(THROTTLE_KINDS, "It is gone"))

    def _facts(self, context: ViewContext) -> Drawing:
        state = self._state(context)
        return draw_labeled_texts(list(_describe(state, context)) if state else [])

    def _held(self, context: ViewContext, row_filter: RowFilter) -> Listing[HeldPod]:
        def standing(held: HeldPod) -> tuple[str, str]:
            return _STANDINGS.get(held.check.verdict, ("waiting", "warn"))

        state = self._state(context)
        found = context.get(THROTTLE_AUDIT).held(state.throttle) if state else []
        rows = [held for held in found if row_filter(f"{held.pod.key} {standing(held)[0]}", held.pod.labels)]
        rows.sort(key=lambda held: (standing(held), held.pod.key))
        columns: list[Column[HeldPod]] = [
            name_column("pod", lambda held: held.pod.key, rows),
            Column(
                "standing",
                lambda held: [standing(held)],
                7,
                max([7, *(len(standing(r)[0]) for r in rows)]),
                sort=standing,
            ),
            Column("why", lambda held: [(held.check.cause, "")], 20, 90),
            Column("age", lambda held: age_cell(context.now, held.pod.created), 4, right=True),
        ]
        never = sum(held.check.verdict is ThrottleVerdict.NEVER_FITS for held in rows)
        detail = f"{len(rows) - never:,} waiting" + (f", {never:,} can never fit" if never else "")
        recount = context.get(THROTTLE_AUDIT).recount(state.throttle) if state else Recount({})
        notice = (f"? Unknown: {recount.incomplete_because[0]}.", "warn") if recount.used is None else ("", "")
        return Listing(
            columns,
            rows,
            lambda held: held.pod.key,
            notice,
            lambda held: page_for_pending_pod(held.pod),
            detail=detail * bool(rows),
        )

    def _counted(self, context: ViewContext, row_filter: RowFilter) -> Listing[Pod]:
        state = self._state(context)
        fills: Sequence[LimitUsage] = [fill for fill in state.usages if fill.resource != PODS] if state else []
        pods = [
            pod
            for pod in (context.get(THROTTLE_AUDIT).counted(state.throttle) if state else ())
            if row_filter(pod.key, pod.labels)
        ]
        amounts = {pod.key: throttler_amount(pod) for pod in pods}

        def size(fill: LimitUsage, pod: Pod) -> int:
            return amounts[pod.key].get(fill.resource, 0)

        def cell(fill: LimitUsage, pod: Pod) -> Cell:
            return amount_cell(fill.resource, size(fill, pod))

        def part(pod: Pod) -> Cell:
            return lambda width: gauge(width, share(size(fills[0], pod), fills[0].limit)) if fills else []

        pods.sort(key=lambda pod: ([-size(fill, pod) for fill in fills], pod.key))
        columns: list[Column[Pod]] = [name_column("pod", lambda pod: pod.key, pods, least=26)]
        for at, fill in enumerate(fills):
            title = short_resource_name(fill.resource)
            columns.append(
                Column(
                    title,
                    partial(cell, fill),
                    max(6, len(title)),
                    drop_priority=at,
                    right=True,
                    sort=partial(size, fill),
                )
            )
        columns += [
            Column("of the threshold" * bool(fills), part, 16, 30, drop_priority=9, graphic=True),
            Column(
                "node",
                lambda pod: [(pod.node, "dim")],
                12,
                40,
                drop_priority=8,
                cut="middle",
                sort=lambda pod: pod.node,
            ),
        ]
        doubts = context.get(THROTTLE_AUDIT).recount(state.throttle).incomplete_because if state else ()
        notice = (f"? Unknown: {doubts[0]}.", "warn") if doubts else ("No running pod counts.", "dim")
        return Listing(
            columns, pods, lambda pod: pod.key, notice, PodPage, detail=f"{len(pods):,}, largest first" * bool(pods)
        )


def _describe(state: ThrottleState, context: ViewContext) -> Iterator[LabeledText]:
    throttle, status, audit = state.throttle, state.throttle.status, context.get(THROTTLE_AUDIT)
    for trap in audit.warnings(throttle):
        yield "Warning", trap, "warn"
    if status and status.threshold is not None and status.threshold != state.threshold:
        yield "Enforced", f"{format_amounts(status.threshold) or 'no limit'}: the throttler has not caught up", "warn"
    yield from _timeline(state, context.now)
    yield "Selects", "  or  ".join(map(_term, throttle.terms)), ""
    if throttler := audit.throttlers.get(throttle.throttler):
        yield "Throttler", str(throttler), "warn" if throttler.assumed else "dim"


def _timeline(state: ThrottleState, now: datetime) -> Iterator[LabeledText]:
    changes = threshold_timeline(state.throttle, now)
    if state.overridden:
        yield (
            "Override",
            f"in force{'' if changes else ', with no end'}; usually {format_amounts(state.throttle.threshold)}",
            "ok",
        )
    for at, (moment, threshold) in enumerate(changes[:_CHANGES_SHOWN]):
        text = f"in {format_age(moment - now)}, {moment:%a %H:%M %Z}: {format_amounts(threshold) or 'no limit'}"
        yield ("Then", text, "") if at else ("Next", text, "accent")


def _term(term: ThrottleSelectorTerm) -> str:
    within = f" in namespaces with {term.namespace_selector}" if str(term.namespace_selector or "") else ""
    return (str(term.pod_selector or "") or "every pod") + within
