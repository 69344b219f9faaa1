"""A recording is JSON lines in gzip: a header, then frames. A frame is what changed, and ends with its `Moment`."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ullage.model.assumptions import ThrottlerOverrides
from ullage.model.kind import Kind
from ullage.model.metrics import GaugeSample, Metrics, UsageHistory
from ullage.model.quantity import Amount, format_quantity, parse_quantity
from ullage.model.quota import Quota
from ullage.model.record import Record, Time
from ullage.model.sync_status import SyncStatus
from ullage.model.workload import Event

NAME = "ullage-recording"
VERSION = 1
SUFFIX = ".jsonl.gz"
MAX_LINE_BYTES = 128 * 1024**2
MAX_LINES = 500_000
MAX_RECORDS = 3_000_000


class RecordingSignature(Record, frozen=True):
    """What every version's header begins with."""

    format: str
    version: int


class RecordingHeader(RecordingSignature, frozen=True):
    name: str
    address: str
    namespace: str
    context: str
    throttler: ThrottlerOverrides
    packing: Mapping[str, int] | None
    schedulers: Sequence[str]


class _Line(Record, frozen=True):
    """A line after the header. Each type has a tag, which is what the file stores as its `type`."""


class PutLine(_Line, frozen=True, tag="put"):
    kind: str
    records: msgspec.Raw
    """A list of the kind's records."""


class DropLine(_Line, frozen=True, tag="drop"):
    kind: str
    keys: Sequence[str]


class MetricsLine(_Line, frozen=True, tag="reading"):
    metrics: Metrics | None
    """Only the first has the readings before it."""


class FrameEndLine(_Line, frozen=True, tag="moment"):
    at: Time
    heard: Time | None
    feeds: Mapping[str, SyncStatus]
    skipped: Mapping[str, Mapping[str, str]]


class _Detail(_Line, frozen=True):
    """The answer to what is asked only when a page needs it."""

    subject: str


class EventsLine(_Detail, frozen=True, tag="events"):
    events: Sequence[Event]


class CaelusGaugesLine(_Detail, frozen=True, tag="gauges"):
    gauges: Sequence[GaugeSample]


class NodeHistoryLine(_Detail, frozen=True, tag="usage"):
    history: UsageHistory | None


class QuotaHistoryLine(_Detail, frozen=True, tag="trend"):
    history: UsageHistory | None


class AgentLogLine(_Detail, frozen=True, tag="ticks"):
    ticks: Sequence[tuple[Time, str]]
    """What an agent logged about its headroom, without the rest of each line."""


class ReclaimPoolLine(_Detail, frozen=True, tag="pool"):
    cores: Mapping[float, float]
    fleet: int


DetailLine = EventsLine | CaelusGaugesLine | NodeHistoryLine | QuotaHistoryLine | AgentLogLine | ReclaimPoolLine
RecordingLine = PutLine | DropLine | MetricsLine | FrameEndLine | DetailLine

# An amount is a number of thousandths, unless it was written like 1Gi or 1e3: messages and fixes echo that.
encode = msgspec.json.Encoder(
    enc_hook=lambda value: str(value) if isinstance(value, Kind) else format_quantity(value)
).encode


def decode(line: bytes | msgspec.Raw, shape: Any) -> Any:
    return msgspec.json.decode(line, type=shape, dec_hook=_amount)


def quota_subject(quota: Quota) -> str:
    return f"{quota.kind} {quota.key}"


def _amount(shape: type, written: object) -> object:
    return parse_quantity(written) if shape is Amount and isinstance(written, str) else written
