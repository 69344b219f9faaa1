from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport, not_evaluated, raise_if_failed
from tui.cli.runner import print_report
from tui.cli.sources import apply_assumptions, open_source
from tui.pending.output import WorkloadWithFixes, pods_as_json, workload_as_text
from ullage.errors import UllageError
from ullage.model.sync_status import SyncState
from ullage.model.wording import format_age
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.sources.kinds import EVENT, POD, REPLICA_SET, WORKLOAD_KINDS
from ullage.sources.manifests import Manifests, read_manifests
from ullage.sources.source import Source
from ullage.sources.statuses import write_statuses
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.search import find_fixes
from ullage.triage.manifest import explain_manifest
from ullage.triage.pending import group_pending_pods, pending_workloads, waiting_pods, workload_of_failed_create
from ullage.triage.pending_workload import PendingWorkload

_KUBECTL_KINDS = ("pod", "po", "deployment", "deploy", "statefulset", "sts", "daemonset", "ds", "job")


def why(
    pod: Annotated[
        str, Parameter(help="NAMESPACE/NAME of a pod or a workload. Without it, every pending pod is explained.")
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
        report = why_report(source, pod, options.namespace, manifests, output)
    finally:
        source.stop()
    return print_report(report, output, options.settings)


def why_report(
    source: Source, subject: str, namespace: str | None, manifests: Manifests | None, form: str
) -> CommandReport:
    raise_if_failed(source.load(), [POD])
    if manifests:
        manifests.apply_policies(source.store)
        changed = {record.key for _, record in manifests.policies}
        write_statuses(source.store, source.now(), source.assumptions, only=changed)
    snapshot = source.store.snapshot()
    judge, missing, found = Explainer(snapshot, source.now(), source.assumptions), [], list[PendingWorkload]()
    if manifests:
        explanations = zip(manifests.workloads, explain_manifest(judge, manifests.workloads), strict=True)
        found = [PendingWorkload(one.subject, proposal.kind, one, (), None) for proposal, one in explanations]
        missing += [f"{name}, which may make pods" for name in manifests.unknown]
        missing += (
            [snapshot.sync_status(RESOURCE_QUOTA).problem]
            if snapshot.sync_status(RESOURCE_QUOTA).state is SyncState.ABSENT
            else []
        )
        missing.append("admission webhooks and policies")
    elif subject:
        found = _named(judge, subject, namespace or source.namespace)
    else:
        found = pending_workloads(judge, namespace)
        missing += not_evaluated(snapshot, (POD, EVENT, REPLICA_SET))
    in_full = bool(subject) or (bool(manifests) and len(found) == 1)
    answers = [WorkloadWithFixes(wait) for wait in found]
    if not manifests and (in_full or form in ("json", "yaml")):
        answers = [replace(one, fixes=find_fixes(judge, one.workload, source.kubectl)) for one in answers]
    missing += dict.fromkeys(text for wait in found for text in wait.explanation.not_evaluated)
    assumed, prose = judge.throttles.assumptions, {}
    notes = [*assumed, *(f"not evaluated: {text}" for text in missing)]
    if in_full and form == "table":
        prose["table"] = "\n".join(workload_as_text(one, source) for one in answers)
    else:
        notes = [*(f"{wait.subject}: {caveat}" for wait in found for caveat in wait.explanation.cautions), *notes]
    if not found:
        notes.append(f"nothing {f'of {subject} ' * bool(subject)}waits{f' in {namespace}' if namespace else ''}")
    verdicts = {wait.explanation.schedulable for wait in found}
    decided = None not in verdicts and bool(found or subject or snapshot.sync_status(POD).covers(namespace or ""))
    refused = False in verdicts or any(wait.explanation.crowded_out for wait in found)
    rows = pods_as_json(judge, answers) if form in ("json", "yaml") else []
    rows = rows if manifests else sorted(rows, key=lambda row: row["pod"])
    document = {"pods": rows, "assumed": assumed, "not_evaluated": missing}
    return CommandReport(document, list(_table(found, judge)), list(_records(found)), notes, decided, refused, prose)


def namespace_of_subject(subject: str) -> str | None:
    namespace = subject.rpartition("/")[0]
    return None if namespace in ("", *_KUBECTL_KINDS) else namespace


def _named(judge: Explainer, subject: str, own_namespace: str) -> list[PendingWorkload]:
    """A pod, or else a workload's pods that wait or are refused."""
    snapshot, (namespace, _, name) = judge.snapshot, subject.rpartition("/")
    if not namespace or (namespace in _KUBECTL_KINDS and namespace not in snapshot.pods.groups):
        namespace = own_namespace
    if pod := snapshot.pods.get(namespace, name):
        return group_pending_pods(judge, [pod])
    key = f"{namespace}/{name}"
    refused = [workload_of_failed_create(judge, one) for one in judge.failed_creates if one.key == key]
    if not (refused or any(pod.workload == name for pod in snapshot.pods.by_name(namespace))):
        feed = snapshot.sync_status(POD)
        if idle := next(filter(None, (snapshot.index(kind).get(namespace, name) for kind in WORKLOAD_KINDS)), None):
            why = "is paused" if idle.paused else "has made none yet" if idle.wanted else "wants none"
            raise UllageError(f"{idle.kind} {key} has no pods: it {why}")
        raise UllageError(f"there is no pod or workload {key}" if feed.covers(namespace) else feed.problem)
    return refused + group_pending_pods(
        judge, (pod for pod in waiting_pods(snapshot, namespace) if pod.workload == name)
    )


def _table(found: Sequence[PendingWorkload], judge: Explainer) -> Iterator[list[str]]:
    yield ["WORKLOAD", "PODS", "FOR", "STATE", "WHY"]
    for wait in found:
        one, lasted = wait.explanation, format_age(judge.now - wait.since) if wait.since else "-"
        cause = f"{one.passing:,} pass, then {one.cause}" if one.passing and one.blocked else one.cause
        if one.crowded_out:
            cause += f"; but with the objects before it: {one.crowded_out}"
        yield [wait.subject, f"{wait.count:,}", lasted, one.obstacle, cause]


def _records(found: Sequence[PendingWorkload]) -> Iterator[list[object]]:
    yield ["workload", "pods", "since", "schedulable", "state", "admission", "throttles", "passing", "cause"]
    for wait in found:
        one, since = wait.explanation, wait.since and wait.since.isoformat()
        standing = [one.schedulable, one.obstacle, one.admission, _throttles(one), one.passing, one.cause]
        yield [wait.subject, wait.count, since, *standing]


def _throttles(explanation: Explanation) -> str:
    return " ".join(f"{check.throttle.key}={check.verdict}" for check in explanation.checks)
