"""Decodes kube-throttler's Throttle and ClusterThrottle objects. The classes mirror their JSON."""

from msgspec import field

from ullage.model.quantity import UNIT
from ullage.model.resources import PODS, Amounts
from ullage.model.throttle import ThresholdOverride, Throttle, ThrottleSelectorTerm, ThrottleStatus
from ullage.model.wire import Quantities, WireStruct, object_fields, parse_amounts
from ullage.sources.decode.deployment_tools import ManagedObjectMeta, deployment_tools


class _ResourceCounts(WireStruct):
    pod: int = 0


class _ResourceAmount(WireStruct):
    resource_counts: _ResourceCounts | None = None
    resource_requests: Quantities = {}


class _Override(WireStruct):
    begin: str = ""
    end: str = ""
    threshold: _ResourceAmount = field(default_factory=_ResourceAmount)


class _Selector(WireStruct):
    selector_terms: tuple[ThrottleSelectorTerm, ...] = ()


class _Spec(WireStruct):
    throttler_name: str = ""
    selector: _Selector = field(default_factory=_Selector)
    threshold: _ResourceAmount = field(default_factory=_ResourceAmount)
    temporary_threshold_overrides: tuple[_Override, ...] = ()


class _CalculatedThreshold(WireStruct):
    threshold: _ResourceAmount = field(default_factory=_ResourceAmount)
    calculated_at: str = ""
    messages: tuple[str, ...] = ()


class _ThrottledFlags(WireStruct):
    resource_counts: dict[str, bool] = {}
    resource_requests: dict[str, bool] = {}


class _Status(WireStruct):
    used: _ResourceAmount | None = None
    calculated_threshold: _CalculatedThreshold = field(default_factory=_CalculatedThreshold)
    throttled: _ThrottledFlags = field(default_factory=_ThrottledFlags)


class WireThrottle(WireStruct):
    """A Throttle or a ClusterThrottle as the API server sends it."""

    metadata: ManagedObjectMeta
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_cluster_throttle(wire: WireThrottle) -> Throttle:
    return decode_throttle(wire, namespaced=False)


def decode_throttle(wire: WireThrottle, *, namespaced: bool = True) -> Throttle:
    spec = wire.spec
    return Throttle(
        *object_fields(wire.metadata, namespaced=namespaced),
        throttler=spec.throttler_name,
        terms=spec.selector.selector_terms,
        threshold=_to_amounts(spec.threshold),
        overrides=tuple(
            ThresholdOverride(override.begin, override.end, _to_amounts(override.threshold))
            for override in spec.temporary_threshold_overrides
        ),
        status=_decode_status(wire.status),
        managers=deployment_tools(wire.metadata),
    )


def _decode_status(wire: _Status) -> ThrottleStatus | None:
    """Return the status, or None if no controller has written one."""
    calculated = wire.calculated_threshold
    if wire.used is None and not calculated.calculated_at:
        return None
    flags = {**wire.throttled.resource_requests, PODS: wire.throttled.resource_counts.get("pod", False)}
    return ThrottleStatus(
        used=_to_amounts(wire.used or _ResourceAmount()),
        throttled=frozenset(resource for resource, is_throttled in flags.items() if is_throttled),
        threshold=_to_amounts(calculated.threshold) if calculated.calculated_at else None,
        messages=calculated.messages,
    )


def _to_amounts(amount: _ResourceAmount) -> Amounts:
    """Return the pod count and the requests as one resource list, in which the count has the key `pods`."""
    counts = {PODS: amount.resource_counts.pod * UNIT} if amount.resource_counts else {}
    return {**counts, **parse_amounts(amount.resource_requests)}
