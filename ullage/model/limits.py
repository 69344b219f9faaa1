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
    def full(self) -> bool:
        """A limit of zero that nothing uses forbids a resource; it hasn't run out."""
        return (self.share or 0) >= 1


def fills(used: Amounts, limits: Amounts) -> tuple[Fill, ...]:
    """Fullest first. A resource missing from `used` is unknown."""
    found = (Fill(resource, used.get(resource), limits[resource]) for resource in in_reading_order(limits))
    return tuple(sorted(found, key=lambda fill: 1 if fill.share is None else -fill.share))
