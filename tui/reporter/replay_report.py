"""The output of `ullage reporter replay`: what Katalyst's agent would have reported at each tick, and the scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tui.cli.report import CommandReport, Json
from tui.reporter.options import LoadedSetup
from tui.reporter.report_parts import (
    format_timestamp,
    history_as_json,
    in_cores_or_bytes,
    replay_notes,
    score_as_json,
    scores_table,
)
from ullage.katalyst.flags import FLAGS, IGNORED
from ullage.katalyst.setup import AgentSetup
from ullage.reporter.history import HeadroomHistory, series_resource
from ullage.reporter.replay import published_allocatable, replay_node, require_runnable, why_not_runnable
from ullage.reporter.score import ReplayScore, score_nodes, sum_scores


class _Tick(NamedTuple):
    """One run of the agent's loop on one node."""

    time: int
    node: str
    values: dict[str, Json]
    """For each series, such as `cpu`, the value after each stage of the calculation, such as `raw` or `reported`."""


def replay_report(loaded: LoadedSetup, history: HeadroomHistory, *, with_ticks: bool) -> CommandReport:
    """Replay the history. The values at each tick are slow to list, so they are left out unless `with_ticks`."""
    setup = loaded.setup
    require_runnable(setup)
    setups = _setups_to_compare(setup)
    scores = _score_history(history, list(setups.values()))
    ticks = []
    if with_ticks:
        for node in history.nodes:
            ticks += _node_ticks(history, node, setup)
    document = {
        "history": history_as_json(history),
        "ticks": [{"time": format_timestamp(tick.time), "node": tick.node, **tick.values} for tick in ticks],
        "scores": [
            {"node": node, **score_as_json(resource, side, score)}
            for (node, resource), side_scores in scores.items()
            for side, score in zip(setups, side_scores, strict=True)
        ],
    }
    labeled_scores = {(node or "fleet", resource): side_scores for (node, resource), side_scores in scores.items()}
    notes = replay_notes(loaded, history)
    if not scores:
        notes.append("there is no headroom to score; use -o json or -o csv to see the ticks")
    return CommandReport(document, scores_table(labeled_scores, list(setups)), _csv_rows(ticks), notes)


def _setups_to_compare(setup: AgentSetup) -> dict[str, AgentSetup]:
    """Return the current setup and the one with the user's changes, by name. Leave out a current one that can't run."""
    if not setup.changes:
        return {"current": setup}
    current = setup.without_changes()
    if why_not_runnable(current):
        return {"candidate": setup}
    return {"current": current, "candidate": setup}


def _score_history(
    history: HeadroomHistory, setups: Sequence[AgentSetup]
) -> dict[tuple[str | None, str], list[ReplayScore]]:
    """Return the scores by node and resource. If there are several nodes, their sum is under the node None."""
    scores: dict[tuple[str | None, str], list[ReplayScore]] = {}
    for resource in history.resources:
        scores_by_node = score_nodes(history, resource, setups)
        for node, node_scores in scores_by_node.items():
            scores[node, resource] = node_scores
        if len(scores_by_node) > 1:
            scores[None, resource] = sum_scores(scores_by_node.values())
    return scores


def _node_ticks(history: HeadroomHistory, node: str, setup: AgentSetup) -> list[_Tick]:
    settings = setup.settings_on(node)
    traces = replay_node(history.nodes[node], settings)
    revises = setup.version is None or setup.version >= FLAGS[IGNORED].min_version
    values_by_time: dict[int, dict[str, Json]] = defaultdict(dict)
    for name, trace in traces.items():
        resource = series_resource(name)
        stages = {"raw": trace.raw, "aggregate": trace.aggregate, "capped": trace.capped, "reported": trace.reported}
        allocatable = published_allocatable(traces, settings.reclaim, trace.times, revises=revises)
        if name in allocatable:
            stages["allocatable"] = allocatable[name]
        rows = np.transpose(list(stages.values())).tolist()
        for time, row in zip(trace.times.tolist(), rows, strict=True):
            values_by_time[time][name] = {
                stage: in_cores_or_bytes(resource, value) for stage, value in zip(stages, row, strict=True)
            }
    return _merge_close_ticks(node, values_by_time, settings.headroom.period)


def _merge_close_ticks(node: str, values_by_time: Mapping[int, dict[str, Json]], period: int) -> list[_Tick]:
    """Join the ticks of CPU and memory. The agent has a loop for each, so in a log they are moments apart."""
    ticks: list[_Tick] = []
    for time, values in sorted(values_by_time.items()):
        previous = ticks[-1] if ticks else None
        if previous and time - previous.time < period / 2 and values.keys().isdisjoint(previous.values):
            previous.values.update(values)
        else:
            ticks.append(_Tick(time, node, values))
    return ticks


def _csv_rows(ticks: Sequence[_Tick]) -> list[Sequence[object]]:
    """Return a header and a row for each tick, with a column such as `cpu_raw` for each series and stage."""
    columns = dict.fromkeys((name, stage) for tick in ticks for name, stages in tick.values.items() for stage in stages)
    rows: list[Sequence[object]] = [["time", "node", *(f"{name}_{stage}" for name, stage in columns)]]
    for tick in ticks:
        cells = (tick.values.get(name, {}).get(stage) for name, stage in columns)
        rows.append([format_timestamp(tick.time), tick.node, *cells])
    return rows
