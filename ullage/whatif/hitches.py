"""Looks a settled plan over for hitches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ullage.model.feed import State
from ullage.model.gaps import gaps
from ullage.model.quantity import format_quantity
from ullage.model.snapshot import FIRST_INPUTS, Input
from ullage.model.wording import count, few
from ullage.triage.rollout import surge_trouble
from ullage.whatif.budgets import blocking_budgets
from ullage.whatif.growth import closed_zones
from ullage.whatif.plan import Hitch, Plan, Role, is_static
from ullage.whatif.settling import Fate, Settling


def hitches(plan: Plan, settling: Settling, unplaced: Sequence[Fate]) -> Iterator[Hitch]:
    fates, victims = settling.fates, [victim.pod for victim in settling.victims]
    replaced = {key for key, fate in fates.items() if not fate.is_stopped}
    for gap in gaps(plan.judge.snapshot, FIRST_INPUTS):
        if gap.state is State.STALE and gap.since:
            yield Hitch(f"the data is as of {gap.since:%H:%M:%S %Z}: {gap.text}", proviso="the data is stale")
    yield from blocking_budgets(plan.snapshot, plan.evicted, replaced)
    yield from plan.hitches
    yield from map(Hitch, (*plan.cautions, *closed_zones(plan), *_quotas_needed(settling, unplaced)))
    yield from surges(plan, settling)
    yield from _split_volumes(plan, settling)
    displaced = (fate for fate in fates.values() if fate.arrival.role is Role.DISPLACED)
    if back := [fate.arrival.key for fate in displaced if fate.pod.node == fate.arrival.left]:
        yield Hitch(f"{count(len(back), 'pod')} would tolerate the cordon and land on the drained node: {few(back)}")
    if bare := [pod.key for pod in victims if not pod.controller]:
        yield Hitch(f"preemption would delete {count(len(bare), 'bare pod')} for good, such as {bare[0]}")
    if static := [pod.key for pod in victims if is_static(pod)]:
        yield Hitch(f"preemption would choose a static pod, which its kubelet goes on running: {few(static)}")
    if settling.is_brisk:
        yield Hitch("so many workloads are placed by simplified scores; every filter is exact")


def surges(plan: Plan, settling: Settling) -> Iterator[Hitch]:
    """Beside the old pods, but on the nodes and under the limits that all the changes leave."""
    for (namespace, maker), proposal in plan.rollouts.items():
        if trouble := surge_trouble(settling.judge, proposal, plan.scaled[namespace, maker][0]):
            yield Hitch(f"{namespace}/{maker[1]}: {trouble}", trouble.stuck)


def _quotas_needed(settling: Settling, unplaced: Sequence[Fate]) -> Iterator[str]:
    """A fix is for one workload, and the pods of the others would take what it frees."""
    blamed = {refusal.quota.identity for fate in unplaced if (refusal := fate.admission.refusal) and refusal.quota}
    wanted: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    makers = defaultdict(set)
    for fate in settling.fates.values() if blamed else ():
        if (refusal := fate.admission.refusal) and refusal.quota and refusal.quota.identity in blamed:
            wanted[refusal.quota.identity].update({short.resource: short.wanted for short in refusal.shortfalls})
            makers[refusal.quota.identity].add(fate.pod.maker)
    for quota in settling.trial.quotas():
        if len(makers[quota.identity]) > 1 and (sizes := wanted.pop(quota.identity, None)):
            limits = ",".join(f"{key}={format_quantity(quota.used.get(key, 0) + size)}" for key, size in sizes.items())
            yield f"for all that it stops, today's too, quota {quota.key.lstrip('/')} needs at least {limits}"


def _split_volumes(plan: Plan, settling: Settling) -> Iterator[Hitch]:
    """The scheduler doesn't mind where a ReadWriteOnce volume is attached."""
    homes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for pod in (fate.pod for fate in settling.fates.values() if fate.pod.node and not fate.is_stopped):
        for name in pod.spec.volume_claims:
            claim = plan.snapshot.index(Input.CLAIMS).get(pod.namespace, name)
            if claim and claim.access_modes == {"ReadWriteOnce"}:
                homes[pod.namespace, name].add(pod.node)
    left = {*plan.gone, *(victim.pod.key for victim in settling.victims)} if homes else set()
    for namespace in {namespace for namespace, _ in homes}:
        for pod in plan.snapshot.pods.group(namespace).values():
            for name in pod.spec.volume_claims if pod.node and not (pod.finished or pod.key in left) else ():
                homes.get((namespace, name), set()).add(pod.node)
    for (namespace, name), nodes in sorted(homes.items()):
        if len(nodes) > 1:
            yield Hitch(f"claim {namespace}/{name} is ReadWriteOnce, and its pods land on {len(nodes):,} nodes", True)
