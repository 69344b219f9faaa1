"""What, beside quotas, decides whether a pod is admitted and what it then looks like."""

from ullage.model.placement import Toleration
from ullage.model.record import Labels, Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class Namespace(Object, frozen=True):
    annotations: Labels


class LimitRangeItem(Record, frozen=True):
    """One entry of a LimitRange, with the defaults that the API server gives it."""

    type: str
    least: Amounts
    most: Amounts
    ratio: Amounts
    default_limits: Amounts
    default_requests: Amounts


class LimitRange(Object, frozen=True):
    bounds: tuple[LimitRangeItem, ...]


class PriorityClass(Object, frozen=True):
    value: int
    global_default: bool
    preemption_policy: str


class RuntimeClass(Object, frozen=True):
    overhead: Amounts
    node_selector: Labels
    tolerations: tuple[Toleration, ...]


class AaqConfig(Object, frozen=True):
    gated_namespaces: Selector | None
    """None is AAQ's default."""
    vm_mode: str
    sidecars: int
    cluster_quotas: bool


# Names from the first release.
Bounds = LimitRangeItem
