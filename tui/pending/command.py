"""`ullage why`: why pods are pending, or whether the workloads in a manifest would run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport, Json, not_evaluated, raise_if_failed
from tui.cli.runner import print_report
from tui.cli.sources import apply_assumptions, open_source
from tui.data_column import csv_rows, table_rows
from tui.pending.columns import csv_columns, table_columns
from tui.pending.json_output import pods_as_json
from tui.pending.lookup import explain_subject, namespace_of_subject
from tui.pending.text_output import events_as_text, join_sections, workload_as_text
from ullage.errors import UllageError
from ullage.model.sync_status import SyncState
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.sources.kinds import EVENT, POD, REPLICA_SET
from ullage.sources.manifests import Manifests, read_manifests
from ullage.sources.source import Source
from ullage.sources.statuses import write_statuses
from ullage.triage.current_events import no_events_note
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.search import Fixes, find_fixes
from ullage.triage.manifest import explain_manifest
from ullage.triage.pending import pending_workloads
from ullage.triage.pending_workload import PendingWorkload

_DOCUMENT_FORMATS = ("json", "yaml")


def why(
    pod: Annotated[
        str,
        Parameter(help="NAMESPACE/NAME of a pod or any of its owners. Without it, all pending pods."),
    ] = "",
    /,
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    manifest: Annotated[
        tuple[str, ...],
        Parameter(
            alias="-f",
            allow_leading_hyphen=True,
            help="Check whether the workloads in this file would run if you applied it. - is standard input.",
        ),
    ] = (),
) -> int:
    """Explain why a pod is pending, and what would let it run.

    Exits 1 if something stops a pod, and 3 if Ullage can't tell.
    """
    if pod and manifest:
        raise UllageError("give a pod or --manifest, not both")
    # The user may have rights in the pod's own namespace only.
    source = open_source(replace(options, namespace=namespace_of_subject(pod) or options.namespace))
    try:
        manifests = read_manifests(manifest, options.namespace or source.namespace) if manifest else None
        apply_assumptions(options, source, manifests.documents if manifests else None)
        raise_if_failed(source.load(), [POD])
        if manifests:
            report = _manifest_report(source, manifests, options.namespace, output)
        elif pod:
            report = _subject_report(source, pod, options.namespace, output)
        else:
            report = _all_pending_report(source, options.namespace, output)
    finally:
        source.stop()
    return print_report(report, output, options.settings)


def _all_pending_report(source: Source, namespace: str | None, output: str) -> CommandReport:
    """Return a row for each pending workload."""
    explainer = _explainer(source)
    workloads = pending_workloads(explainer, namespace)
    missing = not_evaluated(explainer.snapshot, (POD, EVENT, REPLICA_SET))
    missing += no_events_note(explainer.snapshot)
    pods = _existing_pods_as_json(source, explainer, workloads) if output in _DOCUMENT_FORMATS else []
    report = _report(explainer, workloads, missing, pods)
    if workloads:
        return report
    note = f"no pending pods in {namespace}" if namespace else "no pending pods"
    can_see_pods = explainer.snapshot.sync_status(POD).covers(namespace or "")
    if not can_see_pods:
        note += " that Ullage can see"
    return replace(report, notes=[*report.notes, note], decided=can_see_pods)


def _subject_report(source: Source, subject: str, namespace: str | None, output: str) -> CommandReport:
    """Return the full explanation of one pod or workload, with its fixes and events."""
    explainer = _explainer(source)
    workloads, note = explain_subject(explainer, subject, namespace or source.namespace)
    pods = _existing_pods_as_json(source, explainer, workloads) if output in _DOCUMENT_FORMATS else []
    full_text = None
    if output == "table":
        sections = []
        for workload in workloads:
            fixes = find_fixes(explainer, workload, source.kubectl)
            sections += [workload_as_text(workload, fixes, source.now()), events_as_text(workload, source)]
        full_text = join_sections(*sections)
    report = _report(explainer, workloads, no_events_note(explainer.snapshot), pods, full_text)
    return replace(report, notes=[*report.notes, note]) if note else report


def _manifest_report(source: Source, manifests: Manifests, namespace: str | None, output: str) -> CommandReport:
    """Return whether the workloads in the manifests would run, once their quotas and other policies are applied."""
    manifests.apply_policies(source.store)
    policy_keys = {policy.key for _, policy in manifests.policies}
    write_statuses(source.store, source.now(), source.assumptions, only=policy_keys)
    explainer = _explainer(source)
    explanations = explain_manifest(explainer, manifests.workloads)
    workloads = [
        PendingWorkload(explanation.subject, workload.kind, explanation, pods=(), since=None)
        for workload, explanation in zip(manifests.workloads, explanations, strict=True)
    ]

    missing = [f"{name}, which may make pods" for name in manifests.unknown]
    quotas = explainer.snapshot.sync_status(RESOURCE_QUOTA)
    if quotas.state is SyncState.ABSENT:
        missing.append(quotas.problem)
    missing.append("admission webhooks and policies")

    no_fixes = Fixes()
    pods = pods_as_json(explainer, workloads, [no_fixes] * len(workloads)) if output in _DOCUMENT_FORMATS else []
    full_text = None
    if output == "table" and len(workloads) == 1:
        full_text = workload_as_text(workloads[0], no_fixes, source.now())
    report = _report(explainer, workloads, missing, pods, full_text)
    if workloads:
        return report
    can_see_pods = explainer.snapshot.sync_status(POD).covers(namespace or "")
    return replace(report, notes=[*report.notes, "the manifests create no pods"], decided=can_see_pods)


def _explainer(source: Source) -> Explainer:
    return Explainer(source.store.snapshot(), source.now(), source.assumptions)


def _existing_pods_as_json(source: Source, explainer: Explainer, workloads: Sequence[PendingWorkload]) -> list[Json]:
    """Return each pod with its fixes, sorted by name. Searching for fixes is slow, so call this only when needed."""
    fixes = [find_fixes(explainer, workload, source.kubectl) for workload in workloads]
    return sorted(pods_as_json(explainer, workloads, fixes), key=lambda pod: pod["pod"])


def _report(
    explainer: Explainer,
    workloads: Sequence[PendingWorkload],
    missing: Sequence[str],
    pods: list[Json],
    full_text: str | None = None,
) -> CommandReport:
    """Return the report. `missing` was not evaluated, `pods` is for JSON, and `full_text` replaces the table."""
    explanations = [workload.explanation for workload in workloads]
    missing = [*missing, *dict.fromkeys(text for explanation in explanations for text in explanation.not_evaluated)]
    assumed = explainer.throttles.assumptions
    notes = []
    if full_text is None:  # The full text already has the cautions.
        notes += [f"{workload.subject}: {text}" for workload in workloads for text in workload.explanation.cautions]
    notes += assumed
    notes += [f"not evaluated: {text}" for text in missing]
    return CommandReport(
        {"pods": pods, "assumed": assumed, "not_evaluated": missing},
        table=table_rows(table_columns(explainer.now), workloads),
        csv_rows=csv_rows(csv_columns(explainer.now), workloads),
        notes=notes,
        decided=all(explanation.schedulable is not None for explanation in explanations),
        answer_is_no=any(explanation.schedulable is False or explanation.crowded_out for explanation in explanations),
        text_by_format={} if full_text is None else {"table": full_text},
    )
