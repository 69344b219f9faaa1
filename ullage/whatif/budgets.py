"""Finds the PodDisruptionBudgets that would hold up a drain."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.unread import why_unread
from ullage.model.wording import join_some, pluralize
from ullage.model.workload import PodDisruptionBudget
from ullage.sources.kinds import POD_DISRUPTION_BUDGET
from ullage.whatif.plan import Caution

_DRAIN_HANGS = "the drain would hang on a budget"


def budget_cautions(snapshot: Snapshot, evicted: Sequence[Pod], replaced: Container[str]) -> Iterator[Caution]:
    """Yield a caution for each budget in the way. `replaced` has the keys of the pods whose replacement gets a node."""
    by_namespace: dict[str, list[Pod]] = defaultdict(list)
    for pod in evicted:
        if pod.phase != "Pending":  # The API server evicts a pending pod without looking at budgets.
            by_namespace[pod.namespace].append(pod)
    for namespace, pods in sorted(by_namespace.items()):
        for why in why_unread(snapshot, [POD_DISRUPTION_BUDGET], namespace):
            yield Caution(f"budgets were not evaluated: {why}")
        budgets_per_pod: Counter[str] = Counter()
        for budget in snapshot.index(POD_DISRUPTION_BUDGET).by_name(namespace):
            selected = [pod for pod in pods if budget.selector is not None and budget.selector.matches(pod.labels)]
            budgets_per_pod.update(pod.key for pod in selected)
            if caution := _budget_caution(budget, selected, replaced):
                yield caution
        if under_several := [key for key, budgets in budgets_per_pod.items() if budgets > 1]:
            text = f"several budgets select {join_some(under_several)}, which blocks the drain: "
            yield Caution(text + "the API server refuses to evict such a pod", verdict_suffix=_DRAIN_HANGS)


def _budget_caution(budget: PodDisruptionBudget, selected: Sequence[Pod], replaced: Container[str]) -> Caution | None:
    protected = [pod for pod in selected if not (budget.frees_unready and pod.unready)]
    if not protected:
        return None
    if not budget.has_status:
        return Caution(f"budget {budget.key} has no status, so whether it allows the drain was not evaluated")
    if budget.allowed <= 0:
        text = f"budget {budget.key} blocks the drain: {join_some(pod.name for pod in protected)} may not be evicted"
        return Caution(text, verdict_suffix=_DRAIN_HANGS)
    # An eviction uses up one disruption until the pod's replacement is ready. Without a node, that is for ever.
    never_replaced = sum(pod.key not in replaced for pod in protected)
    if never_replaced >= budget.allowed and len(protected) > budget.allowed:
        text = (
            f"budget {budget.key} would stall the drain: it allows {pluralize(budget.allowed, 'disruption')}, "
            f"and {pluralize(never_replaced, 'pod')} would find no new node"
        )
        return Caution(text, verdict_suffix=_DRAIN_HANGS)
    return None
