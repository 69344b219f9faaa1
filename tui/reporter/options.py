"""The options of `ullage reporter` that choose the agent's settings and the history, and the code that loads those."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal, Self

from cyclopts import Group, Parameter

from tui.cli.options import CommonOptions, parse_duration_option
from tui.cli.report import not_evaluated, raise_if_failed
from tui.cli.sources import open_source
from ullage.errors import UllageError, log_exception
from ullage.katalyst.kinds import AGENT_KINDS
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.settings import ArgumentLayer
from ullage.katalyst.setup import AgentSetup
from ullage.model import clock
from ullage.model.snapshot import Snapshot
from ullage.reporter import history_sources, settings_sources
from ullage.reporter.history import HeadroomHistory
from ullage.reporter.history_sources import DEFAULT_SAMPLE_SIZE, MAX_SAMPLE_SIZE
from ullage.sources.kinds import DAEMON_SET, NODE, POD
from ullage.sources.source import Source

_SETTINGS = Parameter(group=Group("Settings", sort_key=0))
_HISTORY = Parameter(group=Group("History", sort_key=0))
_MIN_SPAN = timedelta(minutes=1)
_MAX_SPAN = timedelta(days=31)
_FETCHERS = {
    "logs": history_sources.history_from_agent_logs,
    "prometheus": history_sources.history_from_prometheus,
    None: history_sources.history_from_cluster,
}
_CONFIG_KINDS = [kind for kind in AGENT_KINDS if kind != DAEMON_SET]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AgentSettingsOptions:
    """The options that say where the Katalyst agent's settings come from, and how to change them."""

    changes: Annotated[tuple[str, ...], _SETTINGS, Parameter(name="--set", allow_leading_hyphen=True)] = ()
    """Change one of the agent's flags: FLAG=VALUE, without the flag's dashes. Repeatable."""
    agent: Annotated[str, _SETTINGS] = ""
    """The agent's DaemonSet, if the cluster has more than one."""
    values: Annotated[str, _SETTINGS] = ""
    """Start from this file of Helm values instead of the DaemonSet."""
    flags: Annotated[str | None, _SETTINGS, Parameter(allow_leading_hyphen=True)] = None
    """Start from these flags instead of the DaemonSet. Quote them all as one argument."""
    defaults: Annotated[bool, _SETTINGS] = False
    """Start from the agent's defaults instead of the DaemonSet."""

    @property
    def replaces_daemon_set(self) -> bool:
        """Whether the options supply the agent's flags, so that those of the DaemonSet are not used."""
        return bool(self.values or self.flags is not None or self.defaults)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HistoryOptions:
    """The options that say where the history of the nodes' raw headroom comes from."""

    samples: Annotated[tuple[str, ...], _HISTORY] = ()
    """Read a CSV file with the columns time, and cpu (cores) or memory (bytes). Repeatable."""
    log: Annotated[tuple[str, ...], _HISTORY] = ()
    """Read a saved log of the agent. Repeatable."""
    history: Annotated[Literal["logs", "prometheus"] | None, _HISTORY] = None
    """Fetch the agents' logs, or an estimate from Prometheus. By default, the logs if they can be read."""
    since: Annotated[str, _HISTORY, Parameter(show_default=True)] = "24h"
    """How much history to fetch."""
    node: Annotated[tuple[str, ...], _HISTORY] = ()
    """Use only this node's history. Repeatable."""
    sample: Annotated[int, _HISTORY, Parameter(show_default=True)] = DEFAULT_SAMPLE_SIZE
    """How many nodes to fetch the history of, if no node is named."""

    @property
    def uses_files(self) -> bool:
        return bool(self.samples or self.log)

    def read(self, source: Source | None, setup: AgentSetup) -> HeadroomHistory:
        """Read the history from the files, or else fetch it from the cluster."""
        chosen_sources = [option for option in (self.samples, self.log, self.history) if option]
        if len(chosen_sources) > 1:
            raise UllageError("use only one of --samples, --log and --history")
        return self._read_files(source, setup) if self.uses_files else self._fetch(source, setup)

    def _read_files(self, source: Source | None, setup: AgentSetup) -> HeadroomHistory:
        if self.samples:
            history = history_sources.history_from_csv_files(self.samples)
        else:
            history = history_sources.history_from_log_files(self.log, source, setup)
        nodes = history_sources.choose_nodes(history.nodes, len(history.nodes), self.node)
        return replace(history, nodes={node: history.nodes[node] for node in nodes})

    def _fetch(self, source: Source | None, setup: AgentSetup) -> HeadroomHistory:
        span = parse_duration_option("--since", self.since)
        if not _MIN_SPAN <= span <= _MAX_SPAN:
            raise UllageError(f"--since must be from 1m to {_MAX_SPAN.days * 24}h")
        if not 0 < max(self.sample, len(self.node)) <= MAX_SAMPLE_SIZE:
            raise UllageError(f"--sample and --node must choose from 1 to {MAX_SAMPLE_SIZE} nodes")
        if source is None:
            raise UllageError("there is no history to replay; pass --samples or --log")
        return _FETCHERS[self.history](source, setup, span, self.sample, self.node)


