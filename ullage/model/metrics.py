"""One reading of a metrics source, already matched to the cluster's pods and nodes."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from ullage.model.record import Record
from ullage.model.resources import Amounts

RATE_WINDOW = timedelta(minutes=5)


class NodeUsage(Record, frozen=True):
    used: Amounts
    """CPU and memory; one that nothing reported is left out."""
    unmeasured_pods: int = 0
    """Running pods without a series, which make `used` a lower bound."""


class CfsSample(Record, frozen=True):
    namespace: str
    pod: str
    container: str
    ratio: float
    """Throttled periods over all periods, in the last RATE_WINDOW."""
    cpu: int | None


class CaelusSample(Record, frozen=True):
    offered: Amounts
    requested: Amounts
    closed: bool
    """Caelus takes no new offline work on the node."""


class Metrics(Record, frozen=True):
    source: str
    taken: datetime
    pods: Mapping[str, Amounts]
    """By `namespace/name`."""
    nodes: Mapping[str, NodeUsage]
    cfs: Sequence[CfsSample] | None = None
    """The containers that were throttled at all; None if the source can't tell."""
    caelus: Mapping[str, CaelusSample] = {}
    unmatched: int = 0
    """Series that name a pod or node which the cluster doesn't have. They are left out."""
    address: str = ""
    earlier: tuple[tuple[datetime, Mapping[str, NodeUsage]], ...] = ()
    """The readings of nodes before this one, oldest first."""


class History(Record, frozen=True):
    """Usage at even steps. None is a gap."""

    source: str
    span: timedelta
    series: Mapping[str, Sequence[int | None]]
