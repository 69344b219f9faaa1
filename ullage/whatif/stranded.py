"""Why the pods that a scenario leaves out would wait, as the Pending pane would have it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from ullage import compat
from ullage.model.pod import Pod
from ullage.model.workload import DEFAULT_STRATEGIES, UpdateStrategy, Workload
from ullage.quota.admission import AdmissionVerdict
from ullage.quota.failed_creates import FailedCreate
from ullage.triage.explainer import Explainer
from ullage.triage.owners import workload_named, workload_ref_of
from ullage.triage.pending import group_pending_pods, workload_of_failed_create
from ullage.triage.pending_workload import PendingWorkload
from ullage.whatif.outcome import WhatIfOutcome
from ullage.whatif.placement import PodResult


class StrandedWorkload(NamedTuple):
    workload: PendingWorkload
    keys: Sequence[str]
    """Those of its pods, which if they were refused don't exist."""


def stranded(outcome: WhatIfOutcome) -> list[StrandedWorkload]:
    """By workload and cause, the largest first."""
    refused, waiting = defaultdict(list), []
    for fate in outcome.unplaced:
        if fate.admission.verdict is AdmissionVerdict.FORBIDDEN:
            refused[fate.pod.namespace, workload_ref_of(outcome.after, fate.pod)].append(fate)
        elif fate.admission.pod.node:
            refused[fate.pod.namespace, ("Pod", fate.pod.name)].append(fate)
        else:
            waiting.append(outcome.after.pods.group(fate.pod.namespace)[fate.pod.name])
    waits = group_pending_pods(outcome.explainer, waiting) if waiting else ()
    found = [StrandedWorkload(replace(wait, since=None), [pod.key for pod in wait.pods]) for wait in waits]
    for (_, maker), fates in refused.items():
        found.append(StrandedWorkload(_refusal(outcome.explainer, *maker, fates), [one.queued.key for one in fates]))
    return sorted(found, key=lambda one: (-len(one.keys), one.workload.subject))


def _refusal(judge: Explainer, kind: str, name: str, fates: Sequence[PodResult]) -> PendingWorkload:
    first = fates[0]
    template, refusal = first.queued.template, first.admission.refusal
    if not refusal:  # It names its node, whose kubelet would turn it away.
        return PendingWorkload(first.queued.key, kind, judge.explain(first.admission, judge.scheduler), (), None)
    known = workload_named(judge.snapshot, template.namespace, kind, name) or _unmade(kind, name, template, len(fates))
    witness = structs.replace(known, missing=len(fates), template=template)
    return workload_of_failed_create(judge, FailedCreate(template.namespace, name, refusal.message, None, witness))


def _unmade(kind: str, name: str, template: Pod, wanted: int) -> Workload:
    strategy = DEFAULT_STRATEGIES.get(kind, UpdateStrategy())
    return Workload(template.namespace, name, {}, None, kind, wanted=wanted, template=template, strategy=strategy)


# Names from the first release.
Stranded = StrandedWorkload
compat.keep_old_attributes(StrandedWorkload, wait="workload")
