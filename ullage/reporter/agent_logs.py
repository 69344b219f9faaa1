"""Reads samples of raw headroom (a node's spare capacity before smoothing) from the Katalyst agent's log.

No metric has the raw headroom, so the log is its only exact record.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from ullage.errors import UllageError, log_exception
from ullage.model.quantity import parse_quantity
from ullage.reporter.history import MAX_AMOUNT, SampleSeries, SeriesByName, to_agent_units, to_nanoseconds

_TICK = re.compile(
    r"headroom manager for (?P<resource>cpu|memory) with originResultFromAdvisor: (?P<raw>[^\s,]+), "
    r"reportResult: (?P<report>[^\s,]+),"
    r"|get origin result (?P<failed>cpu|memory) from headroomAdvisor failed"
    r"|skip update reclaimed resource (?P<warming_up>cpu|memory) without enough valid sample"
)
"""The three lines that a tick can log: it reported, it got no sample, or its window is not full yet."""
_KUBECTL_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)", re.ASCII)
_KUBECTL_POD_PREFIX = re.compile(r"\[pod/(?P<pod>[^/\]]+)/")
_KLOG_HEADER = re.compile(r"\b[IWEF](\d\d)(\d\d) (\d\d):(\d\d):(\d\d)\.(\d{6})", re.ASCII)
_MAX_LINE_LENGTH = 2000


def split_log_stream(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of a streamed log. For speed, a line that can't be a tick is yielded empty, undecoded."""
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished[:_MAX_LINE_LENGTH] + chunk).split(b"\n")
        for line in lines:
            yield line.decode(errors="replace") if b"headroom" in line or b"skip " in line else ""
    yield unfinished.decode(errors="replace")


def read_log(log_name: str, lines: Iterable[str], now: datetime) -> dict[str, SeriesByName]:
    """Return the samples in a log, by pod. The pod's name is "" unless the log is from `kubectl logs --prefix`.

    `log_name` is used in error messages, and `now` supplies the year for lines that have none.
    """
    samples: dict[tuple[str, str], dict[int, tuple[float, float]]] = defaultdict(dict)
    warm_up_times = defaultdict(list)
    for line_number, full_line in enumerate(lines, start=1):
        line = full_line[:_MAX_LINE_LENGTH]
        tick = _TICK.search(line)
        if not tick:
            continue
        prefix = _KUBECTL_POD_PREFIX.match(line)
        pod = prefix["pod"] if prefix else ""
        resource = tick["resource"] or tick["failed"] or tick["warming_up"]
        try:
            time = to_nanoseconds(_parse_time(line, now))
            if tick["warming_up"]:
                warm_up_times[pod, resource].append(time)
            else:
                raw = _parse_amount(resource, tick["raw"])
                report = _parse_amount(resource, tick["report"])
                samples[pod, resource][time] = raw, report
        except ValueError as error:
            raise UllageError(f"{log_name}, line {line_number}: {error}") from None

    series_by_pod: dict[str, dict[str, SampleSeries]] = defaultdict(dict)
    for (pod, resource), samples_by_time in samples.items():
        series = _build_series(samples_by_time, warm_up_times[pod, resource])
        if np.isfinite(series.values).any():
            series_by_pod[pod][resource] = series
    return dict(series_by_pod)


def extract_ticks(lines: Iterable[str], now: datetime) -> list[tuple[datetime, str]]:
    """Return the time and text of each tick, so that a recording can keep those and nothing else from the log."""
    ticks = []
    for full_line in lines:
        line = full_line[:_MAX_LINE_LENGTH]
        if tick := _TICK.search(line):
            try:
                ticks.append((_parse_time(line, now), tick.group()))
            except ValueError as error:
                log_exception("reading the time of a line in a Katalyst agent's log", UllageError(str(error)))
    return ticks


def _build_series(samples_by_time: dict[int, tuple[float, float]], warm_up_times: Iterable[int]) -> SampleSeries:
    times = sorted(samples_by_time)
    raw, reports = np.array([samples_by_time[time] for time in times]).T
    # An agent waits for its window to fill only once, so a wait after the first sample means that it restarted.
    restarts = sorted(time for time in warm_up_times if time > times[0])
    return SampleSeries(np.array(times), raw, restarts, reports)


def _parse_amount(resource: str, text: str | None) -> float:
    if text is None:
        return math.nan
    amount = to_agent_units(resource, parse_quantity(text))
    if abs(amount) >= MAX_AMOUNT:
        raise ValueError(f"{text} is more than any node has")
    return amount


def _parse_time(line: str, now: datetime) -> datetime:
    """Return the time that `kubectl logs --timestamps` added to the line, or else the time in its klog header.

    A klog header has no year and no time zone. It is taken as UTC, in the latest year that is not in the future.
    """
    if timestamp := _KUBECTL_TIMESTAMP.search(line):
        return datetime.fromisoformat(timestamp.group())
    header = _KLOG_HEADER.search(line)
    if not header:
        raise ValueError("the line has no time; save the log with `kubectl logs --timestamps`")
    month, day, hour, minute, second, microsecond = map(int, header.groups())
    tomorrow = now + timedelta(days=1)  # The node's time zone may be ahead of UTC.
    year = tomorrow.year
    if (month, day) > (tomorrow.month, tomorrow.day):
        year -= 1
    if (month, day) == (2, 29):
        year -= year % 4
    return datetime(year, month, day, hour, minute, second, microsecond, UTC)
