"""What pages ask for when they open. A recording can't ask later, so it asks now, about what is likeliest opened."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ullage.headroom.rooms import node_rooms
from ullage.katalyst.setup import agent_daemon_sets, agent_pods_by_node, deployed_setup
from ullage.model.metrics import PROMETHEUS
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Event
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
from ullage.triage.events import recent_events
from ullage.triage.explainer import Explainer
from ullage.triage.pending import pending_workloads

MAX_SUBJECTS = 25
"""Of waiting workloads, of nodes and of quotas."""


def detail_lines(source: Source, snapshot: Snapshot) -> Iterator[DetailLine]:
    """After one failure a server is not asked the like again. No failure is worth the rest of the recording."""
    for ask in (_events, _usage, _trends, _gauges):
        with suppress(Exception):
            yield from ask(source, snapshot)


def headroom_history_lines(source: Source, snapshot: Snapshot) -> Iterator[DetailLine]:
    """What the Reporter would fetch by default."""
    logged = False
    for daemon_set in agent_daemon_sets(snapshot):
        pods, container = (
            agent_pods_by_node(daemon_set, snapshot),
            daemon_set.agent.container if daemon_set.agent else "",
        )
        for pod in (pods[node] for node in choose_nodes(pods, DEFAULT_SAMPLE_SIZE)):
            with suppress(Exception):
                ticks = extract_ticks(
                    split_log_stream(source.log(daemon_set.namespace, pod, container, DAY)), source.now()
                )
                logged |= bool(ticks)
                yield AgentLogLine(f"{daemon_set.namespace}/{pod}", ticks)
    for daemon_set in () if logged else agent_daemon_sets(snapshot)[:1]:
        with suppress(Exception):
            step = query_step_seconds(deployed_setup(daemon_set, snapshot, source.now()))
            pools, fleet = source.reclaim_pools(DAY, step, lambda nodes: choose_nodes(nodes, DEFAULT_SAMPLE_SIZE))
            yield from (ReclaimPoolLine(node, cores, fleet) for node, cores in pools.items())


def _events(source: Source, snapshot: Snapshot) -> Iterator[EventsLine]:
    subjects: dict[tuple[str, str], list[Event]] = {}
    for wait in pending_workloads(Explainer(snapshot, source.now(), source.assumptions))[:MAX_SUBJECTS]:
        recent_events(wait, lambda namespace, name: subjects.setdefault((namespace, name), []))
    for namespace, name in subjects:
        yield EventsLine(f"{namespace}/{name}", source.events(namespace, name))


def _usage(source: Source, snapshot: Snapshot) -> Iterator[NodeHistoryLine]:
    if snapshot.metrics and snapshot.metrics.source == PROMETHEUS:
        for room in sorted(node_rooms(snapshot), key=lambda room: -(room.fullness or 0))[:MAX_SUBJECTS]:
            yield NodeHistoryLine(room.name, source.history(room.name))


def _trends(source: Source, snapshot: Snapshot) -> Iterator[QuotaHistoryLine]:
    for state in quota_states(snapshot, None)[:MAX_SUBJECTS]:
        yield QuotaHistoryLine(quota_subject(state.quota), source.quota_history(state.quota))


def _gauges(source: Source, snapshot: Snapshot) -> Iterator[CaelusGaugesLine]:
    samples = snapshot.metrics.caelus if snapshot.metrics else {}
    troubled_first = sorted(samples, key=lambda node: (not samples[node].closed, not samples[node].incidents, node))
    for node in islice(troubled_first, MAX_SUBJECTS):
        yield CaelusGaugesLine(node, source.caelus_gauges(node))
