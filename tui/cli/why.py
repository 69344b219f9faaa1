from collections.abc import Iterator, Sequence
from dataclasses import replace

from tui.cli.explained import Explained, as_json, as_text
from tui.cli.report import Report, not_evaluated, require
from ullage.errors import UllageError
from ullage.model.feed import State
from ullage.model.snapshot import WORKLOAD_INPUTS, Input
from ullage.model.wording import age
from ullage.sources.manifests import Manifests
from ullage.sources.source import Source
from ullage.sources.statuses import write_statuses
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.search import find_fixes
from ullage.triage.pods import waiting_pods
from ullage.triage.rollout import judge_manifest
from ullage.triage.wait import Wait
from ullage.triage.waits import grouped, refused_wait, waits
from ullage.triage.why import Judge

_KUBECTL_KINDS = ("pod", "po", "deployment", "deploy", "statefulset", "sts", "daemonset", "ds", "job")


def report(source: Source, subject: str, namespace: str | None, manifests: Manifests | None, form: str) -> Report:
    require(source.load(), [Input.PODS])
    if manifests:
        manifests.apply_rules(source.store)
        changed = {record.key for _, record in manifests.rules}
        write_statuses(source.store, source.now(), source.assumptions, only=changed)
    snapshot = source.store.snapshot()
    judge, missing, found = Judge(snapshot, source.now(), source.assumptions), [], list[Wait]()
    if manifests:
        explanations = zip(manifests.proposals, judge_manifest(judge, manifests.proposals), strict=True)
        found = [Wait(one.subject, proposal.kind, one, (), None) for proposal, one in explanations]
        missing += [f"{name}, which may make pods" for name in manifests.unknown]
        missing += [snapshot.feed(Input.QUOTAS).problem] if snapshot.feed(Input.QUOTAS).state is State.ABSENT else []
        missing.append("admission webhooks and policies")
    elif subject:
        found = _named(judge, subject, namespace or source.namespace)
    else:
        found = waits(judge, namespace)
        missing += not_evaluated(snapshot, (Input.PODS, Input.EVENTS, Input.REPLICA_SETS))
    in_full = bool(subject) or (bool(manifests) and len(found) == 1)
    answers = [Explained(wait) for wait in found]
    if not manifests and (in_full or form in ("json", "yaml")):
        answers = [replace(one, fixes=find_fixes(judge, one.wait, source.kubectl)) for one in answers]
    missing += dict.fromkeys(text for wait in found for text in wait.explanation.not_evaluated)
    assumed, prose = judge.throttles.assumptions, {}
    notes = [*assumed, *(f"not evaluated: {text}" for text in missing)]
    if in_full and form == "table":
        prose["table"] = "\n".join(as_text(one, source) for one in answers)
    else:
        notes = [*(f"{wait.subject}: {caveat}" for wait in found for caveat in wait.explanation.caveats), *notes]
    if not found:
        notes.append(f"nothing {f'of {subject} ' * bool(subject)}waits{f' in {namespace}' if namespace else ''}")
    verdicts = {wait.explanation.schedulable for wait in found}
    decided = None not in verdicts and bool(found or subject or snapshot.feed(Input.PODS).covers(namespace or ""))
    refused = False in verdicts or any(wait.explanation.crowded_out for wait in found)
    rows = as_json(judge, answers) if form in ("json", "yaml") else []
    rows = rows if manifests else sorted(rows, key=lambda row: row["pod"])
    document = {"pods": rows, "assumed": assumed, "not_evaluated": missing}
    return Report(document, list(_table(found, judge)), list(_records(found)), notes, decided, refused, prose)


def namespace_in(subject: str) -> str | None:
    namespace = subject.rpartition("/")[0]
    return None if namespace in ("", *_KUBECTL_KINDS) else namespace


def _named(judge: Judge, subject: str, own_namespace: str) -> list[Wait]:
    """A pod, or else a workload's pods that wait or are refused."""
    snapshot, (namespace, _, name) = judge.snapshot, subject.rpartition("/")
    if not namespace or (namespace in _KUBECTL_KINDS and namespace not in snapshot.pods.groups):
        namespace = own_namespace
    if pod := snapshot.pods.get(namespace, name):
        return grouped(judge, [pod])
    key = f"{namespace}/{name}"
    refused = [refused_wait(judge, one) for one in judge.refusals if one.key == key]
    if not (refused or any(pod.workload == name for pod in snapshot.pods.by_name(namespace))):
        feed = snapshot.feed(Input.PODS)
        if idle := next(filter(None, (snapshot.index(kind).get(namespace, name) for kind in WORKLOAD_INPUTS)), None):
            why = "is paused" if idle.paused else "has made none yet" if idle.wanted else "wants none"
            raise UllageError(f"{idle.kind} {key} has no pods: it {why}")
        raise UllageError(f"there is no pod or workload {key}" if feed.covers(namespace) else feed.problem)
    return refused + grouped(judge, (pod for pod in waiting_pods(snapshot, namespace) if pod.workload == name))


def _table(found: Sequence[Wait], judge: Judge) -> Iterator[list[str]]:
    yield ["WORKLOAD", "PODS", "FOR", "STATE", "WHY"]
    for wait in found:
        one, lasted = wait.explanation, age(judge.now - wait.since) if wait.since else "-"
        cause = f"{one.passing:,} pass, then {one.cause}" if one.passing and one.blocked else one.cause
        if one.crowded_out:
            cause += f"; but with the objects before it: {one.crowded_out}"
        yield [wait.subject, f"{wait.count:,}", lasted, one.obstacle, cause]


def _records(found: Sequence[Wait]) -> Iterator[list[object]]:
    yield ["workload", "pods", "since", "schedulable", "state", "admission", "throttles", "passing", "cause"]
    for wait in found:
        one, since = wait.explanation, wait.since and wait.since.isoformat()
        standing = [one.schedulable, one.obstacle, one.admission, _throttles(one), one.passing, one.cause]
        yield [wait.subject, wait.count, since, *standing]


def _throttles(explanation: Explanation) -> str:
    return " ".join(f"{check.throttle.key}={check.verdict}" for check in explanation.checks)
