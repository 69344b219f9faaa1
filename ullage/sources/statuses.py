"""Fills in the statuses that controllers would write, where there are no controllers: files, manifests, the demo."""

from collections.abc import Container
from datetime import datetime

from ullage.model.assumptions import Assumptions
from ullage.model.record import Object
from ullage.registry import features
from ullage.sources.store import Store


def write_statuses(
    store: Store,
    now: datetime,
    assumptions: Assumptions,
    *,
    overwrite: bool = False,
    only: Container[str] | None = None,
) -> None:
    """Have each feature compute a status for its objects that have none, or with `overwrite` for all of them.

    `only` limits this to the objects with these keys.
    """

    def needs_status(record: Object, has_status: bool) -> bool:
        return (overwrite or not has_status) and (only is None or record.key in only)

    for feature in features():
        if feature.write_statuses:
            feature.write_statuses(store, now, assumptions, needs_status)
