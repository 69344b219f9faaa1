"""The Quotas pane."""

from itertools import groupby

from tui.limits.columns import LIMIT_TERMS, LimitRow, limit_columns, limit_rows
from tui.quotas.queries import FAILED_CREATES, QUOTA_STATES, recount_quota
from tui.quotas.quota_page import QuotaPage
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import HelpTerm
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.status import QuotaState
from ullage.quota.warnings import quota_warnings
from widgets.columns import Column


class QuotasPane(View):
    terms = (*LIMIT_TERMS, HelpTerm("arq acrq", "AAQ's quota for one namespace; for several namespaces"))

    inputs = QUOTA_KINDS

    def __init__(self) -> None:
        super().__init__("Quotas", ListPanel("Quotas", quota_listing))


def quota_listing(context: ViewContext, row_filter: RowFilter, *, brief: bool = False) -> Listing[LimitRow[QuotaState]]:
    def kind(row: LimitRow[QuotaState]) -> str:
        return row.state.quota.short_kind

    def note(row: LimitRow[QuotaState]) -> str:
        if any(refused.is_caused_by(row.state.quota) for refused in refusing.get(row.state.quota.namespace, ())):
            return "refuses"
        return row.state.caution or ("warning" if any(quota_warnings(row.state.quota, context.snapshot)) else "")

    refusing = (
        {}
        if brief
        else {name: list(found) for name, found in groupby(context.get(FAILED_CREATES), lambda one: one.namespace)}
    )
    rows = [
        row
        for row in limit_rows(
            context.get(QUOTA_STATES),
            lambda state: state.quota.key,
            None if brief else lambda state: recount_quota(context, state.quota),
        )
        if row_filter(f"{row.name} {kind(row)} {row.resource}", row.state.quota.labels)
    ]
    columns = limit_columns("quota", "hard", rows, brief=brief)
    if not brief and any(kind(row) != "quota" for row in rows):
        columns.insert(1, Column("kind", lambda row: [(kind(row), "dim")], 5, drop_priority=1, sort=kind))
    if not brief and (longest := max((len(note(row)) for row in rows if row.is_fullest), default=0)):
        columns.append(Column("note", lambda row: [(note(row) if row.is_fullest else "", "warn")], 7, longest))
    return Listing(
        columns,
        rows,
        lambda row: row.name.lstrip("/"),
        context.empty_notice(QUOTA_KINDS, "No quotas"),
        lambda row: QuotaPage(row.state.quota),
        key=lambda row: f"{kind(row)} {row.name} {'' if brief else row.resource}",
        detail=f"{len({(kind(row), row.name) for row in rows}):,}" if rows else "",
    )
