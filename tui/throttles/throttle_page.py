"""The page of one throttle: its limits, its warnings and schedule, the pods it holds, and the pods that use it up."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from tui.limits.listing import limits_listing
from tui.pending.workload_page import page_for_pending_pod
from tui.pods.pod_page import PodPage
from tui.shell.cells import LabeledText, age_cell, amount_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.view import View
from tui.throttles.columns import THRESHOLD, ThrottleRow, throttle_rows
from tui.throttles.queries import THROTTLE_AUDIT, THROTTLE_STATES
from ullage.model.limits import LimitUsage
from ullage.model.pod import Pod
from ullage.model.resources import PODS, Amounts, share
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
from widgets.text import Span

_THRESHOLD_CHANGES_SHOWN = 4


class ThrottlePage(View):
    """The page of one Throttle or ClusterThrottle. Its heading is the throttle's key."""

    DEFAULT_CSS = "ThrottlePage .panel.fit-content { max-height: 30%; }"

    inputs = (*THROTTLE_KINDS, POD)

    def __init__(self, throttle: Throttle) -> None:
        held_pods = ListPanel("Held pods", self._held_pods, header=False, fit_content=True, collapses=True)
        super().__init__(
            throttle.key,
            ListPanel("Limits", self._limits, fit_content=True),
            TextPanel(throttle.kind, self._facts, fit_content=True),
            held_pods,
            ListPanel("Pods that count", self._counted_pods),
        )
        self.active = held_pods
        self._throttle = throttle

    def selected_object(self) -> object:
        return self._throttle

    def _state(self, context: ViewContext) -> ThrottleState | None:
        """Return the throttle as it is now, or None if it has been deleted."""
        return next((state for state in context.get(THROTTLE_STATES) if state.throttle.key == self.heading), None)

    def _limits(self, context: ViewContext, _: RowFilter) -> Listing[ThrottleRow]:
        state = self._state(context)
        if state is None:
            return limits_listing(THRESHOLD, [], context.empty_notice(THROTTLE_KINDS, "This throttle is gone"))
        rows = throttle_rows([state], context.get(THROTTLE_AUDIT))
        return limits_listing(THRESHOLD, rows, ("Nothing is limited now.", "dim"))

    def _facts(self, context: ViewContext) -> Drawing:
        state = self._state(context)
        return draw_labeled_texts(list(_describe(state, context)) if state else [])

    def _held_pods(self, context: ViewContext, row_filter: RowFilter) -> Listing[HeldPod]:
        state = self._state(context)
        if state is None:
            return Listing.empty()
        audit = context.get(THROTTLE_AUDIT)
        rows = [
            held
            for held in audit.held(state.throttle)
            if row_filter(f"{held.pod.key} {_outlook_text(held)}", held.pod.labels)
        ]
        rows.sort(key=lambda held: (_outlook_text(held), held.pod.key))
        outlook_width = max((len(_outlook_text(held)) for held in rows), default=0)
        columns: list[Column[HeldPod]] = [
            name_column("pod", lambda held: held.pod.key, rows),
            Column("standing", lambda held: [_outlook(held)], width=7, max_width=outlook_width, sort=_outlook_text),
            Column("why", lambda held: [(held.check.cause, "")], width=20, max_width=90),
            Column("age", lambda held: age_cell(context.now, held.pod.created), width=4, right=True),
        ]
        recount = audit.recount(state.throttle)
        return Listing(
            columns,
            rows,
            name=lambda held: held.pod.key,
            notice=_unknown_notice(recount.incomplete_because) if recount.used is None else ("", ""),
            open_row=lambda held: page_for_pending_pod(held.pod),
            detail=_held_count_text(rows),
        )

    def _counted_pods(self, context: ViewContext, row_filter: RowFilter) -> Listing[Pod]:
        """Return the scheduled pods that use up the threshold, largest first."""
        none_counted = ("No running pod counts towards this throttle.", "dim")
        state = self._state(context)
        if state is None:
            return Listing.empty(none_counted)
        audit = context.get(THROTTLE_AUDIT)
        pods = [pod for pod in audit.counted(state.throttle) if row_filter(pod.key, pod.labels)]
        usages = [usage for usage in state.usages if usage.resource != PODS]
        requests = {pod.key: throttler_amount(pod) for pod in pods}
        pods.sort(key=lambda pod: ([-requests[pod.key].get(usage.resource, 0) for usage in usages], pod.key))
        incomplete_because = audit.recount(state.throttle).incomplete_because
        return Listing(
            _counted_pod_columns(pods, usages, requests),
            pods,
            name=lambda pod: pod.key,
            notice=_unknown_notice(incomplete_because) if incomplete_because else none_counted,
            open_row=PodPage,
            detail=f"{len(pods):,}, largest first" if pods else "",
        )


