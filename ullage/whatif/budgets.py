"""The PodDisruptionBudgets that would hold up a drain."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from ullage.model.pod import Pod
from ullage.model.snapshot import Input, Snapshot
from ullage.model.wording import count, few
from ullage.triage.doubts import unread
from ullage.whatif.plan import Hitch


def blocking_budgets(snapshot: Snapshot, evicted: Sequence[Pod], replaced: Container[str]) -> Iterator[Hitch]:
    """An eviction uses up a disruption until its pod's successor is ready, which without a node is for ever."""
    guarded = [pod for pod in evicted if pod.phase != "Pending"]
    for namespace in sorted({pod.namespace for pod in guarded}):
        yield from (Hitch(f"budgets were not evaluated: {why}") for why in unread(snapshot, [Input.BUDGETS], namespace))
        pods, times = [pod for pod in guarded if pod.namespace == namespace], Counter[str]()
        for budget in snapshot.index(Input.BUDGETS).by_name(namespace):
            covered = [pod for pod in pods if budget.selector is not None and budget.selector.matches(pod.labels)]
            times.update(pod.key for pod in covered)
            covered = [pod for pod in covered if not (budget.frees_unready and pod.unready)]
            stranded = [pod for pod in covered if pod.key not in replaced]
            if covered and not budget.has_status:
                yield Hitch(f"budget {budget.key} has no status, so whether it allows the drain was not evaluated")
            elif covered and budget.allowed <= 0:
                yield _hang(f"budget {budget.key} blocks the drain: {few(pod.name for pod in covered)} may not go")
            elif len(stranded) > budget.allowed or (len(covered) > len(stranded) == budget.allowed):
                allows = f"it allows {count(budget.allowed, 'disruption')}"
                yield _hang(
                    f"budget {budget.key} would stall the drain: {allows}, and {len(stranded):,} would not return"
                )
        if twice := [key for key, number in times.items() if number > 1]:
            yield _hang(
                f"several budgets select {few(twice)}, which blocks the drain: the server refuses such evictions"
            )


def _hang(text: str) -> Hitch:
    return Hitch(text, proviso="the drain would hang on a budget")
