"""A table of pods, with what each requests and uses."""

from collections.abc import Mapping, Sequence
from functools import partial

from tui.nodes.cells import resource_title
from tui.pods.pod_page import PodPage
from tui.pods.status import pod_status, pod_status_cell
from tui.shell.cells import NOT_APPLICABLE, age_cell, amount_cell, amount_width, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing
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
from ullage.model.wording import format_amount
from ullage.sources.kinds import POD
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line

_RECLAIMED_NAMES = {CPU: (KATALYST_CPU, CAELUS_CPU), MEMORY: (KATALYST_MEMORY, CAELUS_MEMORY)}
"""The resources that an offline pod requests in place of CPU and memory."""
_RECLAIMED_LEGEND = [("↺", "reclaim"), (" requests reclaimed resources", "dim")]


def pod_listing(context: ViewContext, row_filter: RowFilter, pods: Sequence[Pod], if_empty: str) -> Listing[Pod]:
    """Return the table of the `pods` that match the filter."""
    rows = [pod for pod in pods if row_filter(f"{pod.key} {pod_status(pod)}", pod.labels)]
    usage_by_pod = context.snapshot.metrics.pods if context.snapshot.metrics else {}
    status_width = max((len(pod_status(pod)) for pod in rows), default=0)
    columns: list[Column[Pod]] = [
        name_column("pod", lambda pod: pod.key, rows, least=26),
        Column("state", pod_status_cell, width=8, max_width=status_width, sort=pod_status),
    ]
    for resource in MEASURED_RESOURCES:
        columns += [_request_column(resource, drop_priority=0), *_usage_columns(resource, usage_by_pod)]
    for drop_priority, resource in enumerate(_other_requested_resources(rows), start=1):
        columns.append(_request_column(resource, drop_priority))
    columns.append(
        Column(
            "age",
            lambda pod: age_cell(context.now, pod.created),
            width=4,
            drop_priority=9,
            right=True,
            sort=lambda pod: context.now - pod.created if pod.created else None,
        )
    )
    has_offline_pods = any(RECLAIMED_RESOURCES & pod.requests.keys() for pod in rows)
    return Listing(
        columns,
        rows,
        name=lambda pod: pod.key,
        notice=context.empty_notice((POD,), if_empty),
        open_row=PodPage,
        legend=_RECLAIMED_LEGEND if has_offline_pods else None,
        detail=f"{len(rows):,}",
    )


def _other_requested_resources(pods: Sequence[Pod]) -> list[str]:
    """Return what the pods request besides CPU and memory, such as GPUs."""
    requested = {resource for pod in pods for resource, amount in pod.requests.items() if amount}
    return in_reading_order(requested - {*MEASURED_RESOURCES, PODS} - RECLAIMED_RESOURCES)


def _column_width(resource: str) -> int:
    return max(amount_width(resource), len(f"{resource_title(resource)} used"))


def _request_column(resource: str, drop_priority: int) -> Column[Pod]:
    return Column(
        f"{resource_title(resource).lower()} req",
        partial(_request_cell, resource),
        width=_column_width(resource),
        drop_priority=drop_priority,
        right=True,
        sort=lambda pod: pod.requests.get(resource, 0),
    )


def _request_cell(resource: str, pod: Pod) -> Line:
    reclaimed = sum(pod.requests.get(name, 0) for name in _RECLAIMED_NAMES.get(resource, ()))
    if reclaimed:
        if resource == CPU:
            reclaimed //= UNIT  # Reclaimed CPU is requested in millicores, not in cores.
        return [(f"↺{format_amount(resource, reclaimed)}", "reclaim")]
    requested = pod.requests.get(resource)
    return amount_cell(resource, requested) if requested else NOT_APPLICABLE


def _usage_columns(resource: str, usage_by_pod: Mapping[str, Amounts]) -> list[Column[Pod]]:
    """Return the column of measured usage, and a gauge of that against the request."""

    def used(pod: Pod) -> int | None:
        return usage_by_pod.get(pod.key, {}).get(resource)

    def used_cell(pod: Pod) -> Line:
        return amount_cell(resource, used(pod)) if pod.node else NOT_APPLICABLE

    def gauge_cell(pod: Pod) -> Cell:
        amount = used(pod)
        requested = pod.requests.get(resource)
        if amount is None or not requested:
            return []
        return lambda width: gauge(width, amount / requested, 1)

    return [
        Column(
            f"{resource_title(resource).lower()} used", used_cell, width=_column_width(resource), right=True, sort=used
        ),
        Column("of req", gauge_cell, width=8, max_width=24, drop_priority=10, graphic=True),
    ]
