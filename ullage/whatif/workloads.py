"""Changes to what runs. Each raises ValueError for text that it can't use."""

from collections.abc import Iterable

from msgspec.structs import replace

from ullage.model.placement import NodeAffinity
from ullage.model.pod import Container, Pod
from ullage.model.record import Object
from ullage.model.resources import MEASURED_RESOURCES, Amounts
from ullage.model.wording import did_you_mean, join_some
from ullage.model.workload import DEFAULT_STRATEGIES, ManifestWorkload, UpdateStrategy
from ullage.sources.kinds import HORIZONTAL_POD_AUTOSCALER, PERSISTENT_VOLUME_CLAIM
from ullage.sources.manifests import MAX_REPLICAS, Manifests
from ullage.sources.statuses import write_statuses
from ullage.triage import not_evaluated
from ullage.triage.manifest import without_unmade_claims
from ullage.triage.owners import workload_named, would_replace
from ullage.whatif.limits import subject_and_amounts
from ullage.whatif.plan import Maker, QueuedPod, QueueReason, WhatIfPlan, recreated, with_owner
from ullage.whatif.workload_names import find_workload

_NATIVE = (*MEASURED_RESOURCES, "ephemeral-storage")


def scale(plan: WhatIfPlan, text: str) -> None:
    subject, _, number = text.rpartition("=")
    if not (number.strip().isdecimal() and len(number) < 12 and int(number) <= MAX_REPLICAS):
        raise ValueError(f"it must end in = and a number up to {MAX_REPLICAS:,}")
    namespace, maker, model = find_workload(plan, subject)
    if maker[0] in ("Pod", "DaemonSet"):
        raise ValueError(f"a {maker[0]} has no number of replicas")
    if any(one.target == maker for one in plan.snapshot.index(HORIZONTAL_POD_AUTOSCALER).group(namespace).values()):
        plan.cautions.append(f"an autoscaler sets the replicas of {maker[1]}, and would move them again")
    _resize(plan, maker, model, int(number))


def _resize(plan: WhatIfPlan, maker: Maker, template: Pod, replicas: int) -> None:
    """Those that wait go first, and then the newest; in a StatefulSet, the highest."""
    namespace, (running, coming) = template.namespace, plan.members(template.namespace, maker)
    members: list[Pod | QueuedPod] = [*running, *coming]
    if maker[0] == "StatefulSet":
        members.sort(key=lambda one: (len(one.name), one.name))
    surplus = members[replicas:]
    plan.delete(
        (one for one in surplus if isinstance(one, Pod)), (one for one in surplus if isinstance(one, QueuedPod))
    )
    # Its pods that wait today are now part of the question.
    asked = {id(one) for one in coming if one.reason is QueueReason.WAITING}
    plan.queue = [replace(one, reason=QueueReason.ADDED) if id(one) in asked else one for one in plan.queue]
    names = iter([maker[1]]) if maker[0] == "Pod" else plan.fresh_names(namespace, maker[1])
    plan.queue += _newcomers(plan, maker, template, [next(names) for _ in range(replicas - len(members))])
    plan.scaled[namespace, maker] = replicas, template


def _newcomers(plan: WhatIfPlan, maker: Maker, template: Pod, names: Iterable[str]) -> Iterable[QueuedPod]:
    """A StatefulSet's pod has claims of its own name, which may be left from an earlier one."""
    own = [
        claim
        for claim in template.spec.volume_claims
        if maker[0] == "StatefulSet" and claim.endswith(f"-{template.name}")
    ]
    claims, shared = (
        plan.snapshot.index(PERSISTENT_VOLUME_CLAIM),
        tuple(c for c in template.spec.volume_claims if c not in own),
    )
    for name in names:
        wanted = [claim.removesuffix(template.name) + name for claim in own]
        made = tuple(claim for claim in wanted if claims.get(template.namespace, claim))
        if len(made) < len(wanted):
            plan.not_evaluated.append(f"where the volumes of the new claims of {maker[1]} will be")
        model = replace(template, spec=replace(template.spec, volume_claims=shared + made)) if own else template
        yield QueuedPod(name, model, QueueReason.ADDED)


