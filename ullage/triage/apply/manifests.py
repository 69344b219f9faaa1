"""Applies manifests to a copy of the cluster, up to the point where pods are created."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from ullage.model.assumptions import Assumptions
from ullage.model.snapshot import Snapshot
from ullage.model.wording import join_some
from ullage.model.workload import ManifestWorkload, PodAutoscaler
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.object_admission import ObjectCharge
from ullage.quota.objects import fill_in_object_usage
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.sources.manifests import Manifests
from ullage.sources.statuses import write_statuses
from ullage.sources.store import Store
from ullage.triage.apply.object_charges import controller_charges, object_charges
from ullage.triage.apply.volumes import Provisioner
from ullage.triage.apply.workloads import (
    borrowing_rollouts,
    cluster_workload,
    complete_workloads,
    current_replicas,
)


@dataclass
class AppliedManifests:
    """What is left to do once the policies of some manifests are in place."""

    workloads: list[ManifestWorkload] = field(default_factory=list)
    """The workloads of the manifests, and those of the cluster that change with them. Each has its `replicas`."""
    charges: list[ObjectCharge] = field(default_factory=list)
    """The objects that are still to be checked against quotas, with `admit_objects`."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and does not affect the answer."""
    not_evaluated: list[str] = field(default_factory=list)


def apply_manifests(store: Store, manifests: Manifests, now: datetime, assumptions: Assumptions) -> AppliedManifests:
    """Put the manifests' quotas, claims, autoscalers and other policies into the store, and return the rest."""
    before = store.snapshot()
    manifests.apply_policies(store)
    write_statuses(store, now, assumptions, only={record.key for _, record in manifests.policies})
    for namespace in {target.namespace for target in manifests.objects}:
        fill_in_object_usage(store, before, namespace)
    after = store.snapshot()

    applied = AppliedManifests(notes=list(_notes(manifests)))
    applied.not_evaluated += [
        f"whether {name} makes pods, and whether they fit: Ullage does not model that kind"
        for name in manifests.unknown
    ]
    workloads = [*manifests.workloads, *borrowing_rollouts(after, manifests.workloads)]
    applied.charges += object_charges(before, after, manifests.objects)
    changed_templates = len(workloads)
    for _, record in manifests.policies:
        if isinstance(record, PodAutoscaler):
            _add_scaled_workload(after, record, workloads, applied.not_evaluated)
    completed = complete_workloads(after, workloads)
    applied.charges += controller_charges(after, completed[:changed_templates])
    applied.workloads += [with_bound_claims(store, workload) for workload in completed]
    applied.not_evaluated += _why_storage_left_is_unknown(after, applied)
    return applied


def _notes(manifests: Manifests) -> Iterator[str]:
    if manifests.skipped_hooks:
        yield f"skipped the hooks that an install or upgrade does not run: {join_some(manifests.skipped_hooks)}"
    if manifests.assumed_without_pods:
        yield f"assumed to make no pods, as nothing in them describes one: {join_some(manifests.assumed_without_pods)}"


def _why_storage_left_is_unknown(snapshot: Snapshot, applied: AppliedManifests) -> Iterator[str]:
    """Yield the claims that may or may not be new, where that decides how much quota is left for the pods' own."""
    namespaces = {workload.pod.namespace for workload in applied.workloads if workload.new_claims}
    for charge in applied.charges:
        target = charge.target
        if charge.is_certain or target.kind != PERSISTENT_VOLUME_CLAIM or target.namespace not in namespaces:
            continue
        for quota in snapshot.index(RESOURCE_QUOTA).by_name(target.namespace):
            if any(quota.used.get(key) for key in charge.usage):
                yield f"whether the cluster has {charge.description} already, which quota {quota.name} counts"


def _add_scaled_workload(
    snapshot: Snapshot, autoscaler: PodAutoscaler, workloads: list[ManifestWorkload], not_evaluated: list[str]
) -> None:
    """Append the autoscaler's target to `workloads`, if only the cluster has it and it would be scaled up."""
    namespace = autoscaler.namespace
    target = autoscaler.target
    if any(workload.pod.namespace == namespace and workload.reference == target for workload in workloads):
        return
    current = current_replicas(snapshot, namespace, target)
    if current is not None and (current == 0 or current >= (autoscaler.min_replicas or 0)):
        return
    if scaled := cluster_workload(snapshot, namespace, target):
        workloads.append(scaled)
    else:
        not_evaluated.append(
            f"the pods of {target.kind} {target.name}, which autoscaler {autoscaler.name} scales: "
            "their template is not in the manifest, and was not found in the cluster"
        )


def with_bound_claims(store: Store, workload: ManifestWorkload) -> ManifestWorkload:
    """Give volumes to the workload's claims that came with a manifest. Return it with what that leaves unknown.

    Such a claim is the only kind that has no creation time.
    """
    existing = store.snapshot().index(PERSISTENT_VOLUME_CLAIM).group(workload.pod.namespace)
    claims = [existing[name] for name in workload.pod.spec.volume_claims if name in existing]
    new_claims = [claim for claim in claims if not (claim.created or claim.bound)]
    if not new_claims:
        return workload
    provisioner = Provisioner(store)
    for claim in new_claims:
        provisioner.add(claim)
    return replace(
        workload,
        cautions=tuple(dict.fromkeys([*workload.cautions, *provisioner.cautions])),
        not_evaluated=tuple(dict.fromkeys([*workload.not_evaluated, *provisioner.not_evaluated])),
    )
