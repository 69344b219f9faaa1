from tui.cli.limits import fill_cells, fill_record
from tui.cli.report import Json, Report, any_readable, not_evaluated, numbers, require
from ullage.model.snapshot import QUOTA_INPUTS
from ullage.quota.status import QuotaState, quota_states
from ullage.sources.source import Source


def report(source: Source, namespace: str | None) -> Report:
    snapshot = source.load(QUOTA_INPUTS)
    require(snapshot, QUOTA_INPUTS)
    states, missing = quota_states(snapshot, namespace), not_evaluated(snapshot, QUOTA_INPUTS)
    table = [["QUOTA", "KIND", "RESOURCE", "USED", "HARD", "FULL", "NOTE"]]
    records: list[list[object]] = [["kind", "namespace", "name", "resource", "used", "hard"]]
    for state in states:
        quota = state.quota
        for fill in state.fills or (None,):
            table.append([quota.key, quota.short_kind, *fill_cells(fill), state.caveat])
            records.append([quota.kind, quota.namespace, quota.name, *fill_record(fill)])
    document = {"quotas": [_json(state) for state in states], "not_evaluated": missing}
    notes = missing or ([] if states else ["no quotas"])
    return Report(document, table, records, notes, any_readable(snapshot, QUOTA_INPUTS))


def _json(state: QuotaState) -> Json:
    quota = state.quota
    return {
        "kind": quota.kind,
        "namespace": quota.namespace,
        "name": quota.name,
        "hard": numbers(state.hard),
        "used": numbers(quota.used or None, state.hard),
        "scopes": [str(scope) for scope in quota.scopes],
        "namespaces": {name: numbers(used) for name, used in quota.shares.items()},
    }