def _unknown_notice(reasons: Sequence[str]) -> Span:
    return f"? Unknown: {reasons[0]}.", "warn"


def _outlook(held: HeldPod) -> Span:
    """Return whether waiting can help a held pod, with a tone."""
    match held.check.verdict:
        case ThrottleVerdict.NEVER_FITS:
            return "can never fit", "bad"
        case ThrottleVerdict.ERROR:
            return "error", "bad"
    return "waiting", "warn"


def _outlook_text(held: HeldPod) -> str:
    text, _ = _outlook(held)
    return text


def _held_count_text(held_pods: Sequence[HeldPod]) -> str:
    if not held_pods:
        return ""
    never_fit = sum(held.check.verdict is ThrottleVerdict.NEVER_FITS for held in held_pods)
    text = f"{len(held_pods) - never_fit:,} waiting"
    return f"{text}, {never_fit:,} can never fit" if never_fit else text


def _counted_pod_columns(
    pods: Sequence[Pod], usages: Sequence[LimitUsage], requests: Mapping[str, Amounts]
) -> list[Column[Pod]]:
    """Return a column for each limited resource. `requests` has what the throttler counts for each pod, by key."""

    def request_column(resource: str, drop_priority: int) -> Column[Pod]:
        def requested(pod: Pod) -> int:
            return requests[pod.key].get(resource, 0)

        title = short_resource_name(resource)
        return Column(
            title,
            lambda pod: amount_cell(resource, requested(pod)),
            width=max(6, len(title)),
            drop_priority=drop_priority,
            right=True,
            sort=requested,
        )

    def share_of_fullest_limit(pod: Pod) -> Cell:
        fullest = usages[0]
        return lambda width: gauge(width, share(requests[pod.key].get(fullest.resource, 0), fullest.limit))

    columns = [name_column("pod", lambda pod: pod.key, pods, least=26)]
    columns += [request_column(usage.resource, index) for index, usage in enumerate(usages)]
    if usages:
        columns.append(
            Column("of the threshold", share_of_fullest_limit, width=16, max_width=30, drop_priority=9, graphic=True)
        )
    columns.append(
        Column(
            "node",
            lambda pod: [(pod.node, "dim")],
            width=12,
            max_width=40,
            drop_priority=8,
            cut="middle",
            sort=lambda pod: pod.node,
        )
    )
    return columns


def _describe(state: ThrottleState, context: ViewContext) -> Iterator[LabeledText]:
    throttle = state.throttle
    audit = context.get(THROTTLE_AUDIT)
    for warning in audit.warnings(throttle):
        yield "Warning", warning, "warn"
    enforced = throttle.status.threshold if throttle.status else None
    if enforced is not None and enforced != state.threshold:
        yield "Enforced", f"{_threshold_text(enforced)}: kube-throttler has not applied the new threshold yet", "warn"
    yield from _describe_overrides(state, context.now)
    yield "Selects", "  or  ".join(map(_selector_text, throttle.terms)), ""
    if throttler := audit.throttlers.get(throttle.throttler):
        yield "Throttler", str(throttler), "warn" if throttler.assumed else "dim"


def _describe_overrides(state: ThrottleState, now: datetime) -> Iterator[LabeledText]:
    """Yield the temporary override that is in force, and the next changes of the threshold."""
    changes = threshold_timeline(state.throttle, now)
    if state.overridden:
        in_force = "in force" if changes else "in force, with no end"
        yield "Override", f"{in_force}; usually {format_amounts(state.throttle.threshold)}", "ok"
    for index, (starts, threshold) in enumerate(changes[:_THRESHOLD_CHANGES_SHOWN]):
        text = f"in {format_age(starts - now)}, {starts:%a %H:%M %Z}: {_threshold_text(threshold)}"
        yield ("Next", text, "accent") if index == 0 else ("Then", text, "")


def _threshold_text(threshold: Amounts) -> str:
    return format_amounts(threshold) or "no limit"


def _selector_text(term: ThrottleSelectorTerm) -> str:
    pods = str(term.pod_selector or "") or "every pod"
    namespaces = str(term.namespace_selector or "")
    return f"{pods} in namespaces with {namespaces}" if namespaces else pods
