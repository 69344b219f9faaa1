"""Completes a manifest's workloads from the cluster: their number of replicas, and a template that they borrow."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.framework.templates import recreated, without_ephemeral_volumes
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.unread import why_unread
from ullage.model.wording import pluralize
from ullage.model.workload import DEFAULT_STRATEGIES, ManifestWorkload, PodAutoscaler, UpdateStrategy
from ullage.scheduling.plugins.node_affinity import unmet_requirements
from ullage.sources.kinds import HORIZONTAL_POD_AUTOSCALER, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, ROLLOUT
from ullage.triage.claim_causes import attaches_to_one_node
from ullage.triage.memory_limits import why_memory_limit_is_unusable
from ullage.triage.owners import has_current_template, pods_of, workload_named, would_replace

_SCALABLE_KINDS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Rollout")


def complete_workloads(snapshot: Snapshot, workloads: Sequence[ManifestWorkload]) -> list[ManifestWorkload]:
    """Return each workload with the template and the number of replicas that it would have once applied."""
    by_name = {(workload.pod.namespace, workload.reference): workload for workload in workloads}
    taken_over = {(workload.pod.namespace, workload.template_from) for workload in workloads if workload.takes_over}
    completed = []
    for workload in workloads:
        namespace = workload.pod.namespace
        if (namespace, workload.reference) in taken_over:
            workload = replace(workload, replicas=0)
        if reference := workload.template_from:
            lender = by_name.get((namespace, reference)) or cluster_workload(snapshot, namespace, reference)
            workload = _with_template_of(lender, workload) if lender else workload
        completed.append(_with_limitations(snapshot, _with_replicas(snapshot, workload)))
    return completed


def _with_template_of(lender: ManifestWorkload, rollout: ManifestWorkload) -> ManifestWorkload:
    return replace(
        rollout,
        pod=replace(lender.pod, name=rollout.pod.name),
        new_claims=lender.new_claims,
        ephemeral_claims=lender.ephemeral_claims,
        template_from=None,
    )


def cluster_workload(snapshot: Snapshot, namespace: str, reference: WorkloadRef) -> ManifestWorkload | None:
    """Return a workload of the cluster as a manifest would describe it, or None if its template is not known."""
    template = current_template(snapshot, namespace, reference)
    return as_manifest_workload(snapshot, reference, template) if template else None


def _with_limitations(snapshot: Snapshot, workload: ManifestWorkload) -> ManifestWorkload:
    """Return the workload with what can't be evaluated about its template."""
    pod = workload.pod
    unknowns = list(workload.not_evaluated)
    if lender := workload.template_from:
        unknowns.append(
            f"the pods of Rollout {pod.name}: it uses the template of {lender.kind} {lender.name}, "
            "which is not in the manifest, and was not found in the cluster"
        )
    if why := why_memory_limit_is_unusable(pod):
        unknowns.append(f"the start of {workload.kind} {pod.name}: {why}")
    unknowns += _volumes_held_by_old_pods(snapshot, workload)
    if workload.kind == "DaemonSet" and workload.new_claims:
        unknowns.append(f"the claims for the ephemeral volumes of DaemonSet {pod.name}")
        workload = replace(workload, pod=without_ephemeral_volumes(pod), new_claims=())
    return replace(workload, not_evaluated=tuple(dict.fromkeys(unknowns)))


def _volumes_held_by_old_pods(snapshot: Snapshot, workload: ManifestWorkload) -> Iterator[str]:
    """Yield each claim that stops the rollout for good if the scheduler puts the new pod on another node."""
    template = workload.pod
    if workload.kind not in ("Deployment", "Rollout") or not workload.replicas:
        return
    if workload.strategy.unavailable(workload.replicas):
        return
    claims = [name for name in template.spec.volume_claims if attaches_to_one_node(snapshot, template.namespace, name)]
    if not claims:
        return
    for old_pod in pods_of(snapshot, template.namespace, workload.reference):
        held = [name for name in claims if name in old_pod.spec.volume_claims]
        if not (held and old_pod.node and would_replace(snapshot, template, old_pod)):
            continue
        if _could_run_elsewhere(snapshot, template, held[0], old_pod.node):
            yield (
                f"whether the rollout of {workload.kind} {template.name} ends: claim {held[0]} is ReadWriteOnce, so a "
                f"new pod starts only if it lands on {old_pod.node}, beside the old one; use the strategy Recreate"
            )


def _could_run_elsewhere(snapshot: Snapshot, template: Pod, claim_name: str, old_node: str) -> bool:
    """Return whether the node affinities of the pod and of its volume allow any other node."""
    claim = snapshot.index(PERSISTENT_VOLUME_CLAIM).group(template.namespace)[claim_name]
    volume = snapshot.index(PERSISTENT_VOLUME).group("")[claim.volume]
    affinities = [terms for terms in (volume.node_affinity, template.spec.affinity.node_affinity.required) if terms]
    return any(
        node.name != old_node
        and template.spec.node_selector.items() <= node.labels.items()
        and not any(unmet_requirements(terms, node) for terms in affinities)
        for node in snapshot.nodes.values()
    )


