"""The columns of kube-throttler's throttles, for `ullage throttles` and for the console."""

from collections.abc import Iterable

from tui.cli.report import Json, amounts_as_json
from tui.data_column import DataColumn, json_object
from tui.limits.columns import FULLNESS, RECOUNT, RESOURCE, USED, LimitRow, limit_column, limit_rows
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.status import ThrottleState

ThrottleRow = LimitRow[ThrottleState]
ThrottleColumn = DataColumn[ThrottleRow]


def throttle_rows(states: Iterable[ThrottleState], audit: ThrottleAudit) -> list[ThrottleRow]:
    """Return a row for each resource of each throttle."""
    rows = []
    for state in states:
        rows += limit_rows(state, state.throttle.key, audit.recount_of_limits(state.throttle))
    return rows


NAME = ThrottleColumn("name", lambda row: row.name, title="throttle")
THRESHOLD = limit_column("threshold")
HELD_PODS = ThrottleColumn(
    "held_pods",
    lambda row: None if row.state.holds is None else len(row.state.holds),
    title="holds",
    text=lambda row: "?" if row.state.holds is None else str(len(row.state.holds)),
)
OVERRIDDEN = ThrottleColumn("overridden", lambda row: row.state.overridden)
NOTE = ThrottleColumn("note", lambda row: row.state.caution)

TABLE = (NAME, RESOURCE, USED, RECOUNT, THRESHOLD, FULLNESS, HELD_PODS, NOTE)
CSV = (NAME, RESOURCE, USED, RECOUNT, THRESHOLD, HELD_PODS, OVERRIDDEN)


def throttle_as_json(row: ThrottleRow, audit: ThrottleAudit) -> Json:
    """Return the whole throttle that a row belongs to. In JSON, each figure is an object keyed by resource."""
    state = row.state
    throttle = state.throttle
    status = throttle.status
    recount = audit.recount(throttle)
    return {
        **json_object([NAME], row),
        "kind": throttle.kind,
        "throttler": throttle.throttler,
        THRESHOLD.key: amounts_as_json(state.threshold),
        **json_object([OVERRIDDEN], row),
        "enforced_threshold": amounts_as_json(status.threshold if status else None),
        USED.key: amounts_as_json(status.used if status else None),
        RECOUNT.key: amounts_as_json(recount.used),
        "recount_doubts": recount.incomplete_because,
        "warnings": audit.warnings(throttle),
        "throttled": sorted(status.throttled) if status else None,
        "held": None if state.holds is None else sorted(hold.pod.key for hold in state.holds),
    }
