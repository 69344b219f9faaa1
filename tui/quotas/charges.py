"""The "Charged" panel, which shows who uses up a quota: by namespace, then by workload, then by pod."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from tui.pods.pod_page import PodPage
from tui.quotas.queries import QUOTA_AUDIT, current_quota_state, recount_quota
from tui.shell.cells import amount_cell, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from ullage.model.limits import Recount
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, total
from ullage.model.wording import pluralize, short_limit_name
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.ledger import PodCharges
from ullage.quota.status import QuotaState
from ullage.sources.kinds import POD
from widgets.columns import Column

_Level = Literal["namespace", "workload", "pod"]


class _ChargeRow(NamedTuple):
    """What one namespace, workload or pod is charged."""

    key: str
    pods: Sequence[PodCharges]
    amounts: Amounts


class _ChargesPage(View):
    """The charges inside one row of the panel: a namespace's workloads, or a workload's pods."""

    inputs = (*QUOTA_KINDS, POD)

    def __init__(self, quota: Quota, level: _Level, parent: str) -> None:
        super().__init__(parent, ListPanel("Charged", partial(_listing, quota, level, parent)))


def charges_panel(quota: Quota) -> ListPanel[_ChargeRow]:
    """Return the panel for a quota's page. It lists namespaces for a cluster-wide quota, and otherwise workloads."""
    level: _Level = "namespace" if quota.namespaces else "workload"
    return ListPanel("Charged", partial(_listing, quota, level, ""))


def _listing(
    quota: Quota, level: _Level, parent: str, context: ViewContext, row_filter: RowFilter
) -> Listing[_ChargeRow]:
    """Return the charges added up by `level`. `parent` is the namespace or workload that was opened, if any."""
    state = current_quota_state(context, quota)
    audit = context.get(QUOTA_AUDIT)
    recount = recount_quota(context, quota)
    if state is None or audit is None or recount.used is None:
        return _listing_from_status(state, row_filter, recount)
    resources = [usage.resource for usage in state.usages if usage.resource in recount.used]
    rows = _add_up(audit.charged(state.quota), quota, level, parent, row_filter)
    rows.sort(key=lambda row: ([-row.amounts.get(resource, 0) for resource in resources], row.key))

    columns = [name_column(level, lambda row: row.key, rows)]
    if level != "pod":
        columns.append(Column("count", lambda row: [(f"{len(row.pods):,}", "dim")], width=5, right=True))
    columns += _amount_columns(resources)
    if quota.is_aaq:
        columns.append(Column("calculator", lambda row: [(_calculator_names(row), "dim")], width=10, max_width=50))

    def open_row(row: _ChargeRow) -> View:
        if level == "pod":
            return PodPage(row.pods[0].pod)
        return _ChargesPage(quota, "workload" if level == "namespace" else "pod", row.key)

    return Listing(
        columns,
        rows,
        name=lambda row: row.key,
        notice=("No pod is charged to this quota.", "dim"),
        open_row=open_row,
        detail=f"{pluralize(len(rows), level)}, largest first" if rows else "",
    )


def _add_up(
    pod_charges: Iterable[PodCharges], quota: Quota, level: _Level, parent: str, row_filter: RowFilter
) -> list[_ChargeRow]:
    parent_level: _Level = "workload" if level == "pod" else "namespace"
    groups = defaultdict(list)
    for charges in pod_charges:
        pod = charges.pod
        if parent and _key_at(parent_level, pod) != parent:
            continue
        if row_filter(f"{pod.key} {' '.join(charges.aaq.calculators)}", pod.labels):
            groups[_key_at(level, pod)].append(charges)
    return [_ChargeRow(key, pods, total(pod.usage_for(quota) for pod in pods)) for key, pods in groups.items()]


def _key_at(level: _Level, pod: Pod) -> str:
    match level:
        case "namespace":
            return pod.namespace
        case "workload":
            return f"{pod.namespace}/{pod.workload}"
    return pod.key


def _listing_from_status(state: QuotaState | None, row_filter: RowFilter, recount: Recount) -> Listing[_ChargeRow]:
    """Return each namespace's share as a cluster-wide quota's status reports it, for when pods can't be counted."""
    notice = (f"? Unknown: {', '.join(recount.incomplete_because)}.", "warn")
    if state is None:
        return Listing.empty(notice)
    shares = sorted(state.quota.shares.items())
    rows = [_ChargeRow(namespace, (), used) for namespace, used in shares if row_filter(namespace)]
    columns = [name_column("namespace", lambda row: row.key, rows)]
    columns += _amount_columns([usage.resource for usage in state.usages])
    return Listing(columns, rows, name=lambda row: row.key, notice=notice)


def _amount_columns(resources: Sequence[str]) -> list[Column[_ChargeRow]]:
    """Return a column for each resource. A narrow terminal drops the last ones first."""
    return [_amount_column(resource, index) for index, resource in enumerate(resources)]


def _amount_column(resource: str, drop_priority: int) -> Column[_ChargeRow]:
    def charged(row: _ChargeRow) -> int:
        return row.amounts.get(resource, 0)

    title = short_limit_name(resource)
    return Column(
        title,
        lambda row: amount_cell(resource, charged(row), "" if charged(row) else "dim"),
        width=max(6, len(title)),
        drop_priority=drop_priority,
        right=True,
        sort=charged,
    )


def _calculator_names(row: _ChargeRow) -> str:
    """Return the AAQ calculators that worked out the row's charges."""
    names = {name for charges in row.pods for name in charges.aaq.calculators or ["none while gated"]}
    return ", ".join(sorted(names))
