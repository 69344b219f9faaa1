"""The `add` verb, which applies a file of manifests."""

from msgspec.structs import replace

from ullage.framework.templates import recreated, with_owner
from ullage.model.storage import PlannedClaim
from ullage.model.workload import ManifestWorkload
from ullage.quota.object_admission import admit_objects
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.sources.manifests import Manifests
from ullage.sources.store import Store
from ullage.triage.apply.manifests import AppliedManifests, apply_manifests
from ullage.triage.apply.workloads import without_own_claims
from ullage.triage.explainer import Explainer
from ullage.triage.manifest import explain_manifest
from ullage.triage.owners import pods_of, would_replace
from ullage.whatif.placement import PlacementRun
from ullage.whatif.plan import Caution, WhatIfPlan
from ullage.whatif.progress import no_progress
from ullage.whatif.rollouts import rollout_cautions
from ullage.whatif.workloads import roll_out, set_replicas


def add_manifests(plan: WhatIfPlan, path: str) -> None:
    """Apply a file of manifests. A workload that exists already is updated."""
    for workload in apply_all_but_pods(plan, path).workloads:
        if workload.runs_first:
            plan.hooks_run_first.append(workload)
        elif not workload.template_from:
            _add_workload(plan, workload)


def apply_all_but_pods(plan: WhatIfPlan, path: str) -> AppliedManifests:
    """Put a file's quotas, claims and other objects into the plan, and note there what can't be evaluated."""
    applied = apply_manifests(plan.store, plan.read_manifests(path), plan.now, plan.explainer.assumptions)
    plan.object_charges += applied.charges
    plan.not_evaluated += applied.not_evaluated
    plan.notes += applied.notes
    for workload in applied.workloads:
        plan.not_evaluated += workload.not_evaluated
        plan.notes += [f"{workload.pod.key}: {caution}" for caution in workload.cautions]
    return applied


def _add_workload(plan: WhatIfPlan, manifest: ManifestWorkload) -> None:
    workload = replace(manifest, pod=with_owner(manifest.pod, manifest.reference))
    name = workload.pod.name
    if workload.suspended:
        plan.add_caution(f"{name} is suspended, and was evaluated as if resumed")
    running, queued = plan.members(workload.pod.namespace, workload.reference)
    if running and not any(would_replace(plan.snapshot, workload.pod, pod) for pod in running):
        plan.add_caution(f"the pods of {name} match its manifest already, so they are not replaced")
        plan.unchanged_workloads.append(manifest)
        if workload.kind != "DaemonSet":
            set_replicas(plan, replace(workload, pod=without_own_claims(recreated(running[-1]))), manifest.reference)
    elif workload.kind == "DaemonSet":
        plan.delete(running, queued)
        plan.new_daemonsets.append(workload.pod)
    else:
        roll_out(plan, workload, manifest.reference)


def play_rollout(explainer: Explainer, workload: ManifestWorkload) -> list[Caution]:
    """Return the cautions about the rollout that a manifest's workload starts."""
    has_pods = any(pods_of(explainer.snapshot, workload.pod.namespace, workload.reference))
    if not has_pods or workload.template_from or not workload.strategy.automatic:
        return []
    plan = WhatIfPlan(explainer, Store(explainer.snapshot), explainer.now, lambda path: Manifests())
    _add_workload(plan, workload)
    planned = Explainer(plan.snapshot, plan.now, explainer.assumptions, explainer)
    return list(rollout_cautions(plan, PlacementRun(planned, no_progress)))


def finish_manifests(plan: WhatIfPlan) -> None:
    """Check what depends on the nodes and limits that all the changes leave. Call this after the last change."""
    verdicts = admit_objects(plan.store, plan.object_charges, plan.has_object)
    plan.all_cautions += [Caution(str(refused), fatal=True) for refused in verdicts.refused]
    plan.not_evaluated += verdicts.not_evaluated
    if plan.failure_domains and _has_planned_claims(plan):
        plan.not_evaluated.append("whether the new claims' volumes survive a loss: it is not known where they will be")
    if not (plan.hooks_run_first or plan.unchanged_workloads):
        return

    explainer = Explainer(plan.snapshot, plan.now, plan.explainer.assumptions, plan.explainer)
    for hook in plan.hooks_run_first:
        (explanation,) = explain_manifest(explainer, [hook])
        plan.not_evaluated += explanation.not_evaluated
        if explanation.blocked:
            plan.all_cautions.append(Caution(f"hook {hook.pod.key} can't run: {explanation.cause}", fatal=True))
    # Their manifests may differ in a field that Ullage doesn't read. That matters if a rollout would not fit.
    for workload in plan.unchanged_workloads:
        (explanation,) = explain_manifest(explainer, [workload])
        plan.not_evaluated += [f"{workload.pod.key}: {text}" for text in explanation.not_evaluated]


def _has_planned_claims(plan: WhatIfPlan) -> bool:
    return any(isinstance(claim, PlannedClaim) for claim in plan.snapshot.index(PERSISTENT_VOLUME_CLAIM))
