"""Why the pods that a scenario leaves out would wait, as the Pending pane would have it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.workload import USUAL_STRATEGIES, Strategy, Workload
from ullage.quota.admission import Ruling
from ullage.quota.refusals import Refused
from ullage.triage.makers import maker_of, workload_named
from ullage.triage.wait import Wait
from ullage.triage.waits import grouped, refused_wait
from ullage.triage.why import Judge
from ullage.whatif.outcome import Outcome
from ullage.whatif.settling import Fate


class Stranded(NamedTuple):
    wait: Wait
    keys: Sequence[str]
    """Those of its pods, which if they were refused don't exist."""


def stranded(outcome: Outcome) -> list[Stranded]:
    """By workload and cause, the largest first."""
    refused, waiting = defaultdict(list), []
    for fate in outcome.unplaced:
        if fate.admission.verdict is Ruling.FORBIDDEN:
            refused[fate.pod.namespace, maker_of(outcome.after, fate.pod)].append(fate)
        elif fate.admission.pod.node:
            refused[fate.pod.namespace, ("Pod", fate.pod.name)].append(fate)
        else:
            waiting.append(outcome.after.pods.group(fate.pod.namespace)[fate.pod.name])
    waits = grouped(outcome.judge, waiting) if waiting else ()
    found = [Stranded(replace(wait, since=None), [pod.key for pod in wait.pods]) for wait in waits]
    for (_, maker), fates in refused.items():
        found.append(Stranded(_refusal(outcome.judge, *maker, fates), [one.arrival.key for one in fates]))
    return sorted(found, key=lambda one: (-len(one.keys), one.wait.subject))


def _refusal(judge: Judge, kind: str, name: str, fates: Sequence[Fate]) -> Wait:
    first = fates[0]
    template, refusal = first.arrival.template, first.admission.refusal
    if not refusal:  # It names its node, whose kubelet would turn it away.
        return Wait(first.arrival.key, kind, judge.explain(first.admission, judge.scheduler), (), None)
    known = workload_named(judge.snapshot, template.namespace, kind, name) or _unmade(kind, name, template, len(fates))
    witness = structs.replace(known, missing=len(fates), template=template)
    return refused_wait(judge, Refused(template.namespace, name, refusal.message, None, witness))


def _unmade(kind: str, name: str, template: Pod, wanted: int) -> Workload:
    strategy = USUAL_STRATEGIES.get(kind, Strategy())
    return Workload(template.namespace, name, {}, None, kind, wanted=wanted, template=template, strategy=strategy)
