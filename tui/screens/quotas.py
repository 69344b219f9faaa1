"""The Quotas pane, and a quota's page."""

from functools import partial

from tui.cells import facts, figure, name_column
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.fill_columns import LimitRow, fill_listing, limit_columns, limit_rows
from tui.view import View
from ullage.model.limits import Fill
from ullage.model.quota import Quota
from ullage.model.snapshot import QUOTA_INPUTS
from ullage.quota.status import QuotaState
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line


class Quotas(View):
    inputs = QUOTA_INPUTS

    def __init__(self) -> None:
        super().__init__("Quotas", ListPanel("Quotas", quota_listing))


def quota_listing(scene: Scene, keep: Keep, *, brief: bool = False) -> Listing[LimitRow[QuotaState]]:
    def kind(row: LimitRow[QuotaState]) -> str:
        return row.state.quota.short_kind

    rows = [
        row
        for row in limit_rows(scene.quotas, lambda state: state.quota.key, brief=brief)
        if keep(f"{row.name} {kind(row)} {row.resource}", row.state.quota.labels)
    ]
    columns = limit_columns("quota", "hard", rows, brief=brief)
    if not brief and any(kind(row) != "quota" for row in rows):
        columns.insert(1, Column("kind", lambda row: [(kind(row) * row.fullest, "dim")], 5, optional=1, sort=kind))
    if not brief and (longest := max((len(row.state.caveat) for row in rows), default=0)):
        columns.append(Column("note", lambda row: [(row.state.caveat * row.fullest, "warn")], 9, longest))
    return Listing(
        columns,
        rows,
        lambda row: row.name.lstrip("/"),
        scene.why_empty(QUOTA_INPUTS, "No quotas"),
        lambda row: QuotaPage(row.state.quota),
        key=lambda row: f"{kind(row)} {row.name} {'' if brief else row.resource}",
        detail=f"{len({(kind(row), row.name) for row in rows}):,}" if rows else "",
    )


class QuotaPage(View):
    inputs = QUOTA_INPUTS

    def __init__(self, quota: Quota) -> None:
        shares = [ListPanel("By namespace", self._shares)] if quota.namespaces else []
        limits = ListPanel("Limits", self._limits, snug=bool(shares))
        super().__init__(quota.key, TextPanel(quota.kind, self._facts, snug=True), limits, *shares)
        self._kind = quota.kind

    def _state(self, scene: Scene) -> QuotaState | None:
        return next((s for s in scene.quotas if (s.quota.kind, s.quota.key) == (self._kind, self.heading)), None)

    def _limits(self, scene: Scene, keep: Keep) -> Listing[Fill]:
        state = self._state(scene)
        notice = ("Nothing is limited.", "dim") if state else scene.why_empty(QUOTA_INPUTS, "It is gone")
        return fill_listing(state.fills if state else (), keep, "hard", notice)

    def _facts(self, scene: Scene) -> Drawing:
        state = self._state(scene)
        if state is None:
            return facts([])
        quota, selector = state.quota, state.quota.namespaces
        covers = f"namespace {quota.namespace}"
        if selector:
            terms = [str(selector.labels or ""), *(f"annotation {k}={v}" for k, v in selector.annotations.items())]
            covers = f"namespaces with {' and '.join(filter(None, terms))}" if any(terms) else "every namespace"
        return facts(
            [
                ("Note", state.caveat, "warn"),
                ("Covers", covers, ""),
                ("Scopes", ", ".join(map(str, quota.scopes)) or "none: every pod counts", ""),
                ("Source", "the quota's status, which is what admission reads", "dim"),
            ]
        )

    def _shares(self, scene: Scene, keep: Keep) -> Listing[str]:
        state = self._state(scene)
        shares = state.quota.shares if state else {}

        def used(resource: str, namespace: str) -> int | None:
            return shares[namespace].get(resource)

        def cell(resource: str, namespace: str) -> Line:
            return figure(resource, used(resource, namespace))

        rows = [namespace for namespace in sorted(shares) if keep(namespace, {})]
        columns = [name_column("namespace", str, rows)] + [
            Column(name, partial(cell, name), max(6, len(name)), optional=at, right=True, sort=partial(used, name))
            for at, name in enumerate(fill.resource for fill in (state.fills if state else ()))
        ]
        return Listing(columns, rows, str, ("Its status lists no namespace.", "dim"))
