"""The schedulers that are known to have kube-scheduler's default filters, and how each of them scores nodes."""

from ullage.model.assumptions import Assumptions
from ullage.model.control_plane import SchedulerSettings
from ullage.model.pod import DEFAULT_SCHEDULER
from ullage.scheduling.plugins.node_resources_fit import (
    KATALYST_SCHEDULER,
    LEAST_ALLOCATED,
    ScoringByScheduler,
    ScoringStrategy,
)

GKE_PACKING_SCHEDULER = "gke.io/optimize-utilization-scheduler"
"""The scheduler of GKE Autopilot, and of GKE's autoscaling profile `optimize-utilization`."""

_BUILT_IN = {
    DEFAULT_SCHEDULER: SchedulerSettings(),
    KATALYST_SCHEDULER: SchedulerSettings(),
    GKE_PACKING_SCHEDULER: SchedulerSettings("MostAllocated"),
}


def scoring_by_scheduler(assumptions: Assumptions) -> ScoringByScheduler:
    """Return the strategy of each known scheduler. `assumptions.packing` comes from a flag, and overrides them all."""
    named_by_flag = dict.fromkeys(assumptions.schedulers, SchedulerSettings())
    schedulers = {**named_by_flag, **_BUILT_IN, **assumptions.control_plane.schedulers}
    if assumptions.packing:
        packing = ScoringStrategy(most_allocated=True, weights=assumptions.packing)
        return ScoringByScheduler(dict.fromkeys(schedulers, packing), default=packing)
    return ScoringByScheduler({name: _strategy(settings) for name, settings in schedulers.items()})


def describe_profile(strategy: ScoringStrategy) -> str:
    """Return a phrase that follows a scheduler's name, such as `has the default filters, and packs (cpu=2)`."""
    if strategy == LEAST_ALLOCATED:
        return "uses kube-scheduler's default profile"
    weights = ",".join(f"{resource}={weight}" for resource, weight in strategy.weights.items())
    return f"has the default filters, and {'packs' if strategy.most_allocated else 'spreads'} pods ({weights})"


def _strategy(settings: SchedulerSettings) -> ScoringStrategy:
    return ScoringStrategy(settings.scoring == "MostAllocated", settings.weights or LEAST_ALLOCATED.weights)
