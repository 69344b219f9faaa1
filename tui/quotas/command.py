from collections.abc import Iterable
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
from ullage.model.resources import Amounts, in_reading_order
from ullage.model.wording import format_amounts
from ullage.quota.audit import QuotaAudit, quota_counter, why_aaq_incomplete
from ullage.quota.kinds import AAQ_CONFIG, QUOTA_KINDS, RESOURCE_QUOTA, VM_KINDS
from ullage.quota.ledger import PodCharges
from ullage.quota.status import QuotaState, quota_states
from ullage.quota.warnings import quota_warnings
from ullage.sources.kinds import NAMESPACE, POD
from ullage.sources.source import Source

_Rows = tuple[list[list[str]], list[list[object]]]


def quotas(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    charges: Annotated[
        bool,
        Parameter(help="Instead, list what Kubernetes and application-aware-quota (AAQ) each charge for every pod."),
    ] = False,
) -> int:
    """Show how much of each quota is used, fullest first."""
    return run_report(options, output, lambda source: quotas_report(source, options.namespace, with_charges=charges))


def quotas_report(source: Source, namespace: str | None, *, with_charges: bool) -> CommandReport:
    snapshot = source.load((*QUOTA_KINDS, *VM_KINDS, POD, NAMESPACE, AAQ_CONFIG))
    raise_if_failed(snapshot, (*QUOTA_KINDS, *[POD] * with_charges))
    states, missing = quota_states(snapshot, namespace), not_evaluated(snapshot, QUOTA_KINDS)
    charged = sorted(name for name in snapshot.pods.groups if with_charges and namespace in (None, name))
    audit = quota_counter(source.assumptions)(snapshot, source.now(), also=charged)
    rows = [_json(state, audit) for state in states]
    document: Json = {"quotas": rows, "not_evaluated": missing}
    remarks = [f"{row['namespace']}/{row['name']}: {text}" for row in rows for text in row["warnings"]]
    remarks += dict.fromkeys(f"recount: {doubt}" for row in rows for doubt in row["recount_doubts"])
    if not with_charges:
        nothing = snapshot.sync_status(RESOURCE_QUOTA).problem or f"no quotas{f' in {namespace}' if namespace else ''}"
        notes = [*missing, *remarks] if states else missing or [nothing]
        return CommandReport(document, *_limits(states, audit), notes, any_readable(snapshot, QUOTA_KINDS))
    entries = [entry for name in charged for _, entry in sorted(audit.entries[name].items())]
    missing += not_evaluated(snapshot, (POD, *VM_KINDS))
    missing += why_aaq_incomplete(snapshot, source.assumptions.sidecars)
    missing += dict.fromkeys(error for entry in entries for error in entry.aaq.errors)
    document["charges"] = {
        e.pod.key: {
            "kubernetes": amounts_as_json(e.kubernetes),
            "aaq": amounts_as_json(e.aaq.amounts),
            "calculators": e.aaq.calculators,
        }
        for e in entries
    }
    return CommandReport(document, *_charges(entries), missing, snapshot.sync_status(POD).has_data)


def _limits(states: Iterable[QuotaState], audit: QuotaAudit) -> _Rows:
    table = [["QUOTA", "KIND", "RESOURCE", "USED", "RECOUNT", "HARD", "FULL", "NOTE"]]
    records: list[list[object]] = [["kind", "namespace", "name", "resource", "used", "recount", "hard"]]
    for state in states:
        quota, recount = state.quota, audit.recount(state.quota)
        for fill in state.usages or (None,):
            table.append([quota.key, quota.short_kind, *limit_table_cells(fill, recount), state.caution])
            records.append([quota.kind, quota.namespace, quota.name, *limit_csv_cells(fill, recount)])
    return table, records


def _charges(entries: Iterable[PodCharges]) -> _Rows:
    table = [["POD", "CALCULATOR", "KUBERNETES", "AAQ"]]
    records: list[list[object]] = [["pod", "calculator", "resource", "kubernetes", "aaq"]]
    for entry in entries:
        stock, aaq, calculator = entry.kubernetes, entry.aaq.amounts, " + ".join(entry.aaq.calculators) or "gated"
        brief = [format_amounts(_telling(amounts)) for amounts in (stock, aaq)]
        table.append([entry.pod.key, calculator, brief[0], "the same" if aaq == stock else brief[1] or "nothing"])
        for key in in_reading_order({*stock, *aaq}):
            records.append(
                [entry.pod.key, calculator, key, in_base_units(stock.get(key, 0)), in_base_units(aaq.get(key, 0))]
            )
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
        "hard": amounts_as_json(state.hard),
        "used": amounts_as_json(quota.used, state.hard),
        "recount": amounts_as_json(recount.used, state.hard),
        "recount_doubts": recount.incomplete_because,
        "warnings": list(quota_warnings(quota, audit.snapshot)),
        "scopes": [str(scope) for scope in quota.scopes],
        "namespaces": {name: amounts_as_json(used) for name, used in quota.shares.items()},
    }
