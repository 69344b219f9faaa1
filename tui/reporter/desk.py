"""What the Reporter pane shows, worked out off the UI thread."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tui.later import Later
from tui.reporter.chart import ZOOMS, Chart, Report, span_around, worst_moment
from tui.scene import Scene
from ullage.errors import UllageError
from ullage.katalyst.configs import Configs
from ullage.katalyst.setup import Setup, agents, deployed
from ullage.model.feed import State
from ullage.model.katalyst import Argument
from ullage.model.resources import CPU
from ullage.model.snapshot import AGENT_INPUTS, Input
from ullage.reporter import gather
from ullage.reporter.history import History
from ullage.reporter.inputs import RECLAIMING
from ullage.reporter.lint import lint
from ullage.reporter.problem import Problem
from ullage.reporter.replay import disagreements, doubts, why_not
from ullage.reporter.score import Score, node_scores, scores, standing, summed
from ullage.sources.source import Source

_FETCHERS = {
    "logs, or else Prometheus": gather.from_cluster,
    "logs": gather.from_agents,
    "Prometheus": gather.from_prometheus,
}
ORIGINS = tuple(_FETCHERS)
_CHART_FIRST = 0.1
"""Seconds in which the chart gets drawn without the fleet's scores competing for the interpreter."""
FLEET = "fleet"
Scores = Mapping[str, Sequence[Score]]


@dataclass
class Sight:
    setup: Setup
    """With the candidate's changes."""
    problems: Sequence[Problem]
    history: History | None = None
    node: str = ""
    chart: Chart | tuple[str, str] = ("Loading…", "dim")
    """Or why there is none, with its tone."""
    sides: Sequence[str] = ()
    scores: Scores = field(default_factory=dict)
    """For each side. Those that are still being worked out are empty."""
    notes: Sequence[str] = ()


class Desk:
    def __init__(self) -> None:
        self.agent = self.node = ""
        self.resource = CPU
        self.origin: tuple[str, int] = ORIGINS[0], 0
        """Or a file's path. The number counts reloads."""
        self.zoom = 0
        self.middle: int | None = None
        self._history: Later[tuple[object, History | str]] = Later()
        self._fleet: Later[tuple[object, Scores]] = Later()

    def read_from(self, origin: str) -> None:
        self.origin, self.middle = (origin, self.origin[1] + 1), None

    def zoom_in(self) -> None:
        self.zoom = (self.zoom + 1) % len(ZOOMS)
        self.middle = self.middle if self.zoom else None

    def look(self, scene: Scene, changes: Sequence[Argument]) -> Sight:
        snapshot, found = scene.snapshot, agents(scene.snapshot)
        daemon_set = next((one for one in found if one.key == self.agent), found[0] if found else None)
        current = (
            deployed(daemon_set, snapshot, scene.now)
            if daemon_set
            else Setup([RECLAIMING], Configs(snapshot, scene.now))
        )
        setup = current.with_changes(changes)
        if any(snapshot.feed(kind).state is State.LOADING for kind in (*AGENT_INPUTS, Input.PODS)):
            return Sight(setup, ())
        history = self._fetch(scene, current)
        if not isinstance(history, History):
            return Sight(setup, lint(setup), chart=(history, "warn") if history else ("Fetching history…", "dim"))
        resource = self.resource if self.resource in history.resources else history.resources[0]
        nodes = [node for node, lanes in history.nodes.items() if resource in lanes]
        sight = Sight(
            setup,
            lint(setup, nodes),
            history,
            self.node if self.node in nodes else nodes[0],
            notes=[*history.notes, *doubts(history, setup)],
        )
        try:
            self._replay(
                scene, sight, history, resource, {"current": current, **({"candidate": setup} if changes else {})}
            )
        except UllageError as error:
            sight.chart = str(error), "warn"
        return sight

    def _fetch(self, scene: Scene, setup: Setup) -> History | str | None:
        origin, whose = self.origin, setup.daemon_set and setup.daemon_set.key
        occasion = scene.stage.recall("history", [origin, whose], object)
        found = self._history.ask(occasion, lambda: (occasion, _read(origin[0], scene.source, setup)), scene.wake)
        if found and found[0] is occasion:
            return found[1]
        self._history.hurry()
        return self._history.error

    def _replay(self, scene: Scene, sight: Sight, history: History, resource: str, setups: dict[str, Setup]) -> None:
        setups = {side: setup for side, setup in setups.items() if not why_not(setup)}
        samples, tones = (
            history.nodes[sight.node][resource],
            {"current": ("now", "warn"), "candidate": ("new", "accent")},
        )
        reports = [
            Report(
                *tones[side],
                scene.stage.recall(
                    side, [samples, one.on(sight.node)], partial(standing, resource, samples, one, sight.node)
                ),
            )
            for side, one in setups.items()
        ]
        if self.middle is None and self.zoom and reports:
            self.middle = worst_moment(samples, reports[0].values)
        sight.chart = Chart(resource, samples, reports, span_around(samples, self.middle or 0, ZOOMS[self.zoom]))
        if not (own := reports and scores(samples, [report.values for report in reports])):
            return
        inputs = [history, resource, [[one.on(node) for node in history.nodes] for one in setups.values()]]
        occasion = scene.stage.recall("fleet scores", inputs, object)
        fleet = self._fleet.ask(occasion, partial(_fleet, occasion, history, resource, [*setups.values()]), scene.wake)
        sight.sides, sight.scores = list(setups), dict.fromkeys([sight.node, FLEET, *history.nodes], ())
        if fleet and fleet[0] is occasion:
            sight.scores = {**sight.scores, **fleet[1]}
        else:
            self._fleet.hurry()
        sight.scores = {**sight.scores, sight.node: own}


def _fleet(occasion: object, history: History, resource: str, setups: Sequence[Setup]) -> tuple[object, Scores]:
    time.sleep(_CHART_FIRST)
    nodes = node_scores(history, resource, setups)
    return occasion, {**nodes, FLEET: summed(nodes.values())}


def _read(origin: str, source: Source, setup: Setup) -> History | str:
    try:
        if origin in _FETCHERS:
            if not setup.daemon_set:
                reason = source.store.snapshot().feed(Input.DAEMON_SETS).problem or "no DaemonSet runs katalyst-agent"
                return f"No history: {reason}. Press H to replay a CSV or a saved log under the default settings."
            history = _FETCHERS[origin](source, setup, gather.DAY, gather.SAMPLE)
        elif origin.lower().endswith((".csv", ".tsv")):
            history = gather.from_samples([origin])
        else:
            history = gather.from_log_files([origin], source, setup)
        history = replace(history, notes=[*history.notes, *disagreements(history, setup)])
        return history if history.resources else f"{origin} has no raw headroom"
    except UllageError as error:
        return f"? {error}. H chooses another source."
