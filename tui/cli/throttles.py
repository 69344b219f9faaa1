from tui.cli.limits import fill_cells, fill_record
from tui.cli.report import Json, Report, any_readable, not_evaluated, number, numbers, require
from ullage.model.feed import State
from ullage.model.metrics import RATE_WINDOW
from ullage.model.resources import CPU
from ullage.model.snapshot import METRICS_INPUTS, THROTTLE_INPUTS, Input
from ullage.model.wording import age, amount, percent
from ullage.sources.source import Source
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.cfs import cpu_throttling, why_unmeasured
from ullage.throttle.status import ThrottleState, throttle_states


def report(source: Source, namespace: str | None) -> Report:
    inputs = (*THROTTLE_INPUTS, Input.PODS)
    snapshot = source.load((*inputs, Input.NAMESPACES, Input.SCHEDULER_CONFIGS))
    require(snapshot, THROTTLE_INPUTS)
    states = throttle_states(snapshot, source.now(), namespace)
    audit = ThrottleAudit(snapshot, source.now(), source.assumptions.throttler)
    missing = not_evaluated(snapshot, inputs if states else THROTTLE_INPUTS)
    table = [["THROTTLE", "RESOURCE", "USED", "RECOUNT", "THRESHOLD", "FULL", "HOLDS", "NOTE"]]
    records: list[list[object]] = [["name", "resource", "used", "recount", "threshold", "held_pods", "overridden"]]
    for state in states:
        key, recount = state.throttle.key, audit.recount_of_limits(state.throttle)
        held = None if state.holds is None else len(state.holds)
        for fill in state.fills or (None,):
            table.append([key, *fill_cells(fill, recount), "?" if held is None else str(held), state.caveat])
            records.append([key, *fill_record(fill, recount), held, state.overridden])
    rows = [_json(state, audit) for state in states]
    feed = snapshot.feed(Input.THROTTLES)
    notes = missing or ([] if states else [feed.problem if feed.state is State.ABSENT else "no throttles"])
    notes = [*notes, *(f"{row['name']}: {trap}" for row in rows for trap in row["warnings"]), *audit.assumptions]
    document = {"throttles": rows, "assumed": audit.assumptions, "not_evaluated": missing}
    return Report(document, table, records, notes, any_readable(snapshot, THROTTLE_INPUTS))


def _json(state: ThrottleState, audit: ThrottleAudit) -> Json:
    recount = audit.recount(state.throttle)
    throttle, status = state.throttle, state.throttle.status
    return {
        "name": throttle.key,
        "kind": throttle.kind,
        "throttler": throttle.throttler,
        "threshold": numbers(state.threshold),
        "overridden": state.overridden,
        "enforced_threshold": numbers(status.threshold if status else None),
        "used": numbers(status.used if status else None),
        "recount": numbers(recount.used),
        "recount_doubts": recount.doubts,
        "warnings": audit.traps(throttle),
        "throttled": status and sorted(status.throttled),
        "held": None if state.holds is None else sorted(hold.pod.key for hold in state.holds),
    }


def _cores(size: int | None, otherwise: str) -> str:
    return otherwise if size is None else amount(CPU, size)


def cpu_report(source: Source, namespace: str | None) -> Report:
    inputs = (Input.PODS, Input.PROMETHEUS)
    snapshot = source.load((*inputs, *METRICS_INPUTS))
    require(snapshot, inputs)
    found = cpu_throttling(snapshot, namespace)
    missing = not_evaluated(snapshot, inputs) if found is not None else [why_unmeasured(snapshot)]
    header = ["pod", "container", "node", "ratio", "used", "limit"]
    records = [[r.pod.key, r.container, r.pod.node, r.ratio, number(r.used), number(r.limit)] for r in found or ()]
    table = [["POD", "CONTAINER", f"THROTTLED({age(RATE_WINDOW)})", "USED", "LIMIT"]] + [
        [r.pod.key, r.container, percent(r.ratio), _cores(r.used, "?"), _cores(r.limit, "-")] for r in found or ()
    ]
    document = {
        "containers": None if found is None else [dict(zip(header, record, strict=True)) for record in records],
        "window_seconds": RATE_WINDOW.seconds,
        "not_evaluated": missing,
    }
    notes = missing or ([] if found else ["no container was throttled"])
    return Report(document, table, [header, *records], notes, found is not None and snapshot.feed(Input.PODS).has_data)
