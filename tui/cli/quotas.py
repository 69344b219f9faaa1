from collections.abc import Iterable

from tui.cli.limits import fill_cells, fill_record
from tui.cli.report import Json, Report, any_readable, not_evaluated, number, numbers, require
from ullage.model.resources import Amounts, in_reading_order
from ullage.model.snapshot import MACHINE_INPUTS, QUOTA_INPUTS, Input
from ullage.model.wording import listed
from ullage.quota.audit import QuotaAudit, aaq_doubts
from ullage.quota.ledger import Entry
from ullage.quota.status import QuotaState, quota_states
from ullage.quota.traps import traps
from ullage.sources.source import Source

_Rows = tuple[list[list[str]], list[list[object]]]


def report(source: Source, namespace: str | None, *, with_charges: bool) -> Report:
    snapshot = source.load((*QUOTA_INPUTS, *MACHINE_INPUTS, Input.PODS, Input.NAMESPACES, Input.AAQ))
    require(snapshot, (*QUOTA_INPUTS, *[Input.PODS] * with_charges))
    states, missing = quota_states(snapshot, namespace), not_evaluated(snapshot, QUOTA_INPUTS)
    charged = sorted(name for name in snapshot.pods.groups if with_charges and namespace in (None, name))
    audit = source.assumptions.quota_counter()(snapshot, source.now(), also=charged)
    rows = [_json(state, audit) for state in states]
    document: Json = {"quotas": rows, "not_evaluated": missing}
    remarks = [f"{row['namespace']}/{row['name']}: {text}" for row in rows for text in row["warnings"]]
    remarks += dict.fromkeys(f"recount: {doubt}" for row in rows for doubt in row["recount_doubts"])
    if not with_charges:
        nothing = snapshot.feed(Input.QUOTAS).problem or f"no quotas{f' in {namespace}' if namespace else ''}"
        notes = [*missing, *remarks] if states else missing or [nothing]
        return Report(document, *_limits(states, audit), notes, any_readable(snapshot, QUOTA_INPUTS))
    entries = [entry for name in charged for _, entry in sorted(audit.entries[name].items())]
    missing += not_evaluated(snapshot, (Input.PODS, *MACHINE_INPUTS))
    missing += aaq_doubts(snapshot, source.assumptions.sidecars)
    missing += dict.fromkeys(error for entry in entries for error in entry.aaq.errors)
    document["charges"] = {
        e.pod.key: {
            "kubernetes": numbers(e.kubernetes),
            "aaq": numbers(e.aaq.amounts),
            "calculators": e.aaq.calculators,
        }
        for e in entries
    }
    return Report(document, *_charges(entries), missing, snapshot.feed(Input.PODS).has_data)


def _limits(states: Iterable[QuotaState], audit: QuotaAudit) -> _Rows:
    table = [["QUOTA", "KIND", "RESOURCE", "USED", "RECOUNT", "HARD", "FULL", "NOTE"]]
    records: list[list[object]] = [["kind", "namespace", "name", "resource", "used", "recount", "hard"]]
    for state in states:
        quota, recount = state.quota, audit.recount(state.quota)
        for fill in state.fills or (None,):
            table.append([quota.key, quota.short_kind, *fill_cells(fill, recount), state.caveat])
            records.append([quota.kind, quota.namespace, quota.name, *fill_record(fill, recount)])
    return table, records


def _charges(entries: Iterable[Entry]) -> _Rows:
    table = [["POD", "CALCULATOR", "KUBERNETES", "AAQ"]]
    records: list[list[object]] = [["pod", "calculator", "resource", "kubernetes", "aaq"]]
    for entry in entries:
        stock, aaq, calculator = entry.kubernetes, entry.aaq.amounts, " + ".join(entry.aaq.calculators) or "gated"
        brief = [listed(_telling(amounts)) for amounts in (stock, aaq)]
        table.append([entry.pod.key, calculator, brief[0], "the same" if aaq == stock else brief[1] or "nothing"])
        for key in in_reading_order({*stock, *aaq}):
            records.append([entry.pod.key, calculator, key, number(stock.get(key, 0)), number(aaq.get(key, 0))])
    return table, records


def _telling(amounts: Amounts) -> Amounts:
    """Without the keys that repeat another, or that every pod pays."""
    repeats = {key.removeprefix("requests.") for key in amounts if key.startswith("requests.")} | {"pods", "count/pods"}
    return {key.removeprefix("requests."): size for key, size in amounts.items() if key not in repeats} or amounts


def _json(state: QuotaState, audit: QuotaAudit) -> Json:
    quota, recount = state.quota, audit.recount(state.quota)
    return {
        "kind": quota.kind,
        "namespace": quota.namespace,
        "name": quota.name,
        "hard": numbers(state.hard),
        "used": numbers(quota.used, state.hard),
        "recount": numbers(recount.used, state.hard),
        "recount_doubts": recount.doubts,
        "warnings": list(traps(quota, audit.snapshot)),
        "scopes": [str(scope) for scope in quota.scopes],
        "namespaces": {name: numbers(used) for name, used in quota.shares.items()},
    }