def _with_replicas(snapshot: Snapshot, workload: ManifestWorkload) -> ManifestWorkload:
    """Return the workload with its number of replicas, which is at least the minimum of its autoscaler."""
    if workload.kind not in _SCALABLE_KINDS:
        return replace(workload, replicas=1) if workload.replicas is None else workload
    namespace = workload.pod.namespace
    current = current_replicas(snapshot, namespace, workload.reference)
    replicas = workload.replicas
    if replicas is None:  # Applying a manifest without a number keeps the current one.
        replicas = 1 if current is None else current
    if not replicas:  # An autoscaler leaves a workload alone that is scaled to zero.
        return replace(workload, replicas=0)

    autoscalers = snapshot.index(HORIZONTAL_POD_AUTOSCALER).by_name(namespace)
    own = [autoscaler for autoscaler in autoscalers if autoscaler.target == workload.reference]
    cautions = list(workload.cautions)
    for autoscaler in own:
        if autoscaler.min_replicas and autoscaler.min_replicas > replicas:
            replicas = autoscaler.min_replicas
            cautions.append(f"autoscaler {autoscaler.name} keeps at least {pluralize(replicas, 'replica')}")
    unknowns = list(workload.not_evaluated)
    if workload.replicas is None and current is None:
        unknowns += _why_minimum_is_unknown(snapshot, workload, own)
    return replace(workload, replicas=replicas, cautions=tuple(cautions), not_evaluated=tuple(unknowns))


def _why_minimum_is_unknown(
    snapshot: Snapshot, workload: ManifestWorkload, autoscalers: Sequence[PodAutoscaler]
) -> Iterator[str]:
    question = f"how many replicas an autoscaler gives {workload.pod.name}"
    if not autoscalers:
        for reason in why_unread(snapshot, [HORIZONTAL_POD_AUTOSCALER], workload.pod.namespace):
            yield f"{question}: {reason}"
    if any(autoscaler.min_replicas is None for autoscaler in autoscalers):
        yield f"{question}: the recording does not have its minReplicas"


def current_replicas(snapshot: Snapshot, namespace: str, reference: WorkloadRef) -> int | None:
    """Return how many replicas a workload wants today, or None if there is no sign that it exists."""
    if known := workload_named(snapshot, namespace, *reference):
        return known.wanted
    return len(list(pods_of(snapshot, namespace, reference))) or None


def current_template(snapshot: Snapshot, namespace: str, reference: WorkloadRef) -> Pod | None:
    """Return a pod like those that a workload of the cluster creates now, with the workload's name and no owner."""
    known = workload_named(snapshot, namespace, *reference)
    if known and known.template:
        return known.template
    pods = [pod for pod in pods_of(snapshot, namespace, reference) if has_current_template(snapshot, pod, known)]
    if not pods:
        return None
    newest = max(pods, key=lambda pod: pod.creation_order)
    return replace(without_own_claims(recreated(newest)), name=reference.name, owners=())


def own_claim_prefixes(pod: Pod) -> tuple[str, ...]:
    """Return the names of the templates from which a StatefulSet made this pod's claims."""
    suffix = f"-{pod.name}"
    return tuple(claim.removesuffix(suffix) for claim in pod.spec.volume_claims if claim.endswith(suffix))


def without_own_claims(pod: Pod) -> Pod:
    """Return a pod without the claims that a StatefulSet has named after it."""
    if not own_claim_prefixes(pod):
        return pod
    shared = tuple(claim for claim in pod.spec.volume_claims if not claim.endswith(f"-{pod.name}"))
    return replace(pod, spec=replace(pod.spec, volume_claims=shared))


def as_manifest_workload(snapshot: Snapshot, reference: WorkloadRef, template: Pod) -> ManifestWorkload:
    """Return a workload of the cluster as a manifest without `replicas` would describe it."""
    known = workload_named(snapshot, template.namespace, *reference)
    strategy = known.strategy if known else DEFAULT_STRATEGIES.get(reference.kind, UpdateStrategy())
    workload = ManifestWorkload(reference.kind, template, replicas=None, suspended=False, strategy=strategy)
    ephemeral_claims = tuple(_ephemeral_claims(snapshot, template))
    ephemeral_volumes = (*template.spec.ephemeral_volumes, *(claim.name for claim in ephemeral_claims))
    workload = replace(workload, new_claims=ephemeral_volumes, ephemeral_claims=ephemeral_claims)
    if not reference.kind.startswith("StatefulSet"):
        return workload
    prefixes = known.claim_templates if known else ()
    if not prefixes:
        pods = pods_of(snapshot, template.namespace, reference)
        prefixes = next((own_claim_prefixes(pod) for pod in pods), ())
    template_claims = known.template_claims if known else ()
    return replace(
        workload,
        pod=without_own_claims(template),
        new_claims=(*prefixes, *ephemeral_volumes),
        template_claims=template_claims,
    )


def _ephemeral_claims(snapshot: Snapshot, template: Pod) -> Iterator[PersistentVolumeClaim]:
    """Yield the claim templates of a recreated pod's ephemeral volumes, as the claims of its original show them."""
    for name in template.spec.renewed_claims:
        if claim := snapshot.index(PERSISTENT_VOLUME_CLAIM).get(template.namespace, name):
            volume_name = name.removeprefix(f"{template.name}-")
            yield replace(claim, name=volume_name, created=None, volume="", bound=False, selected_node="")


def borrowing_rollouts(snapshot: Snapshot, workloads: Sequence[ManifestWorkload]) -> Iterator[ManifestWorkload]:
    """Yield the cluster's Rollouts that take their template from a workload of the manifest, and so change with it."""
    named = {(workload.pod.namespace, workload.reference) for workload in workloads}
    for workload in workloads:
        for rollout in snapshot.index(ROLLOUT).by_name(workload.pod.namespace):
            if rollout.template_from == workload.reference and (rollout.namespace, rollout.known_as) not in named:
                yield as_manifest_workload(snapshot, rollout.known_as, replace(workload.pod, name=rollout.name))
