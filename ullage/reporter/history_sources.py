"""History from wherever it is: files, the agents' logs, or Prometheus."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from ullage.errors import UllageError
from ullage.files.documents import read_file
from ullage.katalyst.setup import AgentSetup, agent_pods_by_node
from ullage.model import clock
from ullage.model.duration import SECOND
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import join_some, pluralize
from ullage.reporter.agent_logs import read_log, split_log_stream
from ullage.reporter.csv_samples import read_samples
from ullage.reporter.history import HeadroomHistory, SampleSeries, SeriesByName, join_series
from ullage.sources.source import Source

DEFAULT_SAMPLE_SIZE = 12
MAX_SAMPLE_SIZE = 100
DAY = timedelta(days=1)
_LOGS_AT_ONCE = 3
_NO_LINES = "has no `headroom manager for …` line; the agent writes one at each tick while reclaim is on"


def history_from_csv_files(paths: Sequence[str]) -> HeadroomHistory:
    history = _from_files(paths, read_samples)
    cpu, memory = (
        [np.nanmax(np.append(lanes[name].values, 0)) for lanes in history.nodes.values() if name in lanes]
        for name in (CPU, MEMORY)
    )
    slips = {"cpu is in cores, and here passes 2,000": any(peak > 2e6 for peak in cpu)}
    slips["memory is in bytes, and here stays under a mebibyte"] = any(0 < peak < 2**20 for peak in memory)
    return replace(history, notes=[text for text, slipped in slips.items() if slipped])


def history_from_log_files(paths: Sequence[str], source: Source | None, setup: AgentSetup) -> HeadroomHistory:
    """The source tells the year, and which node a pod is on."""
    pods = agent_pods_by_node(setup.daemon_set, source.store.snapshot()) if source and setup.daemon_set else {}
    homes, now = {pod: node for node, pod in pods.items()}, source.now() if source else clock.now()

    def read(path: str) -> dict[str, SeriesByName]:
        text = (content := read_file(path)).decode(json.detect_encoding(content), "replace").replace("\xa0", " ")
        if found := read_log(path, text.splitlines(), now):
            return {homes.get(name, name): lanes for pod, lanes in found.items() for name in [pod or _stem(path)]}
        raise UllageError(f"{path}: {_NO_LINES}")

    return _from_files(paths, read)


def _stem(path: str) -> str:
    """The same for a log and its rotations."""
    return re.sub(r"\.log\b.*|\.(csv|tsv|txt)$", "", Path(path).name, flags=re.IGNORECASE) or path


def _from_files(paths: Sequence[str], read: Callable[[str], dict[str, SeriesByName]]) -> HeadroomHistory:
    """A file that names no node is taken for the node of its own name. Successive files of a node join."""
    nodes: dict[str, SeriesByName] = {}
    for path in dict.fromkeys(paths):
        for node, lanes in read(path).items():
            name = node or _stem(path)
            if name in nodes and (whole := join_series(nodes[name], lanes)):
                nodes[name] = whole
            else:
                nodes[f"{name} in {path}" if name in nodes else name] = lanes
    return HeadroomHistory(join_some((Path(path).name for path in paths), 2), nodes)


def choose_nodes(nodes: Iterable[str], size: int, named: Sequence[str] = ()) -> list[str]:
    """Evenly spread over the names, which tend to sort by pool and zone. A small pool may be missed."""
    known = sorted(nodes)
    if strange := [name for name in named if name not in known]:
        raise UllageError(f"no agent is known on {join_some(strange)}")
    size = min(size, len(known))
    return list(named) or [known[at * len(known) // size] for at in range(size)]


def history_from_agent_logs(
    source: Source, setup: AgentSetup, span: timedelta, size: int, named: Sequence[str] = ()
) -> HeadroomHistory:
    daemon_set = setup.daemon_set
    if not (daemon_set and daemon_set.agent and (pods := agent_pods_by_node(daemon_set, source.store.snapshot()))):
        raise UllageError("no pod of the agent was found")
    namespace, container, problems = daemon_set.namespace, daemon_set.agent.container, dict[str, str]()

    def read(node: str) -> SeriesByName | None:
        try:
            lines = split_log_stream(source.log(namespace, pods[node], container, span))
            if lanes := read_log(f"the log of {pods[node]}", lines, source.now()).get(""):
                return lanes
            problems[node] = f"the log {_NO_LINES}"
        except UllageError as error:
            problems[node] = str(error)
        return None

    chosen = choose_nodes(pods, size, named)
    with ThreadPool(_LOGS_AT_ONCE) as pool:  # Its threads, unlike an executor's, don't hold up an exit.
        nodes = {node: lanes for node, lanes in zip(chosen, pool.map(read, chosen), strict=True) if lanes}
    if not nodes:
        raise UllageError(problems[chosen[0]])
    notes = (
        [f"left out {pluralize(len(problems), 'node')}, such as {min(problems)}: {problems[min(problems)]}"]
        if problems
        else []
    )
    return HeadroomHistory("the agents' logs", nodes, notes=notes, fleet=len(pods))


def query_step_seconds(setup: AgentSetup) -> int:
    """The agent's period, in whole seconds."""
    return max(1, setup.settings_on(None).headroom.period // SECOND)


def history_from_prometheus(
    source: Source, setup: AgentSetup, span: timedelta, size: int, named: Sequence[str] = ()
) -> HeadroomHistory:
    pools, fleet = source.reclaim_pools(span, query_step_seconds(setup), lambda nodes: choose_nodes(nodes, size, named))
    nodes = {
        node: {
            CPU: SampleSeries(
                np.array([round(time * 1000) * 10**6 for time in cores]), np.rint([*cores.values()] * np.array(1000))
            )
        }
        for node, cores in pools.items()
    }
    note = "no metric has the raw headroom: the reclaim pool's size stands in for CPU, and nothing for memory"
    return HeadroomHistory("Prometheus", nodes, estimated=True, notes=[note], fleet=fleet)


def history_from_cluster(
    source: Source, setup: AgentSetup, span: timedelta, size: int, named: Sequence[str] = ()
) -> HeadroomHistory:
    """The logs, or failing those the estimate."""
    try:
        return history_from_agent_logs(source, setup, span, size, named)
    except UllageError as no_logs:
        try:
            estimate = history_from_prometheus(source, setup, span, size, named)
        except UllageError as error:
            raise UllageError(f"no history. From logs: {no_logs}. From Prometheus: {error}") from None
        return replace(estimate, notes=[*estimate.notes, f"the logs could not be used: {no_logs}"])
