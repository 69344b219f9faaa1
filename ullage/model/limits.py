"""What throttles and quotas have in common: amounts used against limits."""

from ullage.model.record import Record
from ullage.model.resources import Amounts, in_reading_order, share

NEARLY_FULL = 0.9


class Fill(Record, frozen=True):
    resource: str
    used: int | None
    limit: int

    @property
    def share(self) -> float | None:
        return None if self.used is None else share(self.used, self.limit)

    @property
    def banned(self) -> bool:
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
    doubts: tuple[str, ...] = ()
    """Why it is missing or incomplete."""

    def of(self, fill: Fill) -> int | None:
        return (self.used or {}).get(fill.resource)

    def differs(self, fill: Fill) -> bool:
        counted = self.of(fill)
        return not self.doubts and None not in (counted, fill.used) and counted != fill.used


def fills(used: Amounts, limits: Amounts) -> tuple[Fill, ...]:
    """Fullest first. A resource missing from `used` is unknown."""
    found = (Fill(resource, used.get(resource), limits[resource]) for resource in in_reading_order(limits))
    return tuple(sorted(found, key=lambda fill: 1 if fill.share is None else -fill.share))
