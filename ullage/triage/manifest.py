"""Takes a manifest's pods through the whole chain, one after another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.wording import pluralize
from ullage.model.workload import ManifestWorkload
from ullage.quota.admission import AdmissionVerdict
from ullage.scheduling.daemonsets import daemonset_pods
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.triage import not_evaluated as doubts
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.owners import would_replace
from ullage.triage.trial import Progress, Trial


def explain_manifest(judge: Explainer, proposals: Sequence[ManifestWorkload]) -> list[Explanation]:
    """Each object alone, with all its replicas; then all in turn, to find those that the others crowd out."""
    alone, shared = [_roll_out(Trial(judge), proposal) for proposal in proposals], Trial(judge)
    together = [_roll_out(shared, proposal) for proposal in proposals] if proposals[1:] else alone
    return [
        replace(one, crowded_out=crowded.cause) if crowded.blocked and not one.blocked else one
        for one, crowded in zip(alone, together, strict=True)
    ]


class BlockedSurge(NamedTuple):
    first: Explanation
    """Of the pods that a rollout starts before it stops any."""
    stuck: bool

    def __str__(self) -> str:
        fitting = f"{self.first.passing} of its {pluralize(self.first.replicas, 'surge pod')} fit"
        return f"{fitting}, so a rollout {'could not start' if self.stuck else 'is slower'}: {self.first.cause}"


def blocked_surge(judge: Explainer, proposal: ManifestWorkload, replicas: int) -> BlockedSurge | None:
    surge = proposal.strategy.surge(replicas)
    if not (surge and (first := _create(Trial(judge), proposal, surge)).blocked):
        return None
    return BlockedSurge(first, not first.passing and not proposal.strategy.unavailable(replicas))


def _roll_out(trial: Trial, proposal: ManifestWorkload) -> Explanation:
    template, judge = proposal.pod, trial.judge
    present = [pod for pod in judge.snapshot.pods.group(template.namespace).values() if proposal.replaces(pod)]
    if present and proposal.kind == "Pod":
        return replace(judge.explain_pod(present[0]), cautions=("it exists already",))
    # Applying a manifest that leaves the number out, as one under an autoscaler does, keeps the present one.
    replicas = (len(present) or 1) if proposal.replicas is None else proposal.replicas
    caveats = [f"judged as replacing the {pluralize(len(present), 'pod')} that it has now"] if present else []
    if proposal.suspended:
        caveats.append("judged as if resumed: it is suspended")
    unknown = []
    if present and proposal.kind != "DaemonSet" and (trouble := blocked_surge(judge, proposal, replicas)):
        if trouble.stuck and would_replace(judge.snapshot, template, present[0]):
            why = "the rollout can't start: there is no room for a new pod, and maxUnavailable allows none to stop"
            return replace(trouble.first, replicas=replicas, cautions=(why, *trouble.first.cautions))
        if trouble.stuck:
            unknown.append("whether its template differs in what Ullage doesn't read, which starts a rollout")
        caveats.append(str(trouble))
    for pod in present:
        trial.remove(pod)
    verdict = _create(trial, proposal, replicas)
    return replace(verdict, cautions=(*caveats, *verdict.cautions), not_evaluated=(*verdict.not_evaluated, *unknown))


def _create(trial: Trial, proposal: ManifestWorkload, replicas: int) -> Explanation:
    snapshot = trial.judge.snapshot
    template, unmade = without_unmade_claims(snapshot, proposal)
    unknown = [*doubts.of_creation(snapshot, template, trial.judge.assumptions.sidecars)]
    if proposal.kind != "Pod":
        unknown += doubts.of_other_objects(snapshot, template.namespace)
    unknown += [f"where the volumes of its new claims will be: {', '.join(unmade)}"] * bool(unmade)
    batches = [(template, replicas)]
    if proposal.kind == "DaemonSet" and snapshot.nodes:
        batches = [(pod, 1) for _, pod in daemonset_pods(trial.scheduler.state, template)]
        replicas = len(batches)
    if not replicas:
        return Explanation(template.key, AdmissionVerdict.ADMITTED, replicas=0, passing=0)
    before, first = trial.scheduler.fork(), trial.door(template.namespace).fork().create(batches[0][0])
    progress = sum((trial.create(*batch) for batch in batches), Progress())
    stopped = progress.stopped
    verdict = trial.explain(stopped, unknown) if stopped else trial.judge.explain(first, before, unknown)
    verdict = replace(verdict, subject=template.key, replicas=replicas)
    if verdict.nodes and not snapshot.nodes:  # A dump of quotas alone is a fair thing to judge a manifest by.
        verdict = replace(
            verdict, nodes=None, not_evaluated=(*verdict.not_evaluated, "whether a node has room: there are none")
        )
    if not verdict.blocked and any(doubts.unread(snapshot, doubts.CREATION_INPUTS, template.namespace)):
        return replace(verdict, admission=None)
    return replace(verdict, passing=len(progress.started))


def without_unmade_claims(snapshot: Snapshot, proposal: ManifestWorkload) -> tuple[Pod, list[str]]:
    """One that comes with the manifest has no creation time yet, and may well be bound by the time that it matters."""
    pod, claims = proposal.pod, snapshot.index(PERSISTENT_VOLUME_CLAIM).group(proposal.pod.namespace)
    coming = [
        name for name in pod.spec.volume_claims if name in claims and not (claims[name].created or claims[name].bound)
    ]
    kept = tuple(name for name in pod.spec.volume_claims if name not in coming)
    spec = structs.replace(pod.spec, volume_claims=kept, ephemeral_volumes=())
    return structs.replace(pod, spec=spec), [*proposal.new_claims, *coming]


# Names from the first release.
judge_manifest = explain_manifest
