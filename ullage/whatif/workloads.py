"""The `scale`, `requests` and `add` verbs."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ullage.framework.templates import recreated, with_owner, without_node_affinity
from ullage.model.pod import Container, Pod
from ullage.model.record import WorkloadRef
from ullage.model.resources import MEASURED_RESOURCES, Amounts
from ullage.model.wording import did_you_mean, join_some
from ullage.model.workload import DEFAULT_STRATEGIES, ManifestWorkload, UpdateStrategy
from ullage.sources.kinds import HORIZONTAL_POD_AUTOSCALER, PERSISTENT_VOLUME_CLAIM
from ullage.sources.manifests import MAX_REPLICAS, Manifests
from ullage.sources.statuses import write_statuses
from ullage.triage.manifest import unevaluated_quota_keys, without_new_claims
from ullage.triage.owners import workload_named, would_replace
from ullage.whatif.parsing import parse_count, parse_subject_and_amounts
from ullage.whatif.plan import Scale, WhatIfPlan
from ullage.whatif.queue import QueuedPod, QueueReason
from ullage.whatif.workload_names import NamedWorkload, find_workload

_NATIVE_RESOURCES = (*MEASURED_RESOURCES, "ephemeral-storage")


def scale(plan: WhatIfPlan, text: str) -> None:
    name, _, number = text.rpartition("=")
    replicas = parse_count(number, MAX_REPLICAS)
    if replicas is None:
        raise ValueError(f"it must end in = and a number up to {MAX_REPLICAS:,}")
    workload, template = find_workload(plan, name)
    if workload.kind in ("Pod", "DaemonSet"):
        raise ValueError(f"a {workload.kind} has no number of replicas")
    autoscalers = plan.snapshot.index(HORIZONTAL_POD_AUTOSCALER).group(template.namespace).values()
    if any(autoscaler.target == workload for autoscaler in autoscalers):
        plan.add_caution(f"an autoscaler sets the replicas of {workload.name}, and would change them again")
    _set_replicas(plan, workload, template, replicas)


def set_requests(plan: WhatIfPlan, text: str) -> None:
    """Change the requests of one container, and replace the workload's pods."""
    subject, requests = parse_subject_and_amounts(text)
    container_name = ""
    if subject.count("/") == 3:
        subject, _, container_name = subject.rpartition("/")
    workload, template = find_workload(plan, subject)
    container = _container_to_change(template, container_name, requests)
    for resource in requests:
        if not ("/" in resource or resource in _NATIVE_RESOURCES or resource.startswith("hugepages-")):
            raise ValueError(f"{resource} is not a resource{did_you_mean(resource, _NATIVE_RESOURCES)}")
    changed = _with_requests(container, requests)
    if moved := [resource for resource, limit in changed.limits.items() if limit != container.limits.get(resource)]:
        plan.add_caution(f"the {join_some(moved)} limit of {container.name} must move with its request")
    spec = template.spec.with_containers(lambda other: changed if other is container else other)
    template = replace(template, spec=spec)
    if workload.kind == "DaemonSet":
        _resize_daemonset(plan, workload, without_node_affinity(template))
        return
    running, queued = plan.members(template.namespace, workload)
    known = workload_named(plan.snapshot, template.namespace, workload.kind, workload.name)
    strategy = known.strategy if known else DEFAULT_STRATEGIES.get(workload.kind, UpdateStrategy())
    _roll_out(plan, workload, template, len(running) + len(queued), strategy)


def add_manifests(plan: WhatIfPlan, path: str) -> None:
    """Apply a file of manifests. A workload that exists already is updated."""
    manifests = plan.read_manifests(path)
    apply_policies(plan, manifests)
    for manifest in manifests.workloads:
        workload, template = from_manifest(plan, manifest)
        running, queued = plan.members(template.namespace, workload)
        replicas = manifest.replicas
        if replicas is None:  # Applying a manifest without a number keeps the current one.
            replicas = len(running) + len(queued) or 1
        if running and not would_replace(plan.snapshot, template, running[-1]):
            plan.add_caution(f"the pods of {workload.name} match its manifest already, so they are not replaced")
            if workload.kind != "DaemonSet":
                _set_replicas(plan, workload, recreated(running[-1]), replicas)
        elif workload.kind == "DaemonSet":
            plan.delete(running, queued)
            plan.new_daemonsets.append(template)
        else:
            _roll_out(plan, workload, template, replicas, manifest.strategy)


def apply_policies(plan: WhatIfPlan, manifests: Manifests) -> None:
    """Put the manifests' quotas, limit ranges and other objects that make no pods into the plan."""
    manifests.apply_policies(plan.store)
    keys = {record.key for _, record in manifests.policies}
    write_statuses(plan.store, plan.now, plan.explainer.assumptions, only=keys)
    plan.not_evaluated += [f"{name}, which may make pods" for name in manifests.unknown]


