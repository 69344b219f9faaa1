"""The kubectl commands of a fix. They are only ever printed."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from ullage.model.encoding import Json, format_quantities, to_api_json
from ullage.model.pod import Container, PodSpec
from ullage.model.resources import Amounts
from ullage.triage.fixes.cluster_steps import RaiseQuota, RetryCreate
from ullage.triage.fixes.kubectl import CommandLine, compact
from ullage.triage.fixes.proof import ApplyMethod, apply_method, edited
from ullage.triage.fixes.step import ClusterStep, FixStep
from ullage.triage.fixes.target import Mutability, TargetWorkload

_JOB_LABELS = [f"{prefix}{name}" for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")]


def commands(
    target: TargetWorkload, steps: Sequence[FixStep], kubectl: CommandLine, now: datetime
) -> Iterator[CommandLine]:
    """The cluster changes first, so that the pods find it ready."""
    yield from ((*kubectl, *words) for step in steps if isinstance(step, ClusterStep) for words in step.commands)
    way, here = apply_method(target, steps), (*kubectl, f"--namespace={target.namespace}")
    spec = target.example_pod.spec if way is ApplyMethod.IN_PLACE or target.kind == "Pod" else target.template
    change, waiting = spec_patch(spec, edited(spec, steps)), [f"pod/{pod.name}" for pod in target.waiting]
    if way is ApplyMethod.UNTOUCHED:
        if (refused := target.refused_by) and any(isinstance(step, RaiseQuota | RetryCreate) for step in steps):
            # Any change to it ends the wait between its tries, which grows to a quarter of an hour.
            mark = f"retried-at={now:%Y-%m-%dT%H:%M:%SZ}"
            yield *here, "annotate", f"{refused.kind.lower()}/{refused.name}", mark, "--overwrite"
    elif way is ApplyMethod.IN_PLACE:
        if containers := change.pop("containers", None):
            resize = compact({"spec": {"containers": containers}})
            yield *here, "patch", *waiting, "--subresource=resize", "--patch", resize
        if change:
            yield *here, "patch", *waiting, "--patch", compact({"spec": change})
    elif way is ApplyMethod.REMAKE:
        yield from _remake(target, here, change, backup_name(target, now))
    elif target.mutability is Mutability.TEMPLATE:
        whole: Json = {"template": {"spec": change}} if change else {}
        if target.strategy.keeps_revisions:
            whole["updateStrategy"] = {"rollingUpdate": {"partition": 0}}
        if whole:
            yield *here, "patch", f"{target.kind.lower()}/{target.name}", "--patch", compact({"spec": whole})
        # A StatefulSet waits for its stuck pod before it replaces any.
        if waiting and (way is ApplyMethod.REPLACE_WAITING or target.kind == "StatefulSet"):
            yield *here, "delete", *waiting, "--ignore-not-found", "--wait=false"


def backup_name(target: TargetWorkload, now: datetime) -> str:
    return f"./{target.kind.lower()}-{target.name.replace('/', '-')}-{now:%Y%m%d-%H%M%S}.json"


def _remake(target: TargetWorkload, kubectl: CommandLine, change: Json, backup: str) -> Iterator[CommandLine]:
    """Nothing is deleted until a copy is saved and the server has admitted its successor in a dry run."""
    metadata: Json = {"resourceVersion": None, "uid": None}
    if target.kind == "Job":
        selector = target.workload and target.workload.selector
        generated = not selector or any(one.key in _JOB_LABELS for one in selector.requirements)
        own: Json = {"labels": dict.fromkeys(_JOB_LABELS)} if generated else {}
        metadata, change = metadata | own, {"template": {"metadata": own, "spec": change}}
        change |= {"selector": None} if generated else {}

    def piped(metadata: Json, *receiver: str) -> CommandLine:
        whole = compact({"metadata": metadata, "spec": change})
        patched = *kubectl, "patch", "--local", f"--filename={backup}", "--output=json", "--patch", whole
        return "sh", "-c", f"{shlex.join(patched)} | {shlex.join([*kubectl, *receiver, '--filename=-'])}"

    saving = shlex.join([*kubectl, "get", f"{target.kind.lower()}/{target.name}", "--output=json"])
    yield "sh", "-c", f"(set -C && {saving} > {shlex.quote(backup)})"  # Pasted again, it must not empty the copy.
    yield piped(metadata | {"name": None, "generateName": "trial-"}, "create", "--dry-run=server")
    yield piped(metadata, "replace", "--force")


def spec_patch(before: PodSpec, after: PodSpec) -> Json:
    """A strategic merge patch. All the edits go in one, so that there is one rollout."""
    old, new = to_api_json(before.affinity), to_api_json(after.affinity)
    change = {
        "containers": _containers(before.containers, after.containers),
        "initContainers": _containers(before.init_containers, after.init_containers),
        "resources": _differing(requests=(before.pod_requests, after.pod_requests)),
        "nodeSelector": dict.fromkeys(sorted(before.node_selector.keys() - after.node_selector.keys())),
        "tolerations": before.tolerations != after.tolerations and to_api_json(after.tolerations),
        "affinity": {side: {**dict.fromkeys(old[side]), **new[side]} for side in new if old[side] != new[side]},
        "topologySpreadConstraints": before.spread != after.spread
        and [{"$patch": "replace"}, *to_api_json(after.spread)],
    }
    return {field: value for field, value in change.items() if value}


def _containers(before: Sequence[Container], after: Sequence[Container]) -> list[Json]:
    return [
        {"name": new.name, "resources": resources}
        for old, new in zip(before, after, strict=True)
        if (resources := _differing(requests=(old.requests, new.requests), limits=(old.limits, new.limits)))
    ]


def _differing(**sides: tuple[Amounts, Amounts]) -> Json:
    changed = {side: dict(after.items() - before.items()) for side, (before, after) in sides.items()}
    return {side: format_quantities(dict(sorted(amounts.items()))) for side, amounts in changed.items() if amounts}
