"""Decodes how a workload replaces its pods: Kubernetes' own strategies, and those of Argo Rollouts."""

import math
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from ullage.model.wire import WireStruct
from ullage.model.workload import DEFAULT_STRATEGIES, UpdateStrategy

PodsOrPercent = Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%?$")]
_WHOLE_PERCENT = 100


class _RollingUpdate(WireStruct):
    max_surge: PodsOrPercent | None = None
    max_unavailable: PodsOrPercent | None = None
    partition: int = 0


class _CanaryStep(WireStruct):
    set_weight: int | None = None


class _TrafficRouting(WireStruct):
    max_traffic_weight: Annotated[int, Meta(gt=0)] = _WHOLE_PERCENT


class _Canary(_RollingUpdate):
    steps: tuple[_CanaryStep, ...] = ()
    traffic_routing: _TrafficRouting | None = None
    dynamic_stable_scale: bool = False


class WireStrategy(WireStruct):
    """A workload's `strategy` or `updateStrategy`."""

    type: str | None = None
    rolling_update: _RollingUpdate | None = None
    canary: _Canary | None = None
    blue_green: WireStruct | None = None


def decode_update_strategy(kind: str, wire: WireStrategy) -> UpdateStrategy:
    """Return the strategy of a workload of this kind, with the kind's defaults filled in."""
    if kind not in DEFAULT_STRATEGIES or wire.type not in (None, "RollingUpdate"):
        return UpdateStrategy(automatic=wire.type == "Recreate")
    if wire.blue_green:
        return _beside_old_pods(_WHOLE_PERCENT)
    if wire.canary and wire.canary.traffic_routing:
        return _beside_old_pods(_routed_canary_surge(wire.canary, wire.canary.traffic_routing.max_traffic_weight))
    default = DEFAULT_STRATEGIES[kind]
    rolling = wire.canary or wire.rolling_update or _RollingUpdate()
    surge = default.max_surge if rolling.max_surge is None else rolling.max_surge
    unavailable = default.max_unavailable if rolling.max_unavailable is None else rolling.max_unavailable
    has_type_only = kind == "StatefulSet" and bool(wire.type) and not wire.rolling_update
    return UpdateStrategy(True, str(surge), str(unavailable), rolling.partition, has_type_only)


def _beside_old_pods(surge_percent: int) -> UpdateStrategy:
    return UpdateStrategy(automatic=True, max_surge=f"{surge_percent}%", max_unavailable="0", needs_whole_surge=True)


def _routed_canary_surge(canary: _Canary, full_weight: int) -> int:
    """Return the most extra pods, in percent, of a canary that a mesh or an ingress sends traffic to.

    Such a canary ignores `maxSurge`, and all the old pods stay until the end. With `dynamicStableScale`, old pods stop
    after each step, so the largest step decides.
    """
    if not canary.dynamic_stable_scale:
        return _WHOLE_PERCENT
    weights = [0, *(step.set_weight for step in canary.steps if step.set_weight is not None), full_weight]
    largest_step = max(after - before for before, after in pairwise(weights))
    return math.ceil(largest_step * _WHOLE_PERCENT / full_weight)
