"""What came of a scenario. The cluster afterwards is worked out only when asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from ullage import compat
from ullage.model.snapshot import Snapshot
from ullage.model.wording import join_some, pluralize
from ullage.quota.admission import AdmissionVerdict
from ullage.sources.kinds import POD
from ullage.sources.store import Store
from ullage.triage.explainer import Explainer
from ullage.triage.owners import workload_named
from ullage.whatif.placement import PlacementRun, PodResult
from ullage.whatif.plan import Caution, WhatIfPlan


@dataclass(frozen=True, eq=False)
class WhatIfOutcome:
    plan: WhatIfPlan
    run: PlacementRun
    unplaced: Sequence[PodResult]
    """Those that the question is about."""
    nodes_added: int
    all_cautions: Sequence[Caution]
    not_evaluated: Sequence[str]
    borderline: bool
    """Other ties, or another order, give another answer."""

    @property
    def stuck(self) -> list[str]:
        return [one.text for one in self.all_cautions if one.fatal]

    @property
    def cautions(self) -> list[str]:
        return [one.text for one in self.all_cautions if not one.fatal]

    @cached_property
    def placed(self) -> list[PodResult]:
        return [fate for fate in self.run.results.values() if not (fate.is_stopped or fate.nodes_not_evaluated)]

    @cached_property
    def still_waiting(self) -> list[PodResult]:
        """They would wait without the changes too."""
        asked = {fate.queued.key for fate in self.unplaced}
        return [fate for key, fate in self.run.results.items() if fate.is_stopped and key not in asked]

    @property
    def fits(self) -> bool | None:
        if self.unplaced or self.stuck:
            return False
        return None if self.not_evaluated else True

    @property
    def unplaced_workloads(self) -> str:
        """The workloads with most pods unplaced."""
        sizes = Counter(f"{fate.pod.namespace}/{fate.pod.workload}" for fate in self.unplaced)
        return join_some((name for name, _ in sizes.most_common()), 2)

    @cached_property
    def verdict(self) -> str:
        placed, victims = pluralize(len(self.placed), "pod"), len(self.run.victims)
        if self.unplaced:
            text = f"Does not fit: {pluralize(len(self.unplaced), 'pod')} of {self.unplaced_workloads} would wait"
        elif self.stuck:
            text = f"Does not fit: {self.stuck[0]}"
        elif self.not_evaluated:
            text = f"Can't tell: {self.not_evaluated[0]}"
        else:
            text = f"Fits: {placed} placed" if self.placed else "Fits: no pod needs a new place"
        text += f", with {pluralize(self.nodes_added, 'node')} added" * bool(
            self.nodes_added or self.plan.node_templates
        )
        text += f", by preempting {victims:,}" * bool(victims)
        text += verdict_suffix(self.all_cautions) * bool(self.fits)
        return text + ". It is tight: how ties fall decides it" * self.borderline

    @cached_property
    def after(self) -> Snapshot:
        store, trial = Store(self.run.explainer.snapshot), self.run.trial
        for pod in (*self.plan.deleted.values(), *(victim.pod for victim in self.run.victims)):
            store.remove(POD, pod.namespace, pod.name)
        for fate in self.run.results.values():
            if fate.admission.verdict is not AdmissionVerdict.FORBIDDEN:
                phase = "Running" if fate.pod.node else "Pending"
                store.put(
                    POD,
                    [structs.replace(fate.pod, phase=phase, conditions=(), created=fate.pod.created or self.plan.now)],
                )
        for quota in trial.quotas():
            stored = trial.snapshot.index(quota.kind).group(quota.namespace)[quota.name]
            store.put(quota.kind, [structs.replace(stored, used=quota.used)])
        for throttle in (throttle for plugin in trial.scheduler.throttlers for throttle in plugin.updated_throttles()):
            store.put(throttle.kind, [throttle])
        for (namespace, (kind, name)), (replicas, _) in self.plan.scaled.items():
            if known := workload_named(trial.snapshot, namespace, kind, name):
                store.put(kind, [structs.replace(known, wanted=replicas, missing=0)])
        return store.snapshot()

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.after, self.plan.now, self.plan.explainer.assumptions)


def verdict_suffix(hitches: Sequence[Caution]) -> str:
    found = " and ".join(dict.fromkeys(one.verdict_suffix for one in hitches if one.verdict_suffix))
    return f", but {found}" * bool(found)


# Names from the first release.
Outcome = WhatIfOutcome
compat.keep_old_attributes(
    WhatIfOutcome,
    settling="run",
    hitches="all_cautions",
    judge="explainer",
    tight="borderline",
    whose="unplaced_workloads",
)
