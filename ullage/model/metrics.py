"""One reading of a metrics source, already matched to the cluster's pods and nodes."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from ullage.model.quantity import Amount
from ullage.model.record import Labels, Record
from ullage.model.resources import Amounts

PROMETHEUS = "prometheus"
METRICS_SERVER = "metrics-server"
METRICS_INPUTS = (PROMETHEUS, METRICS_SERVER)
"""The sources of metrics. Like each kind, each of them has a sync status in a snapshot."""

RATE_WINDOW = timedelta(minutes=5)
RECENT_WINDOW = timedelta(hours=1)
"""How far back evictions and Caelus's counters are looked at."""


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
    cpu: Amount | None


class GaugeSample(Record, frozen=True):
    """One series' value, in the unit that its exporter gives."""

    metric: str
    labels: Labels
    value: float


class CaelusIncident(Record, frozen=True):
    counter: str
    """`interference`, `kill`, `slo_not_met` or `alarm`."""
    subject: str
    times: int


class KatalystEviction(Record, frozen=True):
    time: datetime
    pod: str
    plugin: str
    succeeded: bool


class CaelusSample(Record, frozen=True):
    offered: Amounts
    requested: Amounts
    closed: bool
    """Caelus takes no new offline work on the node."""
    incidents: Sequence[CaelusIncident] | None = None
    target: Labels = {}
    """The labels that tell this daemon's series from others'."""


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
    evictions: Mapping[str, Sequence[KatalystEviction]] = {}
    """By Katalyst, the latest first. A node whose agent is not scraped is left out."""
    earlier: tuple[tuple[datetime, Mapping[str, NodeUsage]], ...] = ()
    """The readings of nodes before this one, oldest first."""


class UsageHistory(Record, frozen=True):
    """Usage at even steps. None is a gap."""

    source: str
    span: timedelta
    series: Mapping[str, Sequence[Amount | None]]


# Names from the first release.
Eviction = KatalystEviction
Gauge = GaugeSample
History = UsageHistory
Incident = CaelusIncident
