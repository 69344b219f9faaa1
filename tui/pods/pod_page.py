"""Lists of pods, and a pod's page with the sum behind its requests."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tui.nodes.cells import resource_title
from tui.shell.cells import NOT_APPLICABLE, age_cell, amount_cell, amount_width, draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.view import View
from tui.throttles.queries import CPU_THROTTLING
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import (
    CAELUS_CPU,
    CAELUS_MEMORY,
    CPU,
    KATALYST_CPU,
    KATALYST_MEMORY,
    MEASURED_RESOURCES,
    MEMORY,
    PODS,
    RECLAIMED_RESOURCES,
    Amounts,
    in_reading_order,
)
from ullage.model.wording import format_age, format_amount, percent, pluralize
from ullage.sources.kinds import POD
from widgets.canvas import Drawing
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line


def pod_state(pod: Pod) -> tuple[str, str]:
    """A word for it, as in kubectl's STATUS column, and its tone."""
    if pod.deleted:
        return "Terminating", "warn"
    if pod.waiting and pod.waiting[0].reason:
        return pod.waiting[0].reason, "warn"
    if resize := pod.condition("PodResizePending"):
        return f"Resize{resize.reason}", "warn"
    if pod.spec.gates:
        return "Gated", "warn"
    return pod.phase, "dim" if pod.phase == "Running" else "warn"


def pod_listing(context: ViewContext, row_filter: RowFilter, pods: Sequence[Pod], if_none: str) -> Listing[Pod]:
    rows = [pod for pod in pods if row_filter(f"{pod.key} {pod_state(pod)[0]}", pod.labels)]
    usage = context.snapshot.metrics.pods if context.snapshot.metrics else {}

    def used(resource: str, pod: Pod) -> int | None:
        return usage.get(pod.key, {}).get(resource)

    def used_cell(resource: str, pod: Pod) -> Line:
        return amount_cell(resource, used(resource, pod)) if pod.node else NOT_APPLICABLE

    def used_gauge(resource: str, pod: Pod) -> Cell:
        size, asked = used(resource, pod), pod.requests.get(resource)
        return [] if size is None or not asked else lambda width: gauge(width, size / asked, 1)

    def requested(resource: str, pod: Pod) -> int:
        return pod.requests.get(resource, 0)

    columns: list[Column[Pod]] = [
        name_column("pod", lambda pod: pod.key, rows, least=26),
        Column(
            "state", lambda pod: [pod_state(pod)], 8, max([0, *(len(pod_state(p)[0]) for p in rows)]), sort=pod_state
        ),
    ]
    others = (
        {name for pod in rows for name, size in pod.requests.items() if size}
        - {*MEASURED_RESOURCES, PODS}
        - RECLAIMED_RESOURCES
    )
    for place, resource in enumerate([*MEASURED_RESOURCES, *in_reading_order(others)]):
        name, sort = resource_title(resource).lower(), partial(requested, resource)
        column = partial(
            Column, width=max(amount_width(resource), len(name) + 5), drop_priority=max(0, place - 1), right=True
        )
        columns.append(column(f"{name} req", partial(_request_cell, resource), sort=sort))
        if resource in MEASURED_RESOURCES:
            columns.append(column(f"{name} used", partial(used_cell, resource), sort=partial(used, resource)))
            columns.append(Column("of req", partial(used_gauge, resource), 8, 24, drop_priority=10, graphic=True))
    columns.append(
        Column(
            "age",
            lambda pod: age_cell(context.now, pod.created),
            4,
            drop_priority=9,
            right=True,
            sort=partial(_age, context),
        )
    )
    offline = any(RECLAIMED_RESOURCES & pod.requests.keys() for pod in rows)
    return Listing(
        columns,
        rows,
        lambda pod: pod.key,
        context.empty_notice((POD,), if_none),
        PodPage,
        legend=[("↺", "reclaim"), (" asked of reclaimed room", "dim")] if offline else None,
        detail=f"{len(rows):,}",
    )


def _age(context: ViewContext, pod: Pod) -> float | None:
    return (context.now - pod.created).total_seconds() if pod.created else None


