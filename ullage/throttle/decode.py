from msgspec import field

from ullage.model.quantity import UNIT
from ullage.model.resources import PODS, Amounts
from ullage.model.throttle import ThresholdOverride, Throttle, ThrottleSelectorTerm, ThrottleStatus
from ullage.model.wire import Quantities, WireStruct, object_fields, parse_amounts
from ullage.sources.decode.deployment_tools import ManagedObjectMeta, deployment_tools


class _Counts(WireStruct):
    pod: int = 0


class _Amount(WireStruct):
    resource_counts: _Counts | None = None
    resource_requests: Quantities = {}


class _Override(WireStruct):
    begin: str = ""
    end: str = ""
    threshold: _Amount = field(default_factory=_Amount)


class _Selector(WireStruct):
    selector_terms: tuple[ThrottleSelectorTerm, ...] = ()


class _Spec(WireStruct):
    throttler_name: str = ""
    selector: _Selector = field(default_factory=_Selector)
    threshold: _Amount = field(default_factory=_Amount)
    temporary_threshold_overrides: tuple[_Override, ...] = ()


class _Calculated(WireStruct):
    threshold: _Amount = field(default_factory=_Amount)
    calculated_at: str = ""
    messages: tuple[str, ...] = ()


class _Flags(WireStruct):
    resource_counts: dict[str, bool] = {}
    resource_requests: dict[str, bool] = {}


class _Status(WireStruct):
    used: _Amount | None = None
    calculated_threshold: _Calculated = field(default_factory=_Calculated)
    throttled: _Flags = field(default_factory=_Flags)


class WireThrottle(WireStruct):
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
        threshold=_flat(spec.threshold),
        overrides=tuple(
            ThresholdOverride(o.begin, o.end, _flat(o.threshold)) for o in spec.temporary_threshold_overrides
        ),
        status=_status(wire.status),
        managers=deployment_tools(wire.metadata),
    )


def _status(wire: _Status) -> ThrottleStatus | None:
    calculated = wire.calculated_threshold
    if wire.used is None and not calculated.calculated_at:
        return None
    flags = {**wire.throttled.resource_requests, PODS: wire.throttled.resource_counts.get("pod", False)}
    return ThrottleStatus(
        used=_flat(wire.used or _Amount()),
        throttled=frozenset(resource for resource, raised in flags.items() if raised),
        threshold=_flat(calculated.threshold) if calculated.calculated_at else None,
        messages=calculated.messages,
    )


def _flat(amount: _Amount) -> Amounts:
    counts = {PODS: amount.resource_counts.pod * UNIT} if amount.resource_counts else {}
    return {**counts, **parse_amounts(amount.resource_requests)}
