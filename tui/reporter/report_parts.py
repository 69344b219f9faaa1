"""The parts of the output that `ullage reporter replay` and `ullage reporter tune` have in common."""

import math
from collections.abc import Mapping, Sequence

from tui.cli.report import Json
from tui.reporter.options import LoadedSetup
from ullage.model.resources import CPU
from ullage.reporter.formatting import SCORE_COLUMNS
from ullage.reporter.history import MILLICORES_PER_CORE, HeadroomHistory, from_nanoseconds
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from ullage.reporter.replay import log_mismatch_cautions, replay_cautions
from ullage.reporter.score import ReplayScore


def scores_table(scores: Mapping[tuple[str, str], Sequence[ReplayScore]], sides: Sequence[str]) -> list[list[str]]:
    """Return a table with a header. `scores` is keyed by row label and resource, and has a score for each side.

    A side is the name of the settings that were scored, such as "current" or "candidate".
    """
    table = [["", "RESOURCE", "SETTINGS", *(column.title.upper() for column in SCORE_COLUMNS)]]
    for (label, resource), side_scores in scores.items():
        for side, score in zip(sides, side_scores, strict=True):
            table.append([label, resource, side, *(column.text(resource, score) for column in SCORE_COLUMNS)])
    return table


def score_as_json(resource: str, side: str, score: ReplayScore) -> Json:
    return {
        "resource": resource,
        "settings": side,
        "raw": in_cores_or_bytes(resource, round(score.raw)),
        "offered": in_cores_or_bytes(resource, round(score.offered)),
        "wasted": in_cores_or_bytes(resource, round(score.wasted)),
        "over_promised": in_cores_or_bytes(resource, round(score.over)),
        "over_promised_time": score.over_time,
        "follow_seconds": score.follow_seconds,
        "changes": score.changes,
    }


def history_as_json(history: HeadroomHistory) -> Json:
    start, end = history.span
    return {
        "source": history.source,
        "estimated": history.estimated,
        "start": format_timestamp(start),
        "end": format_timestamp(end),
        "nodes": list(history.nodes),
        "coverage": history.coverage,
    }


def replay_notes(loaded: LoadedSetup, history: HeadroomHistory) -> list[str]:
    """Return the lines for standard error: what was replayed, and the cautions that apply."""
    lint_errors = [message for message in lint(loaded.setup, history.nodes) if message.level is LintLevel.ERROR]
    return [
        str(history),
        *history.cautions,
        *log_mismatch_cautions(history, loaded.setup),
        *replay_cautions(history, loaded.setup),
        *(f"lint: {message}" for message in lint_errors),
        *(f"not evaluated: {text}" for text in loaded.not_evaluated),
    ]


def in_cores_or_bytes(resource: str, value: float) -> float | None:
    """Convert millicores or bytes for JSON. A whole number becomes an int, and NaN becomes None."""
    if math.isnan(value):
        return None
    if resource == CPU:
        value /= MILLICORES_PER_CORE
    return int(value) if value == int(value) else value


def format_timestamp(nanoseconds: int) -> str:
    return from_nanoseconds(nanoseconds).isoformat().replace("+00:00", "Z")
