"""The page of one pod: its state, and how its containers add up to what the scheduler reserves for it."""

from collections.abc import Iterator
from typing import NamedTuple

from tui.nodes.cells import resource_title
from tui.pods.status import pod_status
from tui.shell.cells import NOT_APPLICABLE, LabeledText, amount_cell, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.view import View
from tui.throttles.queries import CPU_THROTTLING
from ullage.model.pod import Pod
from ullage.model.resources import MEASURED_RESOURCES, PODS, Amounts, in_reading_order
from ullage.model.wording import format_age, format_amount, percent, pluralize
from ullage.sources.kinds import POD
from ullage.triage.failing_pods import pod_failure
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line


class _RequestRow(NamedTuple):
    """One thing that goes into a pod's requests: a container, a resize, the pod-level resources or the overhead."""

    name: str
    role: str
    requests: Amounts
    limits: Amounts


class PodPage(View):
    """The page of one pod. Its heading is the pod's key."""

    inputs = (POD,)

    def __init__(self, pod: Pod) -> None:
        super().__init__(
            pod.key, TextPanel("Pod", self._facts), ListPanel("Requests", self._requests, fit_content=True)
        )
        self._pod_when_opened = pod

    def selected_object(self) -> object:
        return self._pod_when_opened

    def _current_pod(self, context: ViewContext) -> Pod | None:
        return context.snapshot.pods.get(self._pod_when_opened.namespace, self._pod_when_opened.name)

    def _facts(self, context: ViewContext) -> Drawing:
        pod = self._current_pod(context)
        if pod is None:
            return draw_labeled_texts([("State", "This pod is gone.", "warn")])
        return draw_labeled_texts(list(_describe(pod, context)))

    def _requests(self, context: ViewContext, row_filter: RowFilter) -> Listing[_RequestRow]:
        pod = self._current_pod(context) or self._pod_when_opened
        rows = list(_request_rows(pod))
        total = _RequestRow("the scheduler reserves", "", pod.requests, {})
        columns: list[Column[_RequestRow]] = [
            name_column("container", lambda row: row.name, [*rows, total]),
            Column("role", lambda row: [(row.role, "dim")], width=9),
        ]
        for index, resource in enumerate(in_reading_order({*MEASURED_RESOURCES, *pod.requests} - {PODS})):
            columns += _resource_columns(resource, drop_priority=index)
        return Listing(
            columns,
            [row for row in rows if row_filter(f"{row.name} {row.role}", pod.labels)],
            name=lambda row: row.name,
            key=lambda row: row.name + row.role,
            total=total,
            detail=pluralize(len(pod.spec.containers) + len(pod.spec.init_containers), "container"),
        )


def _describe(pod: Pod, context: ViewContext) -> Iterator[LabeledText]:
    """Yield the lines of the Pod panel. Those with no text are not drawn."""
    status = pod_status(pod)
    age = f", created {format_age(context.now - pod.created)} ago" if pod.created else ""
    yield "State", status + age, "" if status == "Running" else "warn"
    if failure := pod_failure(context.snapshot, pod, context.now):
        yield "Problem", failure.observation.cause, "bad"
    for condition in pod.conditions:
        yield condition.type, condition.message, "warn"
    for waiting in pod.waiting:
        yield waiting.container, waiting.message, "warn"
    yield "Gates", ", ".join(pod.spec.gates), "warn"
    yield "Node", pod.node, ""
    metrics = context.snapshot.metrics
    used = metrics.pods.get(pod.key, {}) if metrics else {}
    yield "Used", ", ".join(f"{resource} {format_amount(resource, amount)}" for resource, amount in used.items()), ""
    for throttling in context.get(CPU_THROTTLING) or ():
        if throttling.pod is pod:
            yield "Throttled", f"{throttling.container}, in {percent(throttling.ratio)} of periods", "warn"
    yield "Owner", next((f"{owner.kind} {owner.name}" for owner in pod.owners if owner.controller), "none"), ""
    yield "Scheduler", pod.spec.scheduler, ""
    yield "Node selector", ",".join(f"{label}={value}" for label, value in pod.spec.node_selector.items()), ""
    yield "Labels", "  ".join(f"{label}={value}" for label, value in sorted(pod.labels.items())), "dim"


def _request_rows(pod: Pod) -> Iterator[_RequestRow]:
    spec = pod.spec
    for container in (*spec.init_containers, *spec.containers):
        if container.sidecar:
            role = "sidecar"
        elif container in spec.containers:
            role = "app"
        else:
            role = "init"
        yield _RequestRow(container.name, role, container.requests, container.limits)
        if resize := pod.resizes.get(container.name):
            yield _RequestRow(container.name, "running", resize.requests, resize.limits)
            yield _RequestRow(container.name, "allocated", resize.allocated, {})
    if spec.pod_requests or spec.pod_limits:
        yield _RequestRow("(pod)", "replaces", spec.pod_requests, spec.pod_limits)
    if spec.overhead:
        yield _RequestRow("(overhead)", "added", spec.overhead, {})


def _resource_columns(resource: str, drop_priority: int) -> list[Column[_RequestRow]]:
    def cell(amounts: Amounts) -> Line:
        return amount_cell(resource, amounts[resource]) if resource in amounts else NOT_APPLICABLE

    group = resource_title(resource)
    return [
        Column("req", lambda row: cell(row.requests), width=7, drop_priority=drop_priority, group=group, right=True),
        Column("limit", lambda row: cell(row.limits), width=7, drop_priority=drop_priority, group=group, right=True),
    ]
