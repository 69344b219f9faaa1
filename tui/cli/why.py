from collections.abc import Iterator, Sequence

from tui.cli.report import Json, Report, not_evaluated, number, require
from ullage.errors import UllageError
from ullage.model.feed import State
from ullage.model.limits import Shortfall
from ullage.model.snapshot import METRICS_INPUTS, Input
from ullage.quota.refusals import refused_workloads
from ullage.sources.manifests import Manifests
from ullage.sources.source import Source
from ullage.sources.statuses import write_statuses
from ullage.triage.explanation import Explanation
from ullage.triage.rollout import judge_manifest
from ullage.triage.why import Judge

INPUTS = tuple(source for source in Input if source not in (*METRICS_INPUTS, Input.NODES, Input.KATALYST))
_KUBECTL_KINDS = ("pod", "po", "deployment", "deploy", "statefulset", "sts", "daemonset", "ds", "job")


def report(source: Source, subject: str, namespace: str | None, manifests: Manifests | None) -> Report:
    require(source.load(INPUTS), [Input.PODS])
    if manifests:
        manifests.apply_rules(source.store)
        write_statuses(
            source.store, source.now(), source.assumptions, only={record.key for _, record in manifests.rules}
        )
    snapshot = source.store.snapshot()
    judge, missing = Judge(snapshot, source.now(), source.assumptions), []
    if manifests:
        found = judge_manifest(judge, manifests.proposals)
        missing += [f"{name}, which may make pods" for name in manifests.unknown]
        missing += [snapshot.feed(Input.QUOTAS).problem] if snapshot.feed(Input.QUOTAS).state is State.ABSENT else []
    elif subject:
        found = _named(judge, subject, namespace or source.namespace)
    else:
        found = [one for one in judge.waiting() if not namespace or one.subject.startswith(f"{namespace}/")]
        missing += not_evaluated(snapshot, (Input.PODS, Input.EVENTS, Input.REPLICA_SETS))
    missing += dict.fromkeys(text for one in found for text in one.not_evaluated)
    unsettled = any(_schedulable(one) is None for one in found)
    if unsettled:
        missing.append("webhooks, policies, and whether a node has room" if manifests else "whether a node has room")
    assumed = judge.throttles.assumptions
    header = ["pod", "admission", "throttles", "passing", "replicas", "cause"]
    records = [[one.subject, one.admission, _throttles(one), one.passing, one.replicas, one.cause] for one in found]
    notes = [*(f"{one.subject}: {caveat}" for one in found for caveat in one.caveats), *assumed]
    notes += [f"not evaluated: {text}" for text in missing]
    if not (found or missing):
        notes.append(f"nothing waits{f' in {namespace}' if namespace else ''}")
    decided = not unsettled and bool(found or snapshot.feed(Input.PODS).covers(namespace or ""))
    refused = any(one.blocked or one.crowded_out for one in found)
    document = {"pods": list(map(_json, found)), "assumed": assumed, "not_evaluated": missing}
    return Report(document, list(_table(found)), [header, *records], notes, decided, refused)


def _named(judge: Judge, subject: str, own_namespace: str) -> list[Explanation]:
    """A pod, or else a workload's pods that wait or are refused."""
    snapshot, (namespace, _, name) = judge.snapshot, subject.rpartition("/")
    if not namespace or (namespace in _KUBECTL_KINDS and namespace not in snapshot.pods.groups):
        namespace = own_namespace
    if pod := snapshot.pods.get(namespace, name):
        return [judge.pod(pod)]
    key = f"{namespace}/{name}"
    pods = [pod for pod in snapshot.pods.by_name(namespace) if pod.workload == name]
    refused = [judge.refused(one) for one in refused_workloads(snapshot, judge.now) if one.key == key]
    if not (pods or refused):
        feed = snapshot.feed(Input.PODS)
        raise UllageError(f"there is no pod or workload {key}" if feed.covers(namespace) else feed.problem)
    return refused + [judge.pod(pod) for pod in pods if not (pod.node or pod.finished)]


def _schedulable(explanation: Explanation) -> bool | None:
    return False if explanation.blocked else True if explanation.node else None


def _json(explanation: Explanation) -> Json:
    refusal = explanation.refusal
    return {
        "pod": explanation.subject,
        "schedulable": _schedulable(explanation),
        "admission": {
            "verdict": explanation.admission,
            "message": refusal and refusal.message,
            "shortfalls": _shortfalls(refusal.shortfalls if refusal else ()),
        },
        "throttles": {check.throttle.key: check.verdict for check in explanation.checks},
        "throttle_shortfalls": {check.throttle.key: _shortfalls(check.shortfalls) for check in explanation.holding},
        "replicas": explanation.replicas,
        "passing": explanation.passing,
        "crowded_out": explanation.crowded_out or None,
        "caveats": explanation.caveats,
        "not_evaluated": explanation.not_evaluated,
    }


def _shortfalls(shortfalls: Sequence[Shortfall]) -> Json:
    parts = ("wanted", "used", "limit", "short")
    return {entry.resource: {part: number(getattr(entry, part)) for part in parts} for entry in shortfalls}


def _throttles(explanation: Explanation) -> str:
    return " ".join(f"{check.throttle.key}={check.verdict}" for check in explanation.checks)


def _table(found: Sequence[Explanation]) -> Iterator[list[str]]:
    yield ["POD", "ADMISSION", "THROTTLES", "WHY"]
    for one in found:
        cause = one.cause or (f"it is on {one.node}" if one.node else "no quota or throttle holds it")
        if one.not_evaluated and not one.blocked:
            cause = f"can't tell: {one.not_evaluated[0]}"
        elif one.passing is not None and one.replicas != 1:
            cause = f"{one.passing:,} of {one.replicas:,} pods pass: {cause}"
        elif one.replicas != 1:
            cause = f"{one.replicas:,} pods are missing: {cause}"
        if one.crowded_out:
            cause += f"; but with the objects before it: {one.crowded_out}"
        throttles = "held" if one.holding else "pass" if one.checks else "?" if one.not_evaluated else "-"
        yield [one.subject, one.admission or "?", throttles, cause]
