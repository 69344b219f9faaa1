"""The Quotas pane, and a quota's page."""

from functools import partial

from tui.cells import facts, figure, name_column
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.fill_columns import fill_columns, fill_listing, others_cell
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


def quota_listing(scene: Scene, keep: Keep, *, brief: bool = False) -> Listing[QuotaState]:
    rows = [s for s in scene.quotas if keep(" ".join([s.quota.key, s.quota.short_kind, *s.hard]), s.quota.labels)]
    columns: list[Column[QuotaState]] = [
        name_column("quota", lambda state: state.quota.key, rows, least=12 if brief else 20),
        *fill_columns(lambda state: next(iter(state.fills), None), rows, "hard", brief=brief),
    ]
    if not brief:
        kind = Column[QuotaState](
            "kind", lambda s: [(s.quota.short_kind, "dim")], 5, optional=1, sort=lambda s: s.quota.short_kind
        )
        columns.insert(1, kind)
        columns.append(Column("other limits", _rest, 14, 70, optional=4))
    return Listing(
        columns,
        rows,
        lambda state: state.quota.key,
        scene.why_empty(QUOTA_INPUTS, "No quotas"),
        lambda state: QuotaPage(state.quota),
        key=lambda state: f"{state.quota.kind}/{state.quota.key}",
        detail=f"{len(rows):,}" + ("" if brief else ", each by its fullest limit") if rows else "",
    )


def _rest(state: QuotaState) -> Line:
    return [(f"{state.caveat}  " if state.caveat else "", "warn"), *others_cell(state.fills)]


class QuotaPage(View):
    inputs = QUOTA_INPUTS

    def __init__(self, quota: Quota) -> None:
        shares = [ListPanel("By namespace", self._shares)] if quota.namespaces else []
        super().__init__(quota.key, ListPanel("Limits", self._limits), TextPanel(quota.kind, self._facts), *shares)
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
