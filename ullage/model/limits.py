"""Usage measured against a limit. Quotas and throttles both report it with these records."""

from collections.abc import Sequence

from ullage import compat
from ullage.model.record import Record
from ullage.model.resources import Amounts, in_reading_order, share

NEARLY_FULL = 0.9
"""The share of a limit from which its usage deserves attention."""


class LimitUsage(Record, frozen=True):
    """How much of one resource's limit is used."""

    resource: str
    used: int | None
    """None if the usage is not known."""
    limit: int

    @property
    def share(self) -> float | None:
        """The fraction of the limit that is used, or None if the usage is not known."""
        return None if self.used is None else share(self.used, self.limit)

    @property
    def is_zero_limit(self) -> bool:
        """Whether the limit forbids the resource altogether, and nothing uses it."""
        return self.limit <= 0 and not self.used

    @property
    def full(self) -> bool:
        """Whether the limit is used up. An unused limit of zero is not full: it only forbids the resource."""
        return (self.share or 0) >= 1


class Shortfall(Record, frozen=True):
    """A request for one resource, compared with what is left of a limit."""

    resource: str
    wanted: int
    used: int
    limit: int

    @property
    def short(self) -> int:
        """The amount by which the request exceeds what is left. It is zero or less if the request fits."""
        return self.used + self.wanted - self.limit

    @property
    def never_fits(self) -> bool:
        """Whether the request alone exceeds the whole limit."""
        return self.wanted > self.limit


class Recount(Record, frozen=True):
    """The usage of a quota or throttle as Ullage counts it from the pods, to compare with the object's status."""

    used: Amounts | None
    """None if the usage can't be counted. A key that is not counted from pods is left out."""
    incomplete_because: tuple[str, ...] = ()
    """The reasons why the count is missing or may be wrong."""

    @compat.accepts_old_keywords(fill="usage")
    def used_for(self, usage: LimitUsage) -> int | None:
        """Return the counted amount of the resource that `usage` is about, or None if it was not counted."""
        return (self.used or {}).get(usage.resource)

    @compat.accepts_old_keywords(fill="usage")
    def differs(self, usage: LimitUsage) -> bool:
        """Return whether the count is complete and disagrees with the `usage` that the status reports."""
        counted = self.used_for(usage)
        if self.incomplete_because or counted is None or usage.used is None:
            return False
        return counted != usage.used


def limit_usages(used: Amounts, limits: Amounts) -> tuple[LimitUsage, ...]:
    """Return the usage of each limit, fullest first. A resource that `used` lacks is unknown, and comes last."""
    usages = (LimitUsage(resource, used.get(resource), limits[resource]) for resource in in_reading_order(limits))
    return tuple(sorted(usages, key=lambda usage: 1 if usage.share is None else -usage.share))


def fullest_share(usages: Sequence[LimitUsage]) -> float:
    """Return the largest share in a result of `limit_usages`, or zero if none is known."""
    if not usages:
        return 0
    return usages[0].share or 0


# Names from the first release.
Fill = LimitUsage
compat.keep_old_attributes(LimitUsage, banned="is_zero_limit")
compat.keep_old_attributes(Recount, doubts="incomplete_because", of="used_for")
