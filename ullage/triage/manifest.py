"""Explains the workloads of a manifest that has not been applied: would all their pods get a node?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from ullage import compat
from ullage.framework.pipeline import Pipeline, Progress
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.wording import pluralize
from ullage.model.workload import ManifestWorkload
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.usage import pod_keys
from ullage.scheduling.daemonsets import daemonset_pods
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation, explain
from ullage.triage.owners import would_replace


@compat.accepts_old_keywords(judge="explainer", proposals="workloads")
def explain_manifest(explainer: Explainer, workloads: Sequence[ManifestWorkload]) -> list[Explanation]:
    """Return an explanation for each workload, with all its replicas.

    Each workload is first tried alone. Then all are tried in turn, to find those that fit alone but not together.
    """
    alone = [_apply(explainer, explainer.new_pipeline(), workload) for workload in workloads]
    if len(workloads) < 2:
        return alone
    shared_pipeline = explainer.new_pipeline()
    explanations = []
    for workload, explanation in zip(workloads, alone, strict=True):
        together = _apply(explainer, shared_pipeline, workload)
        is_crowded_out = together.blocked and not explanation.blocked
        explanations.append(replace(explanation, crowded_out=together.cause) if is_crowded_out else explanation)
    return explanations


class BlockedSurge(NamedTuple):
    """A rollout that has no room for all the new pods that it starts before it stops any old one."""

    explanation: Explanation
    stuck: bool
    """True if no new pod fits and no old pod may stop, so that the rollout never starts."""

    def __str__(self) -> str:
        explanation = self.explanation
        fitting = f"{explanation.passing} of its {pluralize(explanation.replicas, 'surge pod')} fit"
        return f"{fitting}, so a rollout {'could not start' if self.stuck else 'is slower'}: {explanation.cause}"


def blocked_surge(explainer: Explainer, workload: ManifestWorkload, replicas: int) -> BlockedSurge | None:
    """Return what stops the first pods of a rollout, which run beside the old ones. None if they all fit."""
    surge = workload.strategy.surge(replicas)
    if not surge:
        return None
    explanation = _create(explainer.new_pipeline(), workload, surge)
    if not explanation.blocked:
        return None
    return BlockedSurge(explanation, stuck=not explanation.passing and not workload.strategy.unavailable(replicas))


def _apply(explainer: Explainer, pipeline: Pipeline, workload: ManifestWorkload) -> Explanation:
    """Apply one workload in the pipeline: replace the pods that it has now, if any, with new ones."""
    snapshot = explainer.snapshot
    existing = [pod for pod in snapshot.pods.group(workload.pod.namespace).values() if workload.replaces(pod)]
    if existing and workload.kind == "Pod":
        return replace(explainer.explain_pod(existing[0]), cautions=("this pod exists already",))
    replicas = workload.replicas
    if replicas is None:  # Applying a manifest without a number, as under an autoscaler, keeps the current one.
        replicas = len(existing) or 1
    cautions = []
    unknowns = []
    if existing:
        cautions.append(f"evaluated as replacing the {pluralize(len(existing), 'pod')} that it has now")
    if workload.suspended:
        cautions.append("it is suspended, and was evaluated as if resumed")
    surge = blocked_surge(explainer, workload, replicas) if existing and workload.kind != "DaemonSet" else None
    if surge:
        if surge.stuck and would_replace(snapshot, workload.pod, existing[0]):
            why = "the rollout can't start: there is no room for a new pod, and maxUnavailable lets no old pod stop"
            return replace(surge.explanation, replicas=replicas, cautions=(why, *surge.explanation.cautions))
        if surge.stuck:
            unknowns.append("whether its template differs in a field that Ullage doesn't read, which starts a rollout")
        cautions.append(str(surge))
    for pod in existing:
        pipeline.delete(pod)
    explanation = _create(pipeline, workload, replicas)
    return replace(
        explanation,
        cautions=(*cautions, *explanation.cautions),
        not_evaluated=(*explanation.not_evaluated, *unknowns),
    )


def _create(pipeline: Pipeline, workload: ManifestWorkload, replicas: int) -> Explanation:
    """Create the workload's pods. Return the explanation of the first that is stopped, or else of the very first."""
    snapshot = pipeline.evaluation.snapshot
    template, new_claims = without_new_claims(snapshot, workload)
    unknowns = list(unevaluated_quota_keys(snapshot, workload))
    if new_claims:
        unknowns.append(f"where the volumes of its new claims will be: {', '.join(new_claims)}")
    batches = [(template, replicas)]
    if workload.kind == "DaemonSet" and snapshot.nodes:
        batches = [(pod, 1) for _, pod in daemonset_pods(pipeline.scheduler.state, template)]
        replicas = len(batches)
    if not replicas:
        return Explanation(template.key, replicas=0, passing=0)

    (first_template, first_replicas), *other_batches = batches
    first = pipeline.admit(first_template, pipeline.new_name(first_template))
    explanation = explain(pipeline, first, unknowns)
    if first.is_forbidden:
        progress = Progress(refused=first_replicas, stopped=first)
    else:
        progress = pipeline.create(first_template, first_replicas - 1, also=[first])
    for batch in other_batches:
        progress += pipeline.create(*batch)
    if progress.stopped:
        explanation = explain(pipeline, progress.stopped, unknowns)

    pod = explanation.pod and structs.replace(explanation.pod, name=template.name)
    explanation = replace(explanation, subject=template.key, pod=pod, replicas=replicas)
    if explanation.nodes and not snapshot.nodes:  # It is reasonable to check a manifest against a dump of quotas alone.
        no_nodes = "whether a node has room: there are no nodes"
        explanation = replace(explanation, nodes=None, not_evaluated=(*explanation.not_evaluated, no_nodes))
    if explanation.admission is None and not explanation.blocked:
        return explanation
    return replace(explanation, passing=len(progress.started))


def unevaluated_quota_keys(snapshot: Snapshot, workload: ManifestWorkload) -> Iterator[str]:
    """Yield the quota limits that count other objects than pods. A workload is such an object, and may make claims."""
    if workload.kind == "Pod":
        return
    for quota in snapshot.index(RESOURCE_QUOTA).group(workload.pod.namespace).values():
        if keys := sorted(quota.hard.keys() - pod_keys(quota.hard)):
            yield f"quota {quota.name} also limits {', '.join(keys)}"


def without_new_claims(snapshot: Snapshot, workload: ManifestWorkload) -> tuple[Pod, list[str]]:
    """Return the workload's pod without the claims that have no volume yet because they are new, and their names.

    A claim that comes with the manifest has no creation time. It may well be bound by the time the pod needs it.
    """
    pod = workload.pod
    claims = snapshot.index(PERSISTENT_VOLUME_CLAIM).group(pod.namespace)
    new = [
        name for name in pod.spec.volume_claims if name in claims and not (claims[name].created or claims[name].bound)
    ]
    kept = tuple(name for name in pod.spec.volume_claims if name not in new)
    spec = structs.replace(pod.spec, volume_claims=kept, ephemeral_volumes=())
    return structs.replace(pod, spec=spec), [*workload.new_claims, *new]


# Names from the first release.
judge_manifest = explain_manifest
