"""What the Reporter pane shows, worked out off the UI thread."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tui.reporter.chart import ZOOMS, HeadroomChart, ReportLine, span_around, worst_over_promise_time
from tui.shell.context import ViewContext
from tui.shell.tasks import LatestResult
from ullage.errors import UllageError
from ullage.katalyst.kinds import AGENT_KINDS
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.setup import AgentSetup, agent_daemon_sets, deployed_setup
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU
from ullage.model.sync_status import SyncState
from ullage.reporter import history_sources
from ullage.reporter.history import HeadroomHistory
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintMessage
from ullage.reporter.replay import log_mismatch_cautions, replay_cautions, why_not_runnable
from ullage.reporter.score import ReplayScore, report_in_effect, score_nodes, score_reports, sum_scores
from ullage.reporter.settings_sources import RECLAIM_ENABLED_LAYER
from ullage.sources.kinds import DAEMON_SET, POD
from ullage.sources.source import Source

_FETCHERS = {
    "logs, or else Prometheus": history_sources.history_from_cluster,
    "logs": history_sources.history_from_agent_logs,
    "Prometheus": history_sources.history_from_prometheus,
}
HISTORY_SOURCES = tuple(_FETCHERS)
_CHART_FIRST = 0.1
"""Seconds in which the chart gets drawn without the fleet's scores competing for the interpreter."""
FLEET = "fleet"
ScoresByRow = Mapping[str, Sequence[ReplayScore]]


@dataclass
class ReporterViewData:
    setup: AgentSetup
    """With the candidate's changes."""
    problems: Sequence[LintMessage]
    history: HeadroomHistory | None = None
    node: str = ""
    chart: HeadroomChart | tuple[str, str] = ("Loading…", "dim")
    """Or why there is none, with its tone."""
    sides: Sequence[str] = ()
    scores: ScoresByRow = field(default_factory=dict)
    """For each side. Those that are still being worked out are empty."""
    notes: Sequence[str] = ()


class ReporterModel:
    def __init__(self) -> None:
        self.agent = self.node = ""
        self.resource = CPU
        self.origin: tuple[str, int] = HISTORY_SOURCES[0], 0
        """Or a file's path. The number counts reloads."""
        self.zoom = 0
        self.middle: int | None = None
        self._history: LatestResult[tuple[object, HeadroomHistory | str]] = LatestResult("reading the headroom history")
        self._fleet: LatestResult[tuple[object, ScoresByRow]] = LatestResult("scoring the nodes")

    def read_from(self, origin: str) -> None:
        self.origin, self.middle = (origin, self.origin[1] + 1), None

    def zoom_in(self) -> None:
        self.zoom = (self.zoom + 1) % len(ZOOMS)
        self.middle = self.middle if self.zoom else None

    def view_data(self, context: ViewContext, changes: Sequence[AgentArgument]) -> ReporterViewData:
        snapshot, found = context.snapshot, agent_daemon_sets(context.snapshot)
        daemon_set = next((one for one in found if one.key == self.agent), found[0] if found else None)
        current = (
            deployed_setup(daemon_set, snapshot, context.now)
            if daemon_set
            else AgentSetup([RECLAIM_ENABLED_LAYER], QosConfigResolver(snapshot, context.now))
        )
        setup = current.with_changes(changes)
        if any(snapshot.sync_status(kind).state is SyncState.LOADING for kind in (*AGENT_KINDS, POD)):
            return ReporterViewData(setup, ())
        history = self._fetch(context, current)
        if not isinstance(history, HeadroomHistory):
            return ReporterViewData(
                setup, lint(setup), chart=(history, "warn") if history else ("Fetching history…", "dim")
            )
        resource = self.resource if self.resource in history.resources else history.resources[0]
        nodes = [node for node, lanes in history.nodes.items() if resource in lanes]
        sight = ReporterViewData(
            setup,
            lint(setup, nodes),
            history,
            self.node if self.node in nodes else nodes[0],
            notes=[*history.cautions, *replay_cautions(history, setup)],
        )
        try:
            self._replay(
                context, sight, history, resource, {"current": current, **({"candidate": setup} if changes else {})}
            )
        except UllageError as error:
            sight.chart = str(error), "warn"
        return sight

    def _fetch(self, context: ViewContext, setup: AgentSetup) -> HeadroomHistory | str | None:
        origin, whose = self.origin, setup.daemon_set and setup.daemon_set.key
        occasion = context.session.memoize("history", [origin, whose], object)
        found = self._history.get(
            occasion, lambda: (occasion, _read(origin[0], context.source, setup)), context.request_refresh
        )
        if found and found[0] is occasion:
            return found[1]
        self._history.skip_rest()
        return self._history.error

    def _replay(
        self,
        context: ViewContext,
        sight: ReporterViewData,
        history: HeadroomHistory,
        resource: str,
        setups: dict[str, AgentSetup],
    ) -> None:
        setups = {side: setup for side, setup in setups.items() if not why_not_runnable(setup)}
        samples, tones = (
            history.nodes[sight.node][resource],
            {"current": ("now", "warn"), "candidate": ("new", "accent")},
        )
        reports = [
            ReportLine(
                *tones[side],
                context.session.memoize(
                    side,
                    [samples, one.settings_on(sight.node)],
                    partial(report_in_effect, resource, samples, one, sight.node),
                ),
            )
            for side, one in setups.items()
        ]
        if self.middle is None and self.zoom and reports:
            self.middle = worst_over_promise_time(samples, reports[0].values)
        sight.chart = HeadroomChart(
            resource, samples, reports, span_around(samples, self.middle or 0, ZOOMS[self.zoom])
        )
        if not (own := reports and score_reports(samples, [report.values for report in reports])):
            return
        inputs = [history, resource, [[one.settings_on(node) for node in history.nodes] for one in setups.values()]]
        occasion = context.session.memoize("fleet scores", inputs, object)
        fleet = self._fleet.get(
            occasion, partial(_fleet, occasion, history, resource, [*setups.values()]), context.request_refresh
        )
        sight.sides, sight.scores = list(setups), dict.fromkeys([sight.node, FLEET, *history.nodes], ())
        if fleet and fleet[0] is occasion:
            sight.scores = {**sight.scores, **fleet[1]}
        else:
            self._fleet.skip_rest()
        sight.scores = {**sight.scores, sight.node: own}


def _fleet(
    occasion: object, history: HeadroomHistory, resource: str, setups: Sequence[AgentSetup]
) -> tuple[object, ScoresByRow]:
    time.sleep(_CHART_FIRST)
    nodes = score_nodes(history, resource, setups)
    return occasion, {**nodes, FLEET: sum_scores(nodes.values())}


def _read(origin: str, source: Source, setup: AgentSetup) -> HeadroomHistory | str:
    try:
        if origin in _FETCHERS:
            if not setup.daemon_set:
                reason = source.store.snapshot().sync_status(DAEMON_SET).problem or "no DaemonSet runs katalyst-agent"
                return f"No history: {reason}. Press H to replay a CSV or a saved log under the default settings."
            history = _FETCHERS[origin](source, setup, history_sources.DAY, history_sources.DEFAULT_SAMPLE_SIZE)
        elif origin.lower().endswith((".csv", ".tsv")):
            history = history_sources.history_from_csv_files([origin])
        else:
            history = history_sources.history_from_log_files([origin], source, setup)
        history = replace(history, cautions=[*history.cautions, *log_mismatch_cautions(history, setup)])
        return history if history.resources else f"{origin} has no raw headroom"
    except UllageError as error:
        return f"? {error}. H chooses another source."
