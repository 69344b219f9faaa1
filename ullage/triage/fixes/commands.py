"""The kubectl commands of a fix. They are only ever printed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from ullage.model.encoding import Json, plain
from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import format_quantity
from ullage.model.resources import Amounts
from ullage.triage.fixes.changes import RaiseQuota, Retry, compact
from ullage.triage.fixes.proof import Way, edited, way_of
from ullage.triage.fixes.step import Arguments, Change, Step
from ullage.triage.fixes.target import Reach, Target

_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def commands(target: Target, steps: Sequence[Step], kubectl: Arguments, now: datetime) -> Iterator[Arguments]:
    """The cluster changes first, so that the pods find it ready."""
    yield from ((*kubectl, *words) for step in steps if isinstance(step, Change) for words in step.commands)
    way, here = way_of(target, steps), (*kubectl, f"--namespace={target.namespace}")
    subject, waiting = f"{target.kind.lower()}/{target.name}", [f"pod/{pod.name}" for pod in target.waiting]
    change = spec_patch(target.template, edited(target.template, steps))
    if way is Way.UNTOUCHED:
        if (refused := target.refused_by) and any(isinstance(step, RaiseQuota | Retry) for step in steps):
            # Any change to it ends the wait between its tries, which grows to a quarter of an hour.
            mark = f"retried-at={now:%Y-%m-%dT%H:%M:%SZ}"
            yield *here, "annotate", f"{refused.kind.lower()}/{refused.name}", mark, "--overwrite"
    elif way is Way.IN_PLACE:
        change = spec_patch(target.model.spec, edited(target.model.spec, steps))
        if containers := change.pop("containers", None):
            yield (
                *here,
                "patch",
                *waiting,
                "--subresource=resize",
                "--patch",
                compact({"spec": {"containers": containers}}),
            )
        if change:
            yield *here, "patch", *waiting, "--patch", compact({"spec": change})
    elif way is Way.REMAKE:
        yield _remake(
            target,
            here,
            subject,
            change if target.kind == "Job" else spec_patch(target.model.spec, edited(target.model.spec, steps)),
        )
    elif target.reach is Reach.TEMPLATE:
        if change:
            yield *here, "patch", subject, "--patch", compact({"spec": {"template": {"spec": change}}})
        # A StatefulSet waits for its stuck pod before it replaces any.
        if waiting and (way is Way.REPLACE_WAITING or target.kind == "StatefulSet"):
            yield *here, "delete", *waiting, "--ignore-not-found", "--wait=false"


def script(commands: Sequence[Arguments]) -> str:
    """For a shell. It stops at the first command that fails."""
    return " &&\n".join(words[2] if words[:2] == ("sh", "-c") else shlex.join(words) for words in commands)


def backup_name(target: Target) -> str:
    return f"./{target.kind.lower()}-{target.name.replace('/', '-')}.json"


def _remake(target: Target, kubectl: Arguments, subject: str, change: Json) -> Arguments:
    whole: Json = {"metadata": {"resourceVersion": None, "uid": None}, "spec": change}
    if target.kind == "Job":  # The new one gets its own selector.
        labels = dict.fromkeys(_JOB_LABELS)
        whole["metadata"]["labels"] = labels
        whole["spec"] = {"selector": None, "template": {"metadata": {"labels": labels}, "spec": change}}
    stages = [
        (*kubectl, "patch", subject, "--dry-run=client", "--output=json", "--patch", compact(whole)),
        ("tee", backup_name(target)),
        (*kubectl, "replace", "--force", "--filename=-"),
    ]
    return "sh", "-c", " | ".join(map(shlex.join, stages))


def spec_patch(before: PodSpec, after: PodSpec) -> Json:
    """A strategic merge patch. All the edits go in one, so that there is one rollout."""
    old, new = plain(before.affinity), plain(after.affinity)
    affinity = {side: {**dict.fromkeys(old[side]), **new[side]} for side in new if old[side] != new[side]}
    spread = [{"$patch": "replace"}, *plain(after.spread)]
    change = {
        "containers": _containers(before.containers, after.containers),
        "initContainers": _containers(before.init_containers, after.init_containers),
        "resources": _resources(requests=_differing(before.pod_requests, after.pod_requests)),
        "nodeSelector": dict.fromkeys(sorted(before.node_selector.keys() - after.node_selector.keys())),
        "tolerations": before.tolerations != after.tolerations and plain(after.tolerations),
        "affinity": affinity,
        "topologySpreadConstraints": before.spread != after.spread and spread,
    }
    return {field: value for field, value in change.items() if value}


def _containers(before: Sequence[Container], after: Sequence[Container]) -> list[Json]:
    return [
        {"name": new.name, "resources": resources}
        for old, new in zip(before, after, strict=True)
        if (
            resources := _resources(
                requests=_differing(old.requests, new.requests), limits=_differing(old.limits, new.limits)
            )
        )
    ]


def _resources(**sides: Mapping[str, str]) -> Json:
    return {side: amounts for side, amounts in sides.items() if amounts}


def _differing(before: Amounts, after: Amounts) -> dict[str, str]:
    return {name: format_quantity(amount) for name, amount in after.items() if before.get(name) != amount}
