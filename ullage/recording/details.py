"""Fetches, for a recording, the data that the console would otherwise fetch only when a page opens.

A recording can't ask the cluster later, so the recorder asks now, about the pages that are most likely to be opened.
A failure here is logged and never ends the recording.
"""

from collections.abc import Iterator

from ullage.errors import log_exception
from ullage.headroom.rooms import node_rooms
from ullage.katalyst.setup import agent_daemon_sets, agent_pods_by_node, deployed_setup
from ullage.model.metrics import PROMETHEUS
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.quota.status import quota_states
from ullage.recording.format import (
    AgentLogLine,
    CaelusGaugesLine,
    DetailLine,
    EventsLine,
    NodeHistoryLine,
    QuotaHistoryLine,
    ReclaimPoolLine,
    quota_subject,
)
from ullage.reporter.agent_logs import extract_ticks, split_log_stream
from ullage.reporter.history_sources import DAY, DEFAULT_SAMPLE_SIZE, choose_nodes, query_step_seconds
from ullage.sources.source import Source
from ullage.triage.events import event_subjects
from ullage.triage.explainer import Explainer
from ullage.triage.pending import pending_workloads

MAX_SUBJECTS = 25
"""Details are recorded for this many pending workloads, this many nodes and this many quotas."""


def detail_lines(source: Source, snapshot: Snapshot) -> Iterator[DetailLine]:
    """Yield events, usage histories and Caelus's metrics. After one failure, the rest of that type is left out."""
    yield from _until_failure("events", _events(source, snapshot))
    yield from _until_failure("the usage history of nodes", _node_histories(source, snapshot))
    yield from _until_failure("the usage history of quotas", _quota_histories(source, snapshot))
    yield from _until_failure("Caelus's metrics", _caelus_gauges(source, snapshot))


def headroom_history_lines(source: Source, snapshot: Snapshot) -> Iterator[DetailLine]:
    """Yield a day of Katalyst's headroom for the Reporter: from the agents' logs, or else from Prometheus."""
    daemon_sets = agent_daemon_sets(snapshot)
    logs_have_headroom = False
    for daemon_set in daemon_sets:
        for line in _agent_logs(source, snapshot, daemon_set):
            if line.ticks:
                logs_have_headroom = True
            yield line
    if daemon_sets and not logs_have_headroom:
        yield from _until_failure("Katalyst's reclaim pools", _reclaim_pools(source, snapshot, daemon_sets[0]))


def _until_failure(description: str, lines: Iterator[DetailLine]) -> Iterator[DetailLine]:
    try:
        yield from lines
    except Exception as error:
        log_exception(f"recording {description}", error)


def _events(source: Source, snapshot: Snapshot) -> Iterator[EventsLine]:
    workloads = pending_workloads(Explainer(snapshot, source.now(), source.assumptions))[:MAX_SUBJECTS]
    keys = []
    for workload in workloads:
        namespace, _, _ = workload.subject.partition("/")
        keys += sorted((namespace, name) for _, name in event_subjects(workload))
    for namespace, name in dict.fromkeys(keys):
        yield EventsLine(f"{namespace}/{name}", source.events(namespace, name))


def _node_histories(source: Source, snapshot: Snapshot) -> Iterator[NodeHistoryLine]:
    if snapshot.metrics and snapshot.metrics.source == PROMETHEUS:
        fullest_first = sorted(node_rooms(snapshot), key=lambda room: -(room.fullness or 0))
        for room in fullest_first[:MAX_SUBJECTS]:
            yield NodeHistoryLine(room.name, source.history(room.name))


def _quota_histories(source: Source, snapshot: Snapshot) -> Iterator[QuotaHistoryLine]:
    for state in quota_states(snapshot, None)[:MAX_SUBJECTS]:
        yield QuotaHistoryLine(quota_subject(state.quota), source.quota_history(state.quota))


def _caelus_gauges(source: Source, snapshot: Snapshot) -> Iterator[CaelusGaugesLine]:
    """Yield Caelus's metrics, first for nodes where it has disabled scheduling, then for those with incidents."""
    samples = snapshot.metrics.caelus if snapshot.metrics else {}
    nodes = sorted(samples, key=lambda node: (not samples[node].closed, not samples[node].incidents, node))
    for node in nodes[:MAX_SUBJECTS]:
        yield CaelusGaugesLine(node, source.caelus_gauges(node))


def _agent_logs(source: Source, snapshot: Snapshot, daemon_set: Workload) -> Iterator[AgentLogLine]:
    pods = agent_pods_by_node(daemon_set, snapshot)
    container = daemon_set.agent.container if daemon_set.agent else ""
    for node in choose_nodes(pods, DEFAULT_SAMPLE_SIZE):
        key = f"{daemon_set.namespace}/{pods[node]}"
        try:
            log = source.log(daemon_set.namespace, pods[node], container, DAY)
            ticks = extract_ticks(split_log_stream(log), source.now())
        except Exception as error:
            log_exception(f"recording the log of {key}", error)
        else:
            yield AgentLogLine(key, ticks)


def _reclaim_pools(source: Source, snapshot: Snapshot, daemon_set: Workload) -> Iterator[ReclaimPoolLine]:
    step = query_step_seconds(deployed_setup(daemon_set, snapshot, source.now()))
    pools, total_nodes = source.reclaim_pools(DAY, step, lambda nodes: choose_nodes(nodes, DEFAULT_SAMPLE_SIZE))
    for node, cores in pools.items():
        yield ReclaimPoolLine(node, cores, total_nodes)
