"""The kubectl commands of a fix. Ullage only prints them, and never runs them."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from ullage.framework.kubectl import CommandLine, compact_json
from ullage.framework.steps import ClusterStep, FixStep
from ullage.model.encoding import Json, format_quantities, to_api_json
from ullage.model.pod import Container, PodSpec
from ullage.model.resources import Amounts
from ullage.triage.fixes.apply_method import ApplyMethod, apply_method
from ullage.triage.fixes.pod_steps import edited_spec
from ullage.triage.fixes.target import Mutability, TargetWorkload

_GENERATED_JOB_LABELS = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)


def fix_commands(
    target: TargetWorkload, steps: Sequence[FixStep], kubectl: CommandLine, now: datetime
) -> Iterator[CommandLine]:
    """Yield the commands in the order to run them. The cluster changes first, so that new pods find it ready."""
    cluster_steps = [step for step in steps if isinstance(step, ClusterStep)]
    for step in cluster_steps:
        yield from ((*kubectl, *arguments) for arguments in step.commands)
    kubectl = (*kubectl, f"--namespace={target.namespace}")
    method = apply_method(target, steps)
    spec = target.example_pod.spec if method is ApplyMethod.IN_PLACE or target.kind == "Pod" else target.template
    patch = spec_patch(spec, edited_spec(spec, steps))
    if method is ApplyMethod.UNTOUCHED:
        controller = target.refused_controller
        if controller and any(step.needs_retry for step in cluster_steps):
            # Any change to the controller's object ends its back-off, which grows to a quarter of an hour.
            annotation = f"retried-at={now:%Y-%m-%dT%H:%M:%SZ}"
            yield *kubectl, "annotate", f"{controller.kind.lower()}/{controller.name}", annotation, "--overwrite"
    elif method is ApplyMethod.IN_PLACE:
        yield from _patch_pods(target, kubectl, patch)
    elif method is ApplyMethod.RECREATE:
        yield from _recreate(target, kubectl, patch, backup_name(target, now))
    elif target.mutability is Mutability.TEMPLATE:
        yield from _patch_template(target, kubectl, patch, method)


def backup_name(target: TargetWorkload, now: datetime) -> str:
    """Return the file in which the commands save an object before they delete it."""
    return f"./{target.kind.lower()}-{target.name.replace('/', '-')}-{now:%Y%m%d-%H%M%S}.json"


def _waiting_pods(target: TargetWorkload) -> list[str]:
    return [f"pod/{pod.name}" for pod in target.waiting]


def _patch_pods(target: TargetWorkload, kubectl: CommandLine, patch: Json) -> Iterator[CommandLine]:
    pods = _waiting_pods(target)
    if containers := patch.get("containers"):
        resize = compact_json({"spec": {"containers": containers}})
        yield *kubectl, "patch", *pods, "--subresource=resize", "--patch", resize
    if rest := {field: value for field, value in patch.items() if field != "containers"}:
        yield *kubectl, "patch", *pods, "--patch", compact_json({"spec": rest})


def _patch_template(
    target: TargetWorkload, kubectl: CommandLine, patch: Json, method: ApplyMethod
) -> Iterator[CommandLine]:
    spec: Json = {"template": {"spec": patch}} if patch else {}
    if target.strategy.keeps_revisions:
        spec["updateStrategy"] = {"rollingUpdate": {"partition": 0}}
    if spec:
        yield *kubectl, "patch", f"{target.kind.lower()}/{target.name}", "--patch", compact_json({"spec": spec})
    # A StatefulSet waits for its stuck pod before it replaces any, so that pod must be deleted.
    if target.waiting and (method is ApplyMethod.REPLACE_WAITING or target.kind == "StatefulSet"):
        yield *kubectl, "delete", *_waiting_pods(target), "--ignore-not-found", "--wait=false"


def _recreate(target: TargetWorkload, kubectl: CommandLine, patch: Json, backup: str) -> Iterator[CommandLine]:
    """Yield commands that save a copy, try the new object in a dry run, and only then replace the old one."""
    metadata: Json = {"resourceVersion": None, "uid": None}
    spec = patch
    if target.kind == "Job":
        spec = {"template": {"metadata": {}, "spec": patch}}
        selector = target.workload.selector if target.workload else None
        if not selector or any(requirement.key in _GENERATED_JOB_LABELS for requirement in selector.requirements):
            # The API server generates these for each Job, and refuses those of another.
            metadata["labels"] = spec["template"]["metadata"]["labels"] = dict.fromkeys(_GENERATED_JOB_LABELS)
            spec["selector"] = None

    def patch_backup_into(metadata: Json, *receiver: str) -> CommandLine:
        whole_patch = compact_json({"metadata": metadata, "spec": spec})
        patched = *kubectl, "patch", "--local", f"--filename={backup}", "--output=json", "--patch", whole_patch
        return "sh", "-c", f"{shlex.join(patched)} | {shlex.join([*kubectl, *receiver, '--filename=-'])}"

    get = shlex.join([*kubectl, "get", f"{target.kind.lower()}/{target.name}", "--output=json"])
    # `set -C` refuses to overwrite, so that pasting the commands twice can't empty the backup.
    yield "sh", "-c", f"(set -C && {get} > {shlex.quote(backup)})"
    yield patch_backup_into(metadata | {"name": None, "generateName": "trial-"}, "create", "--dry-run=server")
    yield patch_backup_into(metadata, "replace", "--force")


def spec_patch(before: PodSpec, after: PodSpec) -> Json:
    """Return the strategic merge patch from one spec to the other. One patch for all steps makes one rollout."""
    patch: Json = {
        "containers": _containers_patch(before.containers, after.containers),
        "initContainers": _containers_patch(before.init_containers, after.init_containers),
        "resources": _resources_patch(requests=(before.pod_requests, after.pod_requests)),
        "nodeSelector": dict.fromkeys(sorted(before.node_selector.keys() - after.node_selector.keys())),
    }
    if before.priority_class != after.priority_class:
        patch["priorityClassName"] = after.priority_class
    if before.tolerations != after.tolerations:
        patch["tolerations"] = to_api_json(after.tolerations)
    old_affinity = to_api_json(before.affinity)
    patch["affinity"] = {
        field: {**dict.fromkeys(old_affinity[field]), **rules}  # A null removes what the new rules lack.
        for field, rules in to_api_json(after.affinity).items()
        if rules != old_affinity[field]
    }
    if before.spread != after.spread:
        patch["topologySpreadConstraints"] = [{"$patch": "replace"}, *to_api_json(after.spread)]
    return {field: value for field, value in patch.items() if value}


def _containers_patch(before: Sequence[Container], after: Sequence[Container]) -> list[Json]:
    patches = []
    for old, new in zip(before, after, strict=True):
        if resources := _resources_patch(requests=(old.requests, new.requests), limits=(old.limits, new.limits)):
            patches.append({"name": new.name, "resources": resources})
    return patches


def _resources_patch(**before_and_after: tuple[Amounts, Amounts]) -> Json:
    patch = {}
    for field, (before, after) in before_and_after.items():
        removed = dict.fromkeys(sorted(before.keys() - after.keys()))
        changed = format_quantities(dict(sorted(after.items() - before.items())))
        if removed or changed:
            patch[field] = {**removed, **changed}
    return patch
