"""The PodDisruptionBudgets that would hold up a drain."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.wording import join_some, pluralize
from ullage.sources.kinds import POD_DISRUPTION_BUDGET
from ullage.triage.not_evaluated import unread
from ullage.whatif.plan import Caution


def blocking_budgets(snapshot: Snapshot, evicted: Sequence[Pod], replaced: Container[str]) -> Iterator[Caution]:
    """An eviction uses up a disruption until its pod's successor is ready, which without a node is for ever."""
    guarded = [pod for pod in evicted if pod.phase != "Pending"]
    for namespace in sorted({pod.namespace for pod in guarded}):
        yield from (
            Caution(f"budgets were not evaluated: {why}")
            for why in unread(snapshot, [POD_DISRUPTION_BUDGET], namespace)
        )
        pods, times = [pod for pod in guarded if pod.namespace == namespace], Counter[str]()
        for budget in snapshot.index(POD_DISRUPTION_BUDGET).by_name(namespace):
            covered = [pod for pod in pods if budget.selector is not None and budget.selector.matches(pod.labels)]
            times.update(pod.key for pod in covered)
            covered = [pod for pod in covered if not (budget.frees_unready and pod.unready)]
            stranded = [pod for pod in covered if pod.key not in replaced]
            if covered and not budget.has_status:
                yield Caution(f"budget {budget.key} has no status, so whether it allows the drain was not evaluated")
            elif covered and budget.allowed <= 0:
                yield _hang(
                    f"budget {budget.key} blocks the drain: {join_some(pod.name for pod in covered)} may not go"
                )
            elif len(stranded) > budget.allowed or (len(covered) > len(stranded) == budget.allowed):
                allows = f"it allows {pluralize(budget.allowed, 'disruption')}"
                yield _hang(
                    f"budget {budget.key} would stall the drain: {allows}, and {len(stranded):,} would not return"
                )
        if twice := [key for key, number in times.items() if number > 1]:
            yield _hang(
                f"several budgets select {join_some(twice)}, which blocks the drain: the server refuses such evictions"
            )


def _hang(text: str) -> Caution:
    return Caution(text, verdict_suffix="the drain would hang on a budget")
