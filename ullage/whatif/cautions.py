"""Looks a settled plan over for hitches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ullage.model.incomplete import incomplete_inputs
from ullage.model.quantity import format_quantity
from ullage.model.sync_status import SyncState
from ullage.model.wording import join_some, pluralize
from ullage.registry import first_kinds
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.triage.manifest import blocked_surge
from ullage.whatif.budgets import blocking_budgets
from ullage.whatif.new_nodes import closed_zones
from ullage.whatif.placement import PlacementRun, PodResult
from ullage.whatif.plan import Caution, QueueReason, WhatIfPlan, is_static


def find_cautions(plan: WhatIfPlan, settling: PlacementRun, unplaced: Sequence[PodResult]) -> Iterator[Caution]:
    fates, victims = settling.results, [victim.pod for victim in settling.victims]
    replaced = {key for key, fate in fates.items() if not fate.is_stopped}
    for gap in incomplete_inputs(plan.explainer.snapshot, first_kinds()):
        if gap.state is SyncState.STALE and gap.since:
            yield Caution(f"the data is as of {gap.since:%H:%M:%S %Z}: {gap.text}", verdict_suffix="the data is stale")
    yield from blocking_budgets(plan.snapshot, plan.evicted, replaced)
    yield from plan.verdict_cautions
    yield from map(Caution, (*plan.cautions, *closed_zones(plan), *_quotas_needed(settling, unplaced)))
    yield from surge_cautions(plan, settling)
    yield from _split_volumes(plan, settling)
    displaced = (fate for fate in fates.values() if fate.queued.reason is QueueReason.DISPLACED)
    if back := [fate.queued.key for fate in displaced if fate.pod.node == fate.queued.previous_node]:
        yield Caution(
            f"{pluralize(len(back), 'pod')} would tolerate the cordon and land on the drained node: {join_some(back)}"
        )
    if bare := [pod.key for pod in victims if not pod.controller]:
        yield Caution(f"preemption would delete {pluralize(len(bare), 'bare pod')} for good, such as {bare[0]}")
    if static := [pod.key for pod in victims if is_static(pod)]:
        yield Caution(f"preemption would choose a static pod, which its kubelet goes on running: {join_some(static)}")
    if settling.has_simplified_scores:
        yield Caution("so many workloads are placed by simplified scores; every filter is exact")


def surge_cautions(plan: WhatIfPlan, settling: PlacementRun) -> Iterator[Caution]:
    """Beside the old pods, but on the nodes and under the limits that all the changes leave."""
    for (namespace, maker), proposal in plan.rollouts.items():
        if trouble := blocked_surge(settling.explainer, proposal, plan.scaled[namespace, maker][0]):
            yield Caution(f"{namespace}/{maker[1]}: {trouble}", trouble.stuck)


def _quotas_needed(settling: PlacementRun, unplaced: Sequence[PodResult]) -> Iterator[str]:
    """A fix is for one workload, and the pods of the others would take what it frees."""
    blamed = {refusal.quota.identity for fate in unplaced if (refusal := fate.admission.refusal) and refusal.quota}
    wanted: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    makers = defaultdict(set)
    for fate in settling.results.values() if blamed else ():
        if (refusal := fate.admission.refusal) and refusal.quota and refusal.quota.identity in blamed:
            wanted[refusal.quota.identity].update({short.resource: short.wanted for short in refusal.shortfalls})
            makers[refusal.quota.identity].add(fate.pod.workload_ref)
    for quota in settling.trial.quotas():
        if len(makers[quota.identity]) > 1 and (sizes := wanted.pop(quota.identity, None)):
            limits = ",".join(f"{key}={format_quantity(quota.used.get(key, 0) + size)}" for key, size in sizes.items())
            yield f"for all that it stops, today's too, quota {quota.key.lstrip('/')} needs at least {limits}"


def _split_volumes(plan: WhatIfPlan, settling: PlacementRun) -> Iterator[Caution]:
    """The scheduler doesn't mind where a ReadWriteOnce volume is attached."""
    homes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for pod in (fate.pod for fate in settling.results.values() if fate.pod.node and not fate.is_stopped):
        for name in pod.spec.volume_claims:
            claim = plan.snapshot.index(PERSISTENT_VOLUME_CLAIM).get(pod.namespace, name)
            if claim and claim.access_modes == {"ReadWriteOnce"}:
                homes[pod.namespace, name].add(pod.node)
    left = {*plan.deleted, *(victim.pod.key for victim in settling.victims)} if homes else set()
    for namespace in {namespace for namespace, _ in homes}:
        for pod in plan.snapshot.pods.group(namespace).values():
            for name in pod.spec.volume_claims if pod.node and not (pod.finished or pod.key in left) else ():
                homes.get((namespace, name), set()).add(pod.node)
    for (namespace, name), nodes in sorted(homes.items()):
        if len(nodes) > 1:
            yield Caution(f"claim {namespace}/{name} is ReadWriteOnce, and its pods land on {len(nodes):,} nodes", True)
