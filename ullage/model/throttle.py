"""kube-throttler's objects. In their amounts the pod count has the key `pods`."""

from collections.abc import Mapping

from ullage.model.record import Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Selector


class ThrottleSelectorTerm(Record, frozen=True):
    pod_selector: Selector | None = None
    namespace_selector: Selector | None = None


class ThresholdOverride(Record, frozen=True):
    """The times are kept as written, since the CRD accepts text that the throttler can't parse."""

    begin: str
    end: str
    threshold: Amounts


class SchedulerProfile(Record, frozen=True):
    """A profile that enables kube-throttler."""

    scheduler: str
    arguments: Mapping[str, object]
    """The plugin's, as written."""


class SchedulerConfig(Object, frozen=True):
    """All that is kept of a ConfigMap."""

    profiles: tuple[SchedulerProfile, ...]


class ThrottleStatus(Record, frozen=True):
    used: Amounts
    throttled: frozenset[str]
    threshold: Amounts | None
    """The threshold that the controller last calculated, if it has."""
    messages: tuple[str, ...]


class Throttle(Object, frozen=True):
    """A Throttle or, with an empty namespace, a ClusterThrottle."""

    throttler: str
    terms: tuple[ThrottleSelectorTerm, ...]
    threshold: Amounts
    overrides: tuple[ThresholdOverride, ...]
    status: ThrottleStatus | None
    managers: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "Throttle" if self.namespace else "ClusterThrottle"


# Names from the first release.
Override = ThresholdOverride
SelectorTerm = ThrottleSelectorTerm
