"""The options that say whose settings, and which history."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from tui.cli.answering import open_source
from tui.cli.options import Options, span_of
from tui.cli.report import not_evaluated, require
from ullage.errors import UllageError
from ullage.katalyst.configs import Configs
from ullage.katalyst.setup import Setup
from ullage.model import clock
from ullage.model.snapshot import AGENT_INPUTS, Input, Snapshot
from ullage.reporter import gather, inputs
from ullage.reporter.history import History
from ullage.sources.source import Source

_SETTINGS = Parameter(group=Group("Settings", sort_key=0))
_HISTORY = Parameter(group=Group("History", sort_key=0))
_MAX_SPAN = timedelta(days=31)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Given:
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
    def stands_alone(self) -> bool:
        return bool(self.values or self.flags is not None or self.defaults)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Past:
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
    sample: Annotated[int, _HISTORY, Parameter(show_default=True)] = gather.SAMPLE

    def read(self, source: Source | None, setup: Setup) -> History:
        if sum(map(bool, (self.samples, self.log, self.history))) > 1:
            raise UllageError("give one of --samples, --log and --history")
        if self.samples or self.log:
            found = (
                gather.from_samples(self.samples) if self.samples else gather.from_log_files(self.log, source, setup)
            )
            chosen = gather.sample_of(found.nodes, len(found.nodes), self.node)
            return replace(found, nodes={node: found.nodes[node] for node in chosen})
        span = span_of("--since", self.since)
        if not (
            timedelta(minutes=1) <= span <= _MAX_SPAN and 0 < max(self.sample, len(self.node)) <= gather.MAX_SAMPLE
        ):
            raise UllageError(f"history can span 1m to {_MAX_SPAN.days * 24}h, of 1 to {gather.MAX_SAMPLE} nodes")
        if source is None:
            raise UllageError("there is no history: give --samples or --log")
        fetch = {"logs": gather.from_agents, "prometheus": gather.from_prometheus, None: gather.from_cluster}
        return fetch[self.history](source, setup, span, self.sample, self.node)


@dataclass(frozen=True)
class Opened:
    source: Source | None
    setup: Setup
    missing: list[str]
    """What was not evaluated."""

    def __enter__(self) -> "Opened":
        return self

    def __exit__(self, *_: object) -> None:
        if self.source:
            self.source.stop()


def opened(options: Options, given: Given, past: Past | None = None) -> Opened:
    """Where files give all that is needed, a cluster is read only if it is named."""
    changes, on_file = inputs.changes_in(given.changes), bool(past and (past.samples or past.log))
    named = not options.live or options.context or options.kubeconfig or given.agent
    layers, image = inputs.from_values(given.values) if given.values else ([inputs.RECLAIMING] * bool(past), "")
    layers += [] if given.flags is None else [inputs.from_flags(given.flags)]
    if not named and (on_file or (given.stands_alone and not past)):
        return Opened(None, Setup(layers, Configs(Snapshot(), clock.now()), None, changes, image), [])
    source = open_source(options)
    snapshot = source.load((*AGENT_INPUTS, Input.NODES, Input.PODS))
    require(snapshot, [Input.DAEMON_SETS])
    try:
        setup = inputs.from_objects(snapshot, source.now(), given.agent)
    except UllageError:
        if not given.stands_alone:
            raise
        setup = Setup(layers, Configs(snapshot, source.now()))
    setup = Setup(layers if given.stands_alone else setup.layers, setup.configs, setup.daemon_set, changes, image)
    unseen = (f"AdminQoSConfiguration {key}, which wins on some nodes" for key in setup.configs.unseen())
    return Opened(source, setup, [*not_evaluated(snapshot, AGENT_INPUTS[1:]), *unseen])
