"""Looks at what a Prometheus scrapes, to fit the queries to it: which series are this cluster's, and how far apart."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ullage.model.metrics import RATE_WINDOW
from ullage.model.snapshot import Snapshot
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.clusters import choose_cluster
from ullage.sources.prometheus.queries import MEMORY_METRIC, REAL_CONTAINERS
from ullage.sources.prometheus.replies import QueryResult
from ullage.sources.prometheus.settings import matcher_label
from ullage.sources.prometheus.targets import match_any

_LABELS_OF_ONE_CONTAINER = "namespace, pod, container, id, name, image, uid, pod_name, container_name"
_LONG_WINDOW = timedelta(hours=1)
"""How far back to look for the samples of a Prometheus that scrapes rarely."""
_ENOUGH_SAMPLES = 3
"""A rate needs two samples. A window that has one more still works when a scrape is late."""
_SCRAPES_IN_A_LONGER_WINDOW = 4
_LONGEST_INTERVAL_FOR_RATE_WINDOW = timedelta(seconds=130)
_LONGEST_INTERVAL_FOR_SELECTORS = timedelta(minutes=4)
"""A plain selector finds only the samples of the last five minutes."""
_TARGETS_TO_MEASURE = 5


class PrometheusSurvey(NamedTuple):
    """What a look at Prometheus's scrape targets has shown."""

    prometheus: PrometheusClient
    """A client whose queries select this cluster, over ranges that suit the scrape interval."""
    is_complete: bool
    """False if Prometheus gave a partial answer or has no container metrics, so that another look may show more."""


def survey_prometheus(prometheus: PrometheusClient, snapshot: Snapshot) -> PrometheusSurvey:
    """Fit a client to its Prometheus. Raise UnknownClusterError if this cluster's series can't be told from others."""
    sample_counts = _count_samples(prometheus, RATE_WINDOW)
    has_recent_samples = bool(sample_counts.series)
    if not has_recent_samples:
        sample_counts = _count_samples(prometheus, _LONG_WINDOW)
    targets = [series.metric for series in sample_counts.series]
    matchers, our_targets = choose_cluster(targets, snapshot, [matcher_label(text) for text in prometheus.matchers])

    sparse_instances = {labels.get("instance", "") for labels in our_targets}
    if has_recent_samples:
        sparse = (labels for labels, count in sample_counts.samples() if count < _ENOUGH_SAMPLES)
        sparse_instances &= {labels.get("instance", "") for labels in sparse}
    interval = _measure_scrape_interval(prometheus, sorted(sparse_instances), matchers)

    rate_window = RATE_WINDOW
    if interval > _LONGEST_INTERVAL_FOR_RATE_WINDOW:
        rate_window = _in_whole_minutes(interval * _SCRAPES_IN_A_LONGER_WINDOW)
    lookback = _in_whole_minutes(interval * 2) if interval > _LONGEST_INTERVAL_FOR_SELECTORS else None
    is_complete = bool(targets) and not sample_counts.warnings
    return PrometheusSurvey(prometheus.fitted(matchers, rate_window, lookback), is_complete)


def has_container_metrics(prometheus: PrometheusClient) -> bool:
    """Return whether Prometheus scrapes cAdvisor, however rarely."""
    memory = prometheus.select(MEMORY_METRIC)
    queries = (f"count({memory})", f"count(last_over_time({memory}[{_LONG_WINDOW.seconds}s]))")
    return any(prometheus.query(promql).series for promql in queries)


def _count_samples(prometheus: PrometheusClient, window: timedelta) -> QueryResult:
    """Return a series for each scrape target, with the target's labels and how often it was scraped in the window."""
    memory = prometheus.select(MEMORY_METRIC, *REAL_CONTAINERS)
    return prometheus.query(f"max without ({_LABELS_OF_ONE_CONTAINER}) (count_over_time({memory}[{window.seconds}s]))")


def _measure_scrape_interval(
    prometheus: PrometheusClient, instances: Sequence[str], matchers: Sequence[str]
) -> timedelta:
    """Return the longest scrape interval among a few of the instances, or zero if none has two samples.

    The samples' own times are used, because a new node also has few samples, and its interval is not long.
    """
    if not instances:
        return timedelta(0)
    some_instances = match_any("instance", instances[:_TARGETS_TO_MEASURE])
    memory = prometheus.select(MEMORY_METRIC, *REAL_CONTAINERS, some_instances, *matchers)
    intervals_by_instance = defaultdict(list)
    for series in prometheus.query(f"{memory}[{_LONG_WINDOW.seconds}s]").series:
        for (earlier, _), (later, _) in pairwise(series.values):
            intervals_by_instance[series.metric.get("instance")].append(later - earlier)
    return timedelta(seconds=round(max(map(median, intervals_by_instance.values()), default=0)))


def _in_whole_minutes(span: timedelta) -> timedelta:
    return timedelta(minutes=math.ceil(span / timedelta(minutes=1)))
