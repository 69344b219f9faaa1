from tui.cli.limits import fill_cells, fill_record
from tui.cli.report import Json, Report, any_readable, not_evaluated, number, numbers, require
from ullage.model.feed import State
from ullage.model.metrics import RATE_WINDOW
from ullage.model.resources import CPU
from ullage.model.snapshot import METRICS_INPUTS, THROTTLE_INPUTS, Input
from ullage.model.wording import age, amount, percent
from ullage.sources.source import Source
from ullage.throttle.cfs import cpu_throttling, why_unmeasured
from ullage.throttle.status import ThrottleState, throttle_states


def report(source: Source, namespace: str | None) -> Report:
    inputs = (*THROTTLE_INPUTS, Input.PODS)
    snapshot = source.load(inputs)
    require(snapshot, THROTTLE_INPUTS)
    states = throttle_states(snapshot, source.now(), namespace)
    missing = not_evaluated(snapshot, inputs if states else THROTTLE_INPUTS)
    table = [["THROTTLE", "RESOURCE", "USED", "THRESHOLD", "FULL", "HOLDS", "NOTE"]]
    records: list[list[object]] = [["name", "resource", "used", "threshold", "held_pods", "overridden"]]
    for state in states:
        held = None if state.holds is None else len(state.holds)
        for fill in state.fills or (None,):
            table.append([state.throttle.key, *fill_cells(fill), "?" if held is None else str(held), state.caveat])
            records.append([state.throttle.key, *fill_record(fill), held, state.overridden])
    absent = snapshot.feed(Input.THROTTLES).state is State.ABSENT
    notes = missing or ([] if states else ["kube-throttler is not installed" if absent else "no throttles"])
    document = {"throttles": [_json(state) for state in states], "not_evaluated": missing}
    return Report(document, table, records, notes, any_readable(snapshot, THROTTLE_INPUTS))


def _json(state: ThrottleState) -> Json:
    throttle, status = state.throttle, state.throttle.status
    return {
        "name": throttle.key,
        "kind": throttle.kind,
        "throttler": throttle.throttler,
        "threshold": numbers(state.threshold),
        "overridden": state.overridden,
        "enforced_threshold": numbers(status.threshold if status else None),
        "used": numbers(status.used if status else None),
        "throttled": status and sorted(status.throttled),
        "held": None if state.holds is None else sorted(hold.pod.key for hold in state.holds),
    }


def cpu_report(source: Source, namespace: str | None) -> Report:
    inputs = (Input.PODS, Input.PROMETHEUS)
    snapshot = source.load((*inputs, *METRICS_INPUTS))
    require(snapshot, inputs)
    found = cpu_throttling(snapshot, namespace)
    missing = not_evaluated(snapshot, inputs) if found is not None else [why_unmeasured(snapshot)]
    header = ["pod", "container", "node", "ratio", "used", "limit"]
    records = [[r.pod.key, r.container, r.pod.node, r.ratio, number(r.used), number(r.limit)] for r in found or ()]
    table = [["POD", "CONTAINER", f"THROTTLED({age(RATE_WINDOW)})", "USED", "LIMIT"]] + [
        [r.pod.key, r.container, percent(r.ratio), *("?" if v is None else amount(CPU, v) for v in (r.used, r.limit))]
        for r in found or ()
    ]
    document = {
        "containers": None if found is None else [dict(zip(header, record, strict=True)) for record in records],
        "window_seconds": RATE_WINDOW.seconds,
        "not_evaluated": missing,
    }
    notes = missing or ([] if found else ["no container was throttled"])
    return Report(document, table, [header, *records], notes, found is not None and snapshot.feed(Input.PODS).has_data)