def from_manifest(plan: WhatIfPlan, manifest: ManifestWorkload) -> NamedWorkload:
    """Return the workload and its template, and note in the plan what can't be evaluated about it."""
    template, new_claims = without_new_claims(plan.snapshot, manifest)
    if new_claims:
        plan.not_evaluated.append(f"where the volumes of the new claims of {template.name} will be")
    plan.not_evaluated += unevaluated_quota_keys(plan.snapshot, manifest)
    if manifest.suspended:
        plan.add_caution(f"{template.name} is suspended, and was evaluated as if resumed")
    workload = WorkloadRef(manifest.kind, template.name)
    return NamedWorkload(workload, with_owner(template, workload))


def new_replicas(plan: WhatIfPlan, workload: WorkloadRef, template: Pod, names: Iterable[str]) -> Iterator[QueuedPod]:
    """Yield a queued pod for each name.

    A StatefulSet's pod has claims that are named after it. They exist only if an earlier pod left them behind.
    """
    own_suffix = f"-{template.name}"
    claims = template.spec.volume_claims
    own_claims = [claim for claim in claims if claim.endswith(own_suffix)] if workload.kind == "StatefulSet" else []
    if not own_claims:
        yield from (QueuedPod(name, template, QueueReason.ADDED) for name in names)
        return
    shared_claims = tuple(claim for claim in claims if claim not in own_claims)
    claims_in_namespace = plan.snapshot.index(PERSISTENT_VOLUME_CLAIM).group(template.namespace)
    for name in names:
        needed = [f"{claim.removesuffix(own_suffix)}-{name}" for claim in own_claims]
        existing = tuple(claim for claim in needed if claim in claims_in_namespace)
        if len(existing) < len(needed):
            plan.not_evaluated.append(f"where the volumes of the new claims of {workload.name} will be")
        spec = replace(template.spec, volume_claims=shared_claims + existing)
        yield QueuedPod(name, replace(template, spec=spec), QueueReason.ADDED)


def _set_replicas(plan: WhatIfPlan, workload: WorkloadRef, template: Pod, replicas: int) -> None:
    """Add or remove pods. Waiting pods are removed first, then the newest; in a StatefulSet, the highest ordinals."""
    running, queued = plan.members(template.namespace, workload)
    members: list[Pod | QueuedPod] = [*running, *queued]
    if workload.kind == "StatefulSet":
        members.sort(key=lambda member: (len(member.name), member.name))
    surplus = members[replicas:]
    plan.delete(
        (member for member in surplus if isinstance(member, Pod)),
        (member for member in surplus if isinstance(member, QueuedPod)),
    )
    # The workload's pods that wait today now count in the answer.
    waiting = {id(pod) for pod in queued if pod.reason is QueueReason.WAITING}
    plan.queue = [replace(pod, reason=QueueReason.ADDED) if id(pod) in waiting else pod for pod in plan.queue]
    names = iter([workload.name]) if workload.kind == "Pod" else plan.unused_names(template.namespace, workload.name)
    plan.queue += new_replicas(plan, workload, template, [next(names) for _ in range(replicas - len(members))])
    plan.scaled[template.namespace, workload] = Scale(replicas, template)


def _roll_out(plan: WhatIfPlan, workload: WorkloadRef, template: Pod, replicas: int, strategy: UpdateStrategy) -> None:
    """Plan the state in which a rollout ends. Whether it can start is checked separately, from `plan.rollouts`."""
    key = template.namespace, workload
    running, queued = plan.members(*key)
    if running or key in plan.rollouts:
        plan.rollouts[key] = ManifestWorkload(workload.kind, template, replicas, suspended=False, strategy=strategy)
    plan.delete(running, queued)
    _set_replicas(plan, workload, template, replicas)


def _resize_daemonset(plan: WhatIfPlan, workload: WorkloadRef, template: Pod) -> None:
    """Replace each pod of a DaemonSet with one from the template, tied to the same node."""
    running, queued = plan.members(template.namespace, workload)
    plan.delete(running, queued)
    plan.resized_daemonsets[template.namespace, workload] = template.spec
    old_pods = [QueuedPod(pod.name, pod, QueueReason.ADDED, previous_node=pod.node) for pod in running] + queued
    for old in old_pods:
        pod = replace(template, spec=replace(template.spec, affinity=old.template.spec.affinity))
        plan.queue.append(QueuedPod(old.name, pod, QueueReason.ADDED, previous_node=old.previous_node))


def _container_to_change(template: Pod, name: str, requests: Amounts) -> Container:
    """Return the container of that name. Without a name, the one that requests the most of these resources."""
    spec = template.spec
    if not name:
        return max(spec.containers, key=lambda container: [container.requests.get(key, 0) for key in requests])
    containers = {container.name: container for container in spec.containers + spec.init_containers}
    if name not in containers:
        raise ValueError(f"it has no container {name}{did_you_mean(name, containers)}")
    return containers[name]


def _with_requests(container: Container, requests: Amounts) -> Container:
    """Return the container with these requests. No request may exceed its limit, and a device's must equal it."""
    limits = dict(container.limits)
    for resource, request in requests.items():
        if "/" in resource or limits.get(resource, request) < request:
            limits[resource] = request
    return replace(container, requests={**container.requests, **requests}, limits=limits)
