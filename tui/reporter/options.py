"""The options that say whose settings, and which history."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from tui.cli.options import CommonOptions, parse_duration_option
from tui.cli.report import not_evaluated, raise_if_failed
from tui.cli.sources import open_source
from ullage.errors import UllageError
from ullage.katalyst.kinds import AGENT_KINDS
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.setup import AgentSetup
from ullage.model import clock
from ullage.model.snapshot import Snapshot
from ullage.reporter import history_sources, settings_sources
from ullage.reporter.history import HeadroomHistory
from ullage.sources.kinds import DAEMON_SET, NODE, POD
from ullage.sources.source import Source

_SETTINGS = Parameter(group=Group("Settings", sort_key=0))
_HISTORY = Parameter(group=Group("History", sort_key=0))
_MAX_SPAN = timedelta(days=31)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AgentSettingsOptions:
    """
    Parameters
    ----------
    changes
        FLAG=VALUE, with an agent's flag without its dashes. Repeatable.
    agent
        The agent's DaemonSet, where there are several.
    values
        Start from this file of Helm values, and not from the DaemonSet.
    flags
        Start from these flags, given as one word.
    defaults
        Start from the agent's defaults.
    """

    changes: Annotated[tuple[str, ...], _SETTINGS, Parameter(name="--set", allow_leading_hyphen=True)] = ()
    agent: Annotated[str, _SETTINGS] = ""
    values: Annotated[str, _SETTINGS] = ""
    flags: Annotated[str | None, _SETTINGS, Parameter(allow_leading_hyphen=True)] = None
    defaults: Annotated[bool, _SETTINGS] = False

    @property
    def replaces_daemon_set(self) -> bool:
        return bool(self.values or self.flags is not None or self.defaults)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HistoryOptions:
    """
    Parameters
    ----------
    samples
        A CSV with time, and cpu (cores) or memory (bytes). Repeatable.
    log
        A saved log of the agent. Repeatable.
    history
        Without files: the pods' logs, or Prometheus's estimate. By default the logs if they can be read.
    since
        How far back.
    node
        Fetch this node's history. Repeatable.
    sample
        Or that of so many nodes.
    """

    samples: Annotated[tuple[str, ...], _HISTORY] = ()
    log: Annotated[tuple[str, ...], _HISTORY] = ()
    history: Annotated[Literal["logs", "prometheus"] | None, _HISTORY] = None
    since: Annotated[str, _HISTORY, Parameter(show_default=True)] = "24h"
    node: Annotated[tuple[str, ...], _HISTORY] = ()
    sample: Annotated[int, _HISTORY, Parameter(show_default=True)] = history_sources.DEFAULT_SAMPLE_SIZE

    def read(self, source: Source | None, setup: AgentSetup) -> HeadroomHistory:
        if sum(map(bool, (self.samples, self.log, self.history))) > 1:
            raise UllageError("give one of --samples, --log and --history")
        if self.samples or self.log:
            found = (
                history_sources.history_from_csv_files(self.samples)
                if self.samples
                else history_sources.history_from_log_files(self.log, source, setup)
            )
            chosen = history_sources.choose_nodes(found.nodes, len(found.nodes), self.node)
            return replace(found, nodes={node: found.nodes[node] for node in chosen})
        span = parse_duration_option("--since", self.since)
        if not (
            timedelta(minutes=1) <= span <= _MAX_SPAN
            and 0 < max(self.sample, len(self.node)) <= history_sources.MAX_SAMPLE_SIZE
        ):
            raise UllageError(
                f"history can span 1m to {_MAX_SPAN.days * 24}h, of 1 to {history_sources.MAX_SAMPLE_SIZE} nodes"
            )
        if source is None:
            raise UllageError("there is no history: give --samples or --log")
        fetch = {
            "logs": history_sources.history_from_agent_logs,
            "prometheus": history_sources.history_from_prometheus,
            None: history_sources.history_from_cluster,
        }
        return fetch[self.history](source, setup, span, self.sample, self.node)


@dataclass(frozen=True)
class LoadedSetup:
    source: Source | None
    setup: AgentSetup
    not_evaluated: list[str]
    """What was not evaluated."""

    def __enter__(self) -> "LoadedSetup":
        return self

    def __exit__(self, *_: object) -> None:
        if self.source:
            self.source.stop()


def load_setup(options: CommonOptions, given: AgentSettingsOptions, past: HistoryOptions | None = None) -> LoadedSetup:
    """Where files give all that is needed, a cluster is read only if it is named."""
    changes, on_file = settings_sources.parse_changes(given.changes), bool(past and (past.samples or past.log))
    named = not options.is_live or options.context or options.kubeconfig or given.agent
    layers, image = (
        settings_sources.layers_from_helm_values(given.values)
        if given.values
        else ([settings_sources.RECLAIM_ENABLED_LAYER] * bool(past), "")
    )
    layers += [] if given.flags is None else [settings_sources.layer_from_flags(given.flags)]
    if not named and (on_file or (given.replaces_daemon_set and not past)):
        return LoadedSetup(
            None, AgentSetup(layers, QosConfigResolver(Snapshot(), clock.now()), None, changes, image), []
        )
    source = open_source(options)
    snapshot = source.load((*AGENT_KINDS, NODE, POD))
    raise_if_failed(snapshot, [DAEMON_SET])
    try:
        setup = settings_sources.setup_from_snapshot(snapshot, source.now(), given.agent)
    except UllageError:
        if not given.replaces_daemon_set:
            raise
        setup = AgentSetup(layers, QosConfigResolver(snapshot, source.now()))
    setup = AgentSetup(
        layers if given.replaces_daemon_set else setup.layers, setup.configs, setup.daemon_set, changes, image
    )
    unseen = (f"AdminQoSConfiguration {key}, which wins on some nodes" for key in setup.configs.missing_config_keys())
    return LoadedSetup(source, setup, [*not_evaluated(snapshot, AGENT_KINDS[1:]), *unseen])
