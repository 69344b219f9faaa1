"""What came of a scenario. The cluster afterwards is worked out only when asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from ullage.model.snapshot import Input, Snapshot
from ullage.model.wording import count, few
from ullage.quota.admission import Ruling
from ullage.sources.store import Store
from ullage.triage.makers import workload_named
from ullage.triage.why import Judge
from ullage.whatif.plan import Hitch, Plan
from ullage.whatif.settling import Fate, Settling


@dataclass(frozen=True, eq=False)
class Outcome:
    plan: Plan
    settling: Settling
    unplaced: Sequence[Fate]
    """Those that the question is about."""
    nodes_added: int
    hitches: Sequence[Hitch]
    not_evaluated: Sequence[str]
    tight: bool
    """Other ties, or another order, give another answer."""

    @property
    def stuck(self) -> list[str]:
        return [one.text for one in self.hitches if one.fatal]

    @property
    def cautions(self) -> list[str]:
        return [one.text for one in self.hitches if not one.fatal]

    @cached_property
    def placed(self) -> list[Fate]:
        return [fate for fate in self.settling.fates.values() if not (fate.is_stopped or fate.unjudged)]

    @cached_property
    def still_waiting(self) -> list[Fate]:
        """They would wait without the changes too."""
        asked = {fate.arrival.key for fate in self.unplaced}
        return [fate for key, fate in self.settling.fates.items() if fate.is_stopped and key not in asked]

    @property
    def fits(self) -> bool | None:
        if self.unplaced or self.stuck:
            return False
        return None if self.not_evaluated else True

    @property
    def whose(self) -> str:
        """The workloads with most pods unplaced."""
        sizes = Counter(f"{fate.pod.namespace}/{fate.pod.workload}" for fate in self.unplaced)
        return few((name for name, _ in sizes.most_common()), 2)

    @cached_property
    def verdict(self) -> str:
        placed, victims = count(len(self.placed), "pod"), len(self.settling.victims)
        if self.unplaced:
            text = f"Does not fit: {count(len(self.unplaced), 'pod')} of {self.whose} would wait"
        elif self.stuck:
            text = f"Does not fit: {self.stuck[0]}"
        elif self.not_evaluated:
            text = f"Can't tell: {self.not_evaluated[0]}"
        else:
            text = f"Fits: {placed} placed" if self.placed else "Fits: no pod needs a new place"
        text += f", with {count(self.nodes_added, 'node')} added" * bool(self.nodes_added or self.plan.moulds)
        text += f", by preempting {victims:,}" * bool(victims)
        text += provisos(self.hitches) * bool(self.fits)
        return text + ". It is tight: how ties fall decides it" * self.tight

    @cached_property
    def after(self) -> Snapshot:
        store, trial = Store(self.settling.judge.snapshot), self.settling.trial
        for pod in (*self.plan.gone.values(), *(victim.pod for victim in self.settling.victims)):
            store.remove(Input.PODS, pod.namespace, pod.name)
        for fate in self.settling.fates.values():
            if fate.admission.verdict is not Ruling.FORBIDDEN:
                phase = "Running" if fate.pod.node else "Pending"
                store.put(
                    Input.PODS,
                    [structs.replace(fate.pod, phase=phase, conditions=(), created=fate.pod.created or self.plan.now)],
                )
        for quota in trial.quotas():
            stored = trial.snapshot.index(Input(quota.kind)).group(quota.namespace)[quota.name]
            store.put(Input(quota.kind), [structs.replace(stored, used=quota.used)])
        for throttle in (throttle for plugin in trial.scheduler.throttlers for throttle in plugin.settled()):
            store.put(Input(throttle.kind), [throttle])
        for (namespace, (kind, name)), (replicas, _) in self.plan.scaled.items():
            if known := workload_named(trial.snapshot, namespace, kind, name):
                store.put(Input(kind), [structs.replace(known, wanted=replicas, missing=0)])
        return store.snapshot()

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.after, self.plan.now, self.plan.judge.assumptions)


def provisos(hitches: Sequence[Hitch]) -> str:
    found = " and ".join(dict.fromkeys(one.proviso for one in hitches if one.proviso))
    return f", but {found}" * bool(found)
