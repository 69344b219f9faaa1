"""`reporter replay` and `tune`."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tui.cli.report import CommandReport, Json
from tui.reporter.options import LoadedSetup
from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS, IGNORED
from ullage.katalyst.setup import AgentSetup
from ullage.model.resources import CPU
from ullage.reporter.argument_edits import changed_flags
from ullage.reporter.formatting import SCORECARD, summarize_changes
from ullage.reporter.grid_search import TuningPoint
from ullage.reporter.history import HeadroomHistory, from_nanoseconds, series_resource
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from ullage.reporter.replay import (
    log_mismatch_cautions,
    published_allocatable,
    replay_cautions,
    replay_node,
    require_runnable,
    why_not_runnable,
)
from ullage.reporter.score import ReplayScore, score_nodes, sum_scores
from ullage.reporter.tune import tune
from widgets.text import align_columns

_PARTS = ("raw", "aggregate", "capped", "reported", "allocatable")
_SIDES = ("current", "candidate")


def replay_report(found: LoadedSetup, history: HeadroomHistory, form: str) -> CommandReport:
    setup = found.setup
    require_runnable(setup)
    current = setup.with_changes(())
    setups = [current, setup] if setup.changes and not why_not_runnable(current) else [setup]
    sides = _SIDES[: len(setups)] if setups[1:] or not setup.changes else _SIDES[1:]
    scores: dict[tuple[str | None, str], list[ReplayScore]] = {}
    for resource in history.resources:
        nodes = score_nodes(history, resource, setups)
        scores |= {(node, resource): own for node, own in nodes.items()}
        scores |= {(None, resource): sum_scores(nodes.values())} if len(nodes) > 1 else {}
    rows = [] if form == "table" else [tick for node in history.nodes for tick in _ticks(history, node, setup)]
    document = {
        "history": _about(history),
        "ticks": rows,
        "scores": [
            {"node": node, "resource": resource, "settings": side, **_score(resource, score)}
            for (node, resource), own in scores.items()
            for side, score in zip(sides, own, strict=True)
        ],
    }
    table = _scorecard({(node or "fleet", name): own for (node, name), own in scores.items()}, sides)
    notes = [*_notes(found, history), *["there is no headroom to score; -o json or csv has the ticks"] * (not scores)]
    return CommandReport(document, table, list(_records(rows)), notes)


def _ticks(history: HeadroomHistory, node: str, setup: AgentSetup) -> Iterator[Json]:
    settings = setup.settings_on(node)
    courses, ticks = replay_node(history.nodes[node], settings), dict[int, Json]()
    revises = setup.version is None or setup.version >= FLAGS[IGNORED].min_version
    for lane, course in courses.items():
        offers = published_allocatable(courses, settings.reclaim, course.times, revises=revises)
        columns = [
            course.raw,
            course.aggregate,
            course.capped,
            course.reported,
            *([offers[lane]] if lane in offers else []),
        ]
        for time, values in zip(course.times.tolist(), np.transpose(columns).tolist(), strict=True):
            parts = {part: _base(series_resource(lane), value) for part, value in zip(_PARTS, values, strict=False)}
            ticks.setdefault(time, {})[lane] = parts
    # The agent has a loop for each resource, so in a log their ticks are moments apart.
    merged: list[tuple[int, Json]] = []
    for time, lanes in sorted(ticks.items()):
        if merged and time - merged[-1][0] < settings.headroom.period / 2 and not lanes.keys() & merged[-1][1].keys():
            merged[-1][1].update(lanes)
        else:
            merged.append((time, lanes))
    return ({"time": _stamp(time), "node": node, **lanes} for time, lanes in merged)


def _records(ticks: Sequence[Json]) -> Iterator[Sequence[object]]:
    columns = list({(lane, part): None for tick in ticks for lane in [*tick][2:] for part in tick[lane]})
    yield ["time", "node", *map("_".join, columns)]
    for tick in ticks:
        yield [tick["time"], tick["node"], *(tick.get(lane, {}).get(part) for lane, part in columns)]


def tune_report(found: LoadedSetup, history: HeadroomHistory, percent: float | None) -> CommandReport:
    if percent is not None and not 0 <= percent <= 100:
        raise UllageError("--accept is a percentage of the raw headroom, from 0 to 100")
    setup = found.setup
    result = tune(history, setup, None if percent is None else percent / 100, _progress)
    best = result.best.changes if result.best and result.recommended else None
    flags = changed_flags(setup.with_changes([*setup.changes, *best])) if best else None
    sides = ("current", "best" if result.best else "safest")
    document = {
        "history": _about(history),
        "tried": result.tried,
        "fitted": list(map(_stamp, result.fitted)),
        "tested": list(map(_stamp, result.tested)),
        "verdict": result.verdict,
        "recommended": flags,
        "current": _point(result.current),
        "frontier": list(map(_point, result.frontier)),
        "scores": [
            {"resource": resource, "settings": side, **_score(resource, score)}
            for resource, pair in result.test_scores.items()
            for side, score in zip(sides, pair, strict=True)
        ],
    }
    points = sorted([result.current, *result.frontier], key=lambda point: point.worst_over)
    table = [["", "OVER", "WASTED", "OFFERED", f"FRONTIER OF {result.tried:,}, ON THE EARLIER PART"]]
    for point in points:
        shares = (f"{share:.2%}" for share in (point.worst_over, point.mean_wasted, point.mean_offered))
        table.append(["best" * (point is result.best), *shares, summarize_changes(point.changes)])
    later = _scorecard({("later part", name): pair for name, pair in result.test_scores.items()}, sides)
    advice = "".join(f"  --set {flag}={value}\n" for flag, value in (flags or {}).items())
    records = [[one.worst_over, one.mean_wasted, one.mean_offered, summarize_changes(one.changes)] for one in points]
    return CommandReport(
        document,
        table,
        [["over_promised", "wasted", "offered", "settings"], *records],
        _notes(found, history) + ["the settings called current have your --set changes"] * bool(setup.changes),
        answer_is_no=not result.is_within_limit,
        text_by_format={"table": f"{align_columns(table)}\n{align_columns(later)}\n{result.verdict}\n{advice}"},
        notes_first=True,
    )


def _progress(share: float) -> None:
    if sys.stderr.isatty():
        print(f"\rsearching {share:.0%}" if share < 1 else "\r\x1b[K", end="", file=sys.stderr, flush=True)


def _point(point: TuningPoint) -> Json:
    flags = {change.flag: change.value for change in point.changes}
    return {"flags": flags, "offered": point.offered, "over_promised": point.over, "wasted": point.mean_wasted}


def _scorecard(scores: Mapping[tuple[str, str], Sequence[ReplayScore]], sides: Sequence[str]) -> list[list[str]]:
    rows = [
        [whose, resource, side, *(cell(resource, score) for cell in SCORECARD.values())]
        for (whose, resource), own in scores.items()
        for side, score in zip(sides, own, strict=True)
    ]
    return [["", "RESOURCE", "SETTINGS", *map(str.upper, SCORECARD)], *rows]


def _score(resource: str, score: ReplayScore) -> Json:
    amounts = {"raw": score.raw, "offered": score.offered, "wasted": score.wasted, "over_promised": score.over}
    return {name: _base(resource, round(value)) for name, value in amounts.items()} | {
        "over_promised_time": score.over_time,
        "follow_seconds": score.follow_seconds,
        "changes": score.changes,
    }


def _notes(found: LoadedSetup, history: HeadroomHistory) -> list[str]:
    objections = (f"lint: {one}" for one in lint(found.setup, history.nodes) if one.level is LintLevel.ERROR)
    missing = (f"not evaluated: {text}" for text in found.not_evaluated)
    return [
        str(history),
        *history.cautions,
        *log_mismatch_cautions(history, found.setup),
        *replay_cautions(history, found.setup),
        *objections,
        *missing,
    ]


def _about(history: HeadroomHistory) -> Json:
    start, end = map(_stamp, history.span)
    return {"source": history.source, "estimated": history.estimated, "start": start, "end": end} | {
        "nodes": list(history.nodes),
        "coverage": history.coverage,
    }


def _base(resource: str, value: float) -> float | None:
    if math.isnan(value):
        return None
    value = value / 1000 if resource == CPU else value
    return int(value) if value == int(value) else value


def _stamp(time: int) -> str:
    return from_nanoseconds(time).isoformat().replace("+00:00", "Z")
