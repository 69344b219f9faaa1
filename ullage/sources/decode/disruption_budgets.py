"""Decodes PodDisruptionBudgets, which affect preemption and can block a drain."""

from msgspec import field

from ullage.model.selector import Selector
from ullage.model.wire import ObjectMeta, WireStruct, object_fields
from ullage.model.workload import PodDisruptionBudget
from ullage.sources.decode.update_strategies import PodsOrPercent


class _BudgetSpec(WireStruct):
    selector: Selector | None = None
    unhealthy_pod_eviction_policy: str = ""
    min_available: PodsOrPercent | None = None
    max_unavailable: PodsOrPercent | None = None


class _BudgetStatus(WireStruct):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    disrupted_pods: dict[str, str] = {}


class WirePodDisruptionBudget(WireStruct):
    """The fields of a PodDisruptionBudget that Ullage reads."""

    metadata: ObjectMeta
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus | None = None


def decode_disruption_budget(wire: WirePodDisruptionBudget) -> PodDisruptionBudget:
    has_status = wire.status is not None
    status = wire.status or _BudgetStatus()
    is_healthy = 0 < status.desired_healthy <= status.current_healthy
    may_evict_unready_pods = is_healthy or wire.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    return PodDisruptionBudget(
        *object_fields(wire.metadata, namespaced=True),
        wire.spec.selector,
        status.disruptions_allowed,
        frozenset(status.disrupted_pods),
        has_status,
        may_evict_unready_pods,
        min_available="" if wire.spec.min_available is None else str(wire.spec.min_available),
        max_unavailable="" if wire.spec.max_unavailable is None else str(wire.spec.max_unavailable),
    )