def set_requests(plan: WhatIfPlan, text: str) -> None:
    subject, amounts = subject_and_amounts(text)
    *workload, container = subject.split("/") + [""] * (subject.count("/") != 3)
    namespace, maker, model = find_workload(plan, "/".join(workload))
    containers = {one.name: one for one in (*model.spec.containers, *model.spec.init_containers)}
    if container and container not in containers:
        raise ValueError(f"it has no container {container}{did_you_mean(container, containers)}")
    if strange := [
        name for name in amounts if "/" not in name and name not in _NATIVE and not name.startswith("hugepages-")
    ]:
        raise ValueError(f"{strange[0]} is not a resource{did_you_mean(strange[0], _NATIVE)}")
    main = containers.get(container) or max(
        model.spec.containers, key=lambda one: [one.requests.get(r, 0) for r in amounts]
    )
    spec = model.spec.with_containers(lambda one: _requesting(one, amounts) if one is main else one)
    if moved := [name for name, limit in _requesting(main, amounts).limits.items() if limit != main.limits.get(name)]:
        plan.cautions.append(f"the {join_some(moved)} limit of {main.name} must move with its request")
    running, coming = plan.members(namespace, maker)
    known = workload_named(plan.snapshot, namespace, *maker)
    strategy = known.strategy if known else DEFAULT_STRATEGIES.get(maker[0], UpdateStrategy())
    if maker[0] == "DaemonSet":
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=NodeAffinity()))
    _roll_out(plan, maker, replace(model, spec=spec), len(running) + len(coming), strategy, resized=main.name)


def _requesting(container: Container, amounts: Amounts) -> Container:
    """No request may pass its limit, and that of a device must equal it."""
    tied = {name: size for name, size in amounts.items() if "/" in name or container.limits.get(name, size) < size}
    return replace(container, requests={**container.requests, **amounts}, limits={**container.limits, **tied})


def add(plan: WhatIfPlan, manifests: Manifests) -> None:
    apply_rules(plan, manifests)
    for proposal in manifests.workloads:
        maker, template = template_of(plan, proposal)
        running, coming = plan.members(template.namespace, maker)
        replicas = (len(running) + len(coming) or 1) if proposal.replicas is None else proposal.replicas
        _roll_out(plan, maker, template, replicas, proposal.strategy)


def apply_rules(plan: WhatIfPlan, manifests: Manifests) -> None:
    manifests.apply_policies(plan.store)
    rules: list[Object] = [record for _, record in manifests.policies]
    write_statuses(plan.store, plan.now, plan.explainer.assumptions, only={record.key for record in rules})
    plan.not_evaluated += [f"{name}, which may make pods" for name in manifests.unknown]


def template_of(plan: WhatIfPlan, proposal: ManifestWorkload) -> tuple[Maker, Pod]:
    template, unmade = without_unmade_claims(plan.snapshot, proposal)
    plan.not_evaluated += [f"where the volumes of the new claims of {template.name} will be"] * bool(unmade)
    plan.not_evaluated += (
        not_evaluated.of_other_objects(plan.snapshot, template.namespace) if proposal.kind != "Pod" else ()
    )
    plan.cautions += [f"{template.name} is suspended, and judged as if resumed"] * proposal.suspended
    maker = proposal.kind, template.name
    return maker, with_owner(template, maker)


def _roll_out(
    plan: WhatIfPlan, maker: Maker, template: Pod, replicas: int, strategy: UpdateStrategy, resized: str = ""
) -> None:
    """The state in which a rollout ends. Whether it can start is judged on the side."""
    running, coming = plan.members(template.namespace, maker)
    if running and not resized and not would_replace(plan.snapshot, template, running[-1]):
        plan.cautions.append(f"the pods of {maker[1]} are like its manifest already, and are taken to stay")
        if maker[0] != "DaemonSet":
            _resize(plan, maker, recreated(running[-1]), replicas)
        return
    if maker[0] != "DaemonSet" and (running or (template.namespace, maker) in plan.rollouts):
        plan.rollouts[template.namespace, maker] = ManifestWorkload(maker[0], template, replicas, False, strategy)
    plan.delete(running, coming)
    if maker[0] != "DaemonSet":
        _resize(plan, maker, template, replicas)
    elif not resized:
        plan.daemon_sets.append(template)
    else:
        plan.resized_daemons[template.namespace, maker] = template.spec
        for one in (*(QueuedPod(pod.name, pod, QueueReason.ADDED, previous_node=pod.node) for pod in running), *coming):
            spec = replace(template.spec, affinity=one.template.spec.affinity)
            plan.queue.append(
                QueuedPod(one.name, replace(template, spec=spec), QueueReason.ADDED, previous_node=one.previous_node)
            )


def one_more(plan: WhatIfPlan, text: str) -> Pod:
    """The template of a workload's further pods."""
    _, maker, model = find_workload(plan, text)
    if maker[0] == "DaemonSet":
        raise ValueError("a DaemonSet has no number of copies")
    return next(iter(_newcomers(plan, maker, model, [f"{maker[1]}-copy"]))).template
