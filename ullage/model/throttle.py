"""Records of kube-throttler's objects and of its configuration.

kube-throttler is a scheduler plugin. It keeps a pod pending while the pods that a throttle selects have reached the
throttle's threshold. In the amounts of these records, the number of pods has the key `pods`.
"""

from collections.abc import Mapping

from ullage.model.record import Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class ThrottleSelectorTerm(Record, frozen=True):
    """One way for a throttle to select a pod. Only a ClusterThrottle uses the namespace selector."""

    pod_selector: Selector | None = None
    namespace_selector: Selector | None = None


class ThresholdOverride(Record, frozen=True):
    """A threshold that replaces a throttle's usual one for a period of time.

    The times are kept as written, because the CRD accepts text that kube-throttler can't parse.
    """

    begin: str
    end: str
    threshold: Amounts


class SchedulerProfile(Record, frozen=True):
    """A profile of a KubeSchedulerConfiguration that enables kube-throttler."""

    scheduler: str
    """The profile's `schedulerName`."""
    arguments: Mapping[str, object]
    """The arguments of the kube-throttler plugin, as written."""


class SchedulerExtender(Record, frozen=True):
    """A web service that a scheduler asks about pods. Its address is not kept, because it may hold a password."""

    schedulers: tuple[str, ...]
    """The `schedulerName` of each profile of the configuration that names it."""
    filters: bool
    """Whether it can rule out nodes."""
    managed_resources: tuple[str, ...]
    """It is asked only about pods that request one of these. If there are none, it is asked about every pod."""
    ignored_resources: tuple[str, ...]
    """The managed resources that the scheduler itself does not compare with a node's allocatable."""


class SchedulerConfig(Object, frozen=True):
    """A ConfigMap, reduced to the scheduler profiles in it that enable kube-throttler, and to its extenders."""

    profiles: tuple[SchedulerProfile, ...]
    extenders: tuple[SchedulerExtender, ...] | None = None
    """None if they are not known."""


class ThrottleStatus(Record, frozen=True):
    """The status that kube-throttler's controller writes to a throttle."""

    used: Amounts
    throttled: frozenset[str]
    """The resources whose threshold has been reached."""
    threshold: Amounts | None
    """The threshold that the controller last calculated, with overrides applied. None if it has not done so yet."""
    messages: tuple[str, ...]


class Throttle(Object, frozen=True):
    """A limit on the total requests of the running pods that it selects.

    The record is a Throttle if it has a namespace, and a ClusterThrottle if the namespace is empty.
    """

    throttler: str
    """The name of the kube-throttler instance that should enforce the throttle."""
    terms: tuple[ThrottleSelectorTerm, ...]
    """A pod is selected if it matches any of these."""
    threshold: Amounts
    overrides: tuple[ThresholdOverride, ...]
    status: ThrottleStatus | None
    managers: tuple[str, ...] = ()
    """The deployment tools, such as Helm, that would undo a change made by hand."""

    @property
    def kind(self) -> str:
        return "Throttle" if self.namespace else "ClusterThrottle"


# Names from the first release.
Override = ThresholdOverride
SelectorTerm = ThrottleSelectorTerm
