"""What pages ask for when they open. A recording can't ask later, so it asks now, about what is likeliest opened."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ullage.headroom.rooms import node_rooms
from ullage.katalyst.setup import agent_pods, agents, deployed
from ullage.model.snapshot import Input, Snapshot
from ullage.model.workload import Event
from ullage.quota.status import quota_states
from ullage.recording.format import Detail, Events, Gauges, Pool, Ticks, Trend, Usage, quota_subject
from ullage.reporter.gather import DAY, SAMPLE, sample_of, step_of
from ullage.reporter.logs import lines_of, ticks_in
from ullage.sources.source import Source
from ullage.triage.events import recent_events
from ullage.triage.waits import waits
from ullage.triage.why import Judge

MOST = 25
"""Of waiting workloads, of nodes and of quotas."""


def details(source: Source, snapshot: Snapshot) -> Iterator[Detail]:
    """After one failure a server is not asked the like again. No failure is worth the rest of the recording."""
    for ask in (_events, _usage, _trends, _gauges):
        with suppress(Exception):
            yield from ask(source, snapshot)


def headroom_history(source: Source, snapshot: Snapshot) -> Iterator[Detail]:
    """What the Reporter would fetch by default."""
    logged = False
    for daemon_set in agents(snapshot):
        pods, container = agent_pods(daemon_set, snapshot), daemon_set.agent.container if daemon_set.agent else ""
        for pod in (pods[node] for node in sample_of(pods, SAMPLE)):
            with suppress(Exception):
                ticks = ticks_in(lines_of(source.log(daemon_set.namespace, pod, container, DAY)), source.now())
                logged |= bool(ticks)
                yield Ticks(f"{daemon_set.namespace}/{pod}", ticks)
    for daemon_set in () if logged else agents(snapshot)[:1]:
        with suppress(Exception):
            step = step_of(deployed(daemon_set, snapshot, source.now()))
            pools, fleet = source.reclaim_pools(DAY, step, lambda nodes: sample_of(nodes, SAMPLE))
            yield from (Pool(node, cores, fleet) for node, cores in pools.items())


def _events(source: Source, snapshot: Snapshot) -> Iterator[Events]:
    subjects: dict[tuple[str, str], list[Event]] = {}
    for wait in waits(Judge(snapshot, source.now(), source.assumptions))[:MOST]:
        recent_events(wait, lambda namespace, name: subjects.setdefault((namespace, name), []))
    for namespace, name in subjects:
        yield Events(f"{namespace}/{name}", source.events(namespace, name))


def _usage(source: Source, snapshot: Snapshot) -> Iterator[Usage]:
    if snapshot.metrics and snapshot.metrics.source == Input.PROMETHEUS:
        for room in sorted(node_rooms(snapshot), key=lambda room: -(room.fullness or 0))[:MOST]:
            yield Usage(room.name, source.history(room.name))


def _trends(source: Source, snapshot: Snapshot) -> Iterator[Trend]:
    for state in quota_states(snapshot, None)[:MOST]:
        yield Trend(quota_subject(state.quota), source.quota_history(state.quota))


def _gauges(source: Source, snapshot: Snapshot) -> Iterator[Gauges]:
    samples = snapshot.metrics.caelus if snapshot.metrics else {}
    troubled_first = sorted(samples, key=lambda node: (not samples[node].closed, not samples[node].incidents, node))
    for node in islice(troubled_first, MOST):
        yield Gauges(node, source.caelus_gauges(node))
