"""The agent's log, which is the only exact record of the raw headroom."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from ullage.errors import UllageError
from ullage.model.quantity import parse_quantity
from ullage.reporter.history import SampleSeries, SeriesByName, to_agent_units, to_nanoseconds

_EVENT = re.compile(
    r"headroom manager for (?P<resource>cpu|memory) with originResultFromAdvisor: (?P<raw>[^\s,]+), "
    r"reportResult: (?P<report>[^\s,]+),"
    r"|get origin result (?P<failed>cpu|memory) from headroomAdvisor failed"
    r"|skip update reclaimed resource (?P<warming>cpu|memory) without enough valid sample"
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)", re.ASCII)
_KLOG = re.compile(r"\b[IWEF](\d\d)(\d\d) (\d\d):(\d\d):(\d\d)\.(\d{6})", re.ASCII)
_POD = re.compile(r"\[pod/([^/\]]+)/")
_LONGEST_LINE = 2000


def split_log_stream(chunks: Iterable[bytes]) -> Iterator[str]:
    """For a stream. Lines that are certainly not wanted come out empty, and are never decoded."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest[:_LONGEST_LINE] + chunk).split(b"\n")
        yield from (line.decode(errors="replace") if b"headroom" in line or b"skip " in line else "" for line in lines)
    yield rest.decode(errors="replace")


def read_log(place: str, lines: Iterable[str], now: datetime) -> dict[str, SeriesByName]:
    """By pod, where `kubectl logs --prefix` names them; else under the empty name."""
    samples: dict[tuple[str, str], dict[int, tuple[float, float]]] = defaultdict(dict)
    warming = defaultdict(list)
    for number, whole in enumerate(lines, start=1):
        if not (found := _EVENT.search(line := whole[:_LONGEST_LINE])):
            continue
        resource, pod = found["resource"] or found["failed"] or found["warming"], _POD.match(line)
        key = pod[1] if pod else "", resource
        try:
            time = to_nanoseconds(_time(line, now))
            if found["warming"]:
                warming[key].append(time)
            else:
                samples[key][time] = _amount(resource, found["raw"]), _amount(resource, found["report"])
        except ValueError as error:
            raise UllageError(f"{place}, line {number}: {error}") from None
    pods: dict[str, dict[str, SampleSeries]] = defaultdict(dict)
    for (name, resource), by_time in samples.items():
        times = sorted(by_time)
        raw, logged = np.array([by_time[time] for time in times]).T
        # A running agent never waits for its window twice, so one that waits has restarted.
        restarts = sorted(time for time in warming[name, resource] if time > times[0])
        if np.isfinite(raw).any():
            pods[name][resource] = SampleSeries(np.array(times), raw, restarts, logged)
    return dict(pods)


def extract_ticks(lines: Iterable[str], now: datetime) -> list[tuple[datetime, str]]:
    """The time and the words that `read_log` goes by, and nothing else that was logged."""
    ticks = []
    for whole in lines:
        if found := _EVENT.search(line := whole[:_LONGEST_LINE]):
            with suppress(ValueError):
                ticks.append((_time(line, now), found[0]))
    return ticks


def _amount(resource: str, text: str | None) -> float:
    if text is None:
        return math.nan
    if abs(amount := to_agent_units(resource, parse_quantity(text))) >= 2**50:
        raise ValueError(f"{text} is more than any node has")
    return amount


def _time(line: str, now: datetime) -> datetime:
    """klog's own header has no year and no zone: it is taken as UTC, in the latest year that fits."""
    if stamp := _STAMP.search(line):
        return datetime.fromisoformat(stamp[0])
    if not (header := _KLOG.search(line)):
        raise ValueError("it has no time; save the log with `kubectl logs --timestamps`")
    month, day, hour, minute, second, micro = map(int, header.groups())
    tomorrow = now + timedelta(days=1)
    year = tomorrow.year - ((month, day) > (tomorrow.month, tomorrow.day))
    return datetime(year - year % 4 * ((month, day) == (2, 29)), month, day, hour, minute, second, micro, UTC)
