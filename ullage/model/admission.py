"""Records of the objects, other than quotas, that change a new pod or decide whether it is admitted."""

from ullage.model.placement import Toleration
from ullage.model.record import Labels, Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class Namespace(Object, frozen=True):
    """A namespace. Cluster-wide quotas and throttles select it by its labels or annotations."""

    annotations: Labels


class LimitRangeItem(Record, frozen=True):
    """One entry of a LimitRange, with the defaults that the API server gives it."""

    type: str
    """What the entry applies to, such as `Container` or `Pod`."""
    least: Amounts
    """The entry's `min`."""
    most: Amounts
    """The entry's `max`."""
    ratio: Amounts
    """The entry's `maxLimitRequestRatio`."""
    default_limits: Amounts
    default_requests: Amounts


class LimitRange(Object, frozen=True):
    """A LimitRange: default requests and limits for a namespace's pods, and bounds on them."""

    bounds: tuple[LimitRangeItem, ...]


class PriorityClass(Object, frozen=True):
    """A PriorityClass: the priority and preemption policy of the pods that name it."""

    value: int
    global_default: bool
    preemption_policy: str


class RuntimeClass(Object, frozen=True):
    """A RuntimeClass: what admission adds to the pods that name it."""

    overhead: Amounts
    node_selector: Labels
    tolerations: tuple[Toleration, ...]


class AaqConfig(Object, frozen=True):
    """The `AAQ` object, which holds the settings of KubeVirt's application-aware-quota (AAQ)."""

    gated_namespaces: Selector | None
    """The namespaces whose new pods get AAQ's scheduling gate. None stands for AAQ's default selector."""
    vm_mode: str
    """The name of the method by which virtual machines are charged."""
    sidecars: int
    """The number of sidecar containers that calculate pods' usage for AAQ."""
    cluster_quotas: bool
    """Whether cluster-wide quotas are enforced."""


# Names from the first release.
Bounds = LimitRangeItem
