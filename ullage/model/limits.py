"""What throttles and quotas have in common: amounts used against limits."""

from ullage import compat
from ullage.model.record import Record
from ullage.model.resources import Amounts, in_reading_order, share

NEARLY_FULL = 0.9


class LimitUsage(Record, frozen=True):
    resource: str
    used: int | None
    limit: int

    @property
    def share(self) -> float | None:
        return None if self.used is None else share(self.used, self.limit)

    @property
    def is_zero_limit(self) -> bool:
        return self.limit <= 0 and not self.used

    @property
    def full(self) -> bool:
        """A limit of zero that nothing uses forbids a resource; it hasn't run out."""
        return (self.share or 0) >= 1


class Shortfall(Record, frozen=True):
    resource: str
    wanted: int
    used: int
    limit: int

    @property
    def short(self) -> int:
        return self.used + self.wanted - self.limit

    @property
    def never_fits(self) -> bool:
        return self.wanted > self.limit


class Recount(Record, frozen=True):
    """Usage worked out from the pods, to set beside a status."""

    used: Amounts | None
    """None if it can't be worked out. A key that isn't counted from pods is left out."""
    incomplete_because: tuple[str, ...] = ()
    """Why it is missing or incomplete."""

    def used_for(self, fill: LimitUsage) -> int | None:
        return (self.used or {}).get(fill.resource)

    def differs(self, fill: LimitUsage) -> bool:
        counted = self.used_for(fill)
        return not self.incomplete_because and None not in (counted, fill.used) and counted != fill.used


def limit_usages(used: Amounts, limits: Amounts) -> tuple[LimitUsage, ...]:
    """Fullest first. A resource missing from `used` is unknown."""
    found = (LimitUsage(resource, used.get(resource), limits[resource]) for resource in in_reading_order(limits))
    return tuple(sorted(found, key=lambda fill: 1 if fill.share is None else -fill.share))


# Names from the first release.
Fill = LimitUsage
compat.keep_old_attributes(LimitUsage, banned="is_zero_limit")
compat.keep_old_attributes(Recount, doubts="incomplete_because", of="used_for")