@dataclass(frozen=True)
class LoadedSetup:
    """The agent's setup, and the cluster that it was read from, if any. Leaving a `with` block stops the source."""

    source: Source | None
    setup: AgentSetup
    not_evaluated: list[str]
    """The objects that could affect the settings, but could not be read."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.source:
            self.source.stop()


def load_setup(
    options: CommonOptions, settings: AgentSettingsOptions, history: HistoryOptions | None = None
) -> LoadedSetup:
    """Load the agent's setup. `history` is given by the commands that replay."""
    changes = settings_sources.parse_changes(settings.changes)
    layers, image = _layers_from_options(settings, assume_reclaim=history is not None)
    if not _needs_cluster(options, settings, history):
        no_configs = QosConfigResolver(Snapshot(), clock.now())
        return LoadedSetup(None, AgentSetup(layers, no_configs, None, changes, image), [])

    source = open_source(options)
    snapshot = source.load((*AGENT_KINDS, NODE, POD))
    raise_if_failed(snapshot, [DAEMON_SET])
    try:
        setup = settings_sources.setup_from_snapshot(snapshot, source.now(), settings.agent)
    except UllageError as error:
        if not settings.replaces_daemon_set:
            raise
        log_exception("looking for the Katalyst agent's DaemonSet", error)
        setup = AgentSetup(layers, QosConfigResolver(snapshot, source.now()))
    if settings.replaces_daemon_set:
        setup = replace(setup, layers=layers)
    setup = replace(setup, changes=changes, image=image)
    missing_configs = [
        f"AdminQoSConfiguration {key}, which applies to some nodes but could not be read"
        for key in setup.configs.missing_config_keys()
    ]
    return LoadedSetup(source, setup, [*not_evaluated(snapshot, _CONFIG_KINDS), *missing_configs])


def _layers_from_options(settings: AgentSettingsOptions, *, assume_reclaim: bool) -> tuple[list[ArgumentLayer], str]:
    """Return the arguments from --values and --flags, and the image that the values name."""
    layers: list[ArgumentLayer] = []
    image = ""
    if settings.values:
        layers, image = settings_sources.layers_from_helm_values(settings.values)
    elif assume_reclaim:
        layers.append(settings_sources.RECLAIM_ENABLED_LAYER)
    if settings.flags is not None:
        layers.append(settings_sources.layer_from_flags(settings.flags))
    return layers, image


def _needs_cluster(options: CommonOptions, settings: AgentSettingsOptions, history: HistoryOptions | None) -> bool:
    """Return whether to read a cluster: yes if the user named one, or if the other options don't supply enough."""
    if not options.is_live or options.context or options.kubeconfig or settings.agent:
        return True
    if history:
        return not history.uses_files
    return not settings.replaces_daemon_set