def _request_cell(resource: str, pod: Pod) -> Line:
    offline = {CPU: (KATALYST_CPU, CAELUS_CPU), MEMORY: (KATALYST_MEMORY, CAELUS_MEMORY)}.get(resource, ())
    if size := sum(pod.requests.get(name, 0) for name in offline):
        return [("↺" + format_amount(resource, size // UNIT if resource == CPU else size), "reclaim")]
    return amount_cell(resource, pod.requests[resource]) if pod.requests.get(resource) else NOT_APPLICABLE


class _Part(NamedTuple):
    name: str
    role: str
    requests: Amounts
    limits: Amounts


class PodPage(View):
    inputs = (POD,)

    def __init__(self, pod: Pod) -> None:
        super().__init__(pod.key, TextPanel("Pod", self._facts), ListPanel("Requests", self._parts, fit_content=True))
        self._opened = pod

    def selected_object(self) -> object:
        return self._opened

    def _pod(self, context: ViewContext) -> Pod | None:
        return context.snapshot.pods.get(self._opened.namespace, self._opened.name)

    def _facts(self, context: ViewContext) -> Drawing:
        pod, metrics = self._pod(context), context.snapshot.metrics
        if pod is None:
            return draw_labeled_texts([("State", "This pod is gone.", "warn")])
        used = metrics.pods.get(pod.key, {}) if metrics else {}
        throttled = [row for row in context.get(CPU_THROTTLING) or () if row.pod is pod]
        owner = next((f"{owner.kind} {owner.name}" for owner in pod.owners if owner.controller), "none")
        lasted = f", created {format_age(context.now - pod.created)} ago" if pod.created else ""
        return draw_labeled_texts(
            [
                ("State", pod_state(pod)[0] + lasted, pod_state(pod)[1].replace("dim", "")),
                *((c.type, c.message, "warn") for c in pod.conditions),
                *((w.container, w.message, "warn") for w in pod.waiting),
                ("Gates", ", ".join(pod.spec.gates), "warn"),
                ("Node", pod.node, ""),
                ("Used", ", ".join(f"{name} {format_amount(name, size)}" for name, size in used.items()), ""),
                *(("Throttled", f"{row.container}, in {percent(row.ratio)} of periods", "warn") for row in throttled),
                ("Owner", owner, ""),
                ("Scheduler", pod.spec.scheduler, ""),
                ("Node selector", ",".join(f"{key}={text}" for key, text in pod.spec.node_selector.items()), ""),
                ("Labels", "  ".join(f"{key}={text}" for key, text in sorted(pod.labels.items())), "dim"),
            ]
        )

    def _parts(self, context: ViewContext, row_filter: RowFilter) -> Listing[_Part]:
        pod = self._pod(context) or self._opened
        spec, parts = pod.spec, []
        for container in (*spec.init_containers, *spec.containers):
            role = "sidecar" if container.sidecar else "app" if container in spec.containers else "init"
            parts.append(_Part(container.name, role, container.requests, container.limits))
            if resize := pod.resizes.get(container.name):
                parts.append(_Part(container.name, "running", resize.requests, resize.limits))
                parts.append(_Part(container.name, "allocated", resize.allocated, {}))
        if spec.pod_requests or spec.pod_limits:
            parts.append(_Part("(pod)", "replaces", spec.pod_requests, spec.pod_limits))
        if spec.overhead:
            parts.append(_Part("(overhead)", "added", spec.overhead, {}))
        reserved = _Part("the scheduler reserves", "", pod.requests, {})
        columns: list[Column[_Part]] = [
            name_column("container", lambda part: part.name, [*parts, reserved]),
            Column("role", lambda part: [(part.role, "dim")], 9),
        ]
        for place, resource in enumerate(in_reading_order({*MEASURED_RESOURCES, *pod.requests} - {PODS})):
            for title, side in (("req", "requests"), ("limit", "limits")):
                cell = partial(_part_cell, side, resource)
                columns.append(Column(title, cell, 7, drop_priority=place, group=resource_title(resource), right=True))
        rows = [part for part in parts if row_filter(f"{part.name} {part.role}", pod.labels)]
        detail = pluralize(len(spec.containers) + len(spec.init_containers), "container")
        return Listing(
            columns, rows, lambda part: part.name, key=lambda p: p.name + p.role, total=reserved, detail=detail
        )


def _part_cell(side: str, resource: str, part: _Part) -> Line:
    amounts = getattr(part, side)
    return amount_cell(resource, amounts[resource]) if resource in amounts else NOT_APPLICABLE
