from typing import Annotated

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import (
    CommandReport,
    Json,
    amounts_as_json,
    any_readable,
    in_base_units,
    not_evaluated,
    raise_if_failed,
)
from tui.cli.runner import run_report
from tui.limits.output import limit_csv_cells, limit_table_cells
from ullage.model.metrics import METRICS_INPUTS, PROMETHEUS, RATE_WINDOW
from ullage.model.resources import CPU
from ullage.model.sync_status import SyncState
from ullage.model.wording import format_age, format_amount, percent
from ullage.sources.kinds import NAMESPACE, POD
from ullage.sources.source import Source
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.cfs import cpu_throttling, why_unmeasured
from ullage.throttle.kinds import SCHEDULER_CONFIG, THROTTLE, THROTTLE_KINDS
from ullage.throttle.status import ThrottleState, throttle_states


def throttles(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    cpu: Annotated[
        bool, Parameter(help="Instead, list the containers that their CPU limit slows down. This needs Prometheus.")
    ] = False,
) -> int:
    """Show kube-throttler's Throttles and ClusterThrottles, and how much of each threshold is used."""
    build_report = cpu_throttling_report if cpu else throttles_report
    return run_report(options, output, lambda source: build_report(source, options.namespace))


def throttles_report(source: Source, namespace: str | None) -> CommandReport:
    inputs = (*THROTTLE_KINDS, POD)
    snapshot = source.load((*inputs, NAMESPACE, SCHEDULER_CONFIG))
    raise_if_failed(snapshot, THROTTLE_KINDS)
    states = throttle_states(snapshot, source.now(), namespace)
    audit = ThrottleAudit(snapshot, source.now(), source.assumptions.throttler)
    missing = not_evaluated(snapshot, inputs if states else THROTTLE_KINDS)
    table = [["THROTTLE", "RESOURCE", "USED", "RECOUNT", "THRESHOLD", "FULL", "HOLDS", "NOTE"]]
    records: list[list[object]] = [["name", "resource", "used", "recount", "threshold", "held_pods", "overridden"]]
    for state in states:
        key, recount = state.throttle.key, audit.recount_of_limits(state.throttle)
        held = None if state.holds is None else len(state.holds)
        for fill in state.usages or (None,):
            table.append([key, *limit_table_cells(fill, recount), "?" if held is None else str(held), state.caution])
            records.append([key, *limit_csv_cells(fill, recount), held, state.overridden])
    rows = [_json(state, audit) for state in states]
    feed = snapshot.sync_status(THROTTLE)
    notes = missing or ([] if states else [feed.problem if feed.state is SyncState.ABSENT else "no throttles"])
    notes = [*notes, *(f"{row['name']}: {trap}" for row in rows for trap in row["warnings"]), *audit.assumptions]
    document = {"throttles": rows, "assumed": audit.assumptions, "not_evaluated": missing}
    return CommandReport(document, table, records, notes, any_readable(snapshot, THROTTLE_KINDS))


def _json(state: ThrottleState, audit: ThrottleAudit) -> Json:
    recount = audit.recount(state.throttle)
    throttle, status = state.throttle, state.throttle.status
    return {
        "name": throttle.key,
        "kind": throttle.kind,
        "throttler": throttle.throttler,
        "threshold": amounts_as_json(state.threshold),
        "overridden": state.overridden,
        "enforced_threshold": amounts_as_json(status.threshold if status else None),
        "used": amounts_as_json(status.used if status else None),
        "recount": amounts_as_json(recount.used),
        "recount_doubts": recount.incomplete_because,
        "warnings": audit.warnings(throttle),
        "throttled": status and sorted(status.throttled),
        "held": None if state.holds is None else sorted(hold.pod.key for hold in state.holds),
    }


def _cores(size: int | None, otherwise: str) -> str:
    return otherwise if size is None else format_amount(CPU, size)


def cpu_throttling_report(source: Source, namespace: str | None) -> CommandReport:
    inputs = (POD, PROMETHEUS)
    snapshot = source.load((*inputs, *METRICS_INPUTS))
    raise_if_failed(snapshot, inputs)
    found = cpu_throttling(snapshot, namespace)
    missing = not_evaluated(snapshot, inputs) if found is not None else [why_unmeasured(snapshot)]
    header = ["pod", "container", "node", "ratio", "used", "limit"]
    records = [
        [r.pod.key, r.container, r.pod.node, r.ratio, in_base_units(r.used), in_base_units(r.limit)]
        for r in found or ()
    ]
    table = [["POD", "CONTAINER", f"THROTTLED({format_age(RATE_WINDOW)})", "USED", "LIMIT"]] + [
        [r.pod.key, r.container, percent(r.ratio), _cores(r.used, "?"), _cores(r.limit, "-")] for r in found or ()
    ]
    document = {
        "containers": None if found is None else [dict(zip(header, record, strict=True)) for record in records],
        "window_seconds": RATE_WINDOW.seconds,
        "not_evaluated": missing,
    }
    notes = missing or ([] if found else ["no container was throttled"])
    return CommandReport(
        document, table, [header, *records], notes, found is not None and snapshot.sync_status(POD).has_data
    )
