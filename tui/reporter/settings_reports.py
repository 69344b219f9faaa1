"""The output of `ullage reporter show` and `ullage reporter lint`: the Katalyst agent's settings, and their errors."""

from collections import defaultdict
from collections.abc import Sequence

from tui.cli.report import CommandReport, Json, amounts_as_json
from tui.reporter.options import LoadedSetup
from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings, SettingEntry
from ullage.katalyst.setup import AgentSetup, agent_pods_by_node
from ullage.model.duration import SECOND
from ullage.model.wording import did_you_mean, join_some, pluralize
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel, LintMessage
from widgets.text import printable

_LINT_KEYS = ("severity", "flag", "problem", "consequence", "mend")
"""The keys of a lint message in JSON and CSV."""
_UNKNOWN_NODE = ""
"""A node that no selector matches, for when the agent's nodes are not known."""


def settings_report(loaded: LoadedSetup, node: str) -> CommandReport:
    """Return the settings on one node, or on all if `node` is empty. Each distinct value of a flag has a row."""
    setup = loaded.setup
    nodes = _agent_nodes(loaded)
    if node and nodes and node not in nodes:
        raise UllageError(f"no Katalyst agent was found on {node}{did_you_mean(node, nodes)}")
    if node:
        nodes = [node]
    elif not nodes:
        nodes = [_UNKNOWN_NODE]

    nodes_by_entry = _nodes_by_entry(setup, nodes)
    table = [["FLAG", "VALUE", "FROM"]]
    json_rows = []
    for entry, entry_nodes in nodes_by_entry.items():
        is_everywhere = entry_nodes == nodes
        value = f"{entry.key}={entry.text}" if entry.key else entry.text
        origin = entry.origin if is_everywhere else f"{entry.origin}, on {join_some(entry_nodes, 2)}"
        table.append([entry.flag, value, origin])
        json_rows.append(
            {
                "flag": entry.flag,
                "key": entry.key or None,
                "value": entry.text,
                "origin": entry.origin,
                "nodes": None if is_everywhere else entry_nodes,
            }
        )

    messages = lint(setup, nodes)
    not_evaluated = [*loaded.not_evaluated, *(str(message) for message in messages if _is_not_evaluated(message))]
    notes = [f"not evaluated: {text}" for text in not_evaluated]
    if error_count := sum(message.is_error for message in messages):
        notes.append(
            f"the settings have {pluralize(error_count, 'error')}, and any invalid value is left out here; "
            "run `ullage reporter lint`"
        )
    notes += [f"AdminQoSConfiguration {key} applies to none of these nodes" for key in _unused_configs(setup, nodes)]
    document = {
        "agent": setup.daemon_set.key if setup.daemon_set else None,
        "reporter": _settings_as_json(setup.flag_settings()),
        "settings": json_rows,
        "not_evaluated": not_evaluated,
    }
    return CommandReport(document, table, [SettingEntry._fields, *nodes_by_entry], notes, decided=not not_evaluated)


def _nodes_by_entry(setup: AgentSetup, nodes: Sequence[str]) -> dict[SettingEntry, list[str]]:
    """Return each value with the nodes that have it, sorted by flag. Leave out defaults that are not replayed."""
    nodes_by_entry = defaultdict(list)
    for node in nodes:
        for entry in setup.settings_on(node).entries.values():
            if FLAGS[entry.flag].is_replayed or entry.origin != DEFAULT_ORIGIN:
                nodes_by_entry[entry].append(node)
    flag_order = list(FLAGS)
    entries = sorted(nodes_by_entry, key=lambda entry: (flag_order.index(entry.flag), entry.key))
    return {entry: nodes_by_entry[entry] for entry in entries}


def _unused_configs(setup: AgentSetup, nodes: Sequence[str]) -> list[str]:
    """Return the keys of the AdminQoSConfigurations that apply to none of these nodes."""
    used_keys = {config.key for config in map(setup.configs.config_for_node, nodes) if config}
    return [config.key for config in setup.configs.all if config.key not in used_keys]


def _settings_as_json(settings: AgentSettings) -> Json:
    headroom = settings.headroom
    node_metric = settings.node_metric
    return {
        "reporters": settings.reporters,
        "headroom": {
            "period_seconds": headroom.period / SECOND,
            "window_seconds": headroom.window / SECOND,
            "min_step": amounts_as_json(headroom.min_step),
            "max_step": amounts_as_json(headroom.max_step),
            "function": headroom.function,
            "argument": headroom.argument,
        },
        "node_metric": {
            "period_seconds": node_metric.period / SECOND,
            "window_seconds": node_metric.window / SECOND,
            "functions": node_metric.functions,
            "arguments": node_metric.arguments,
        },
    }


def lint_report(loaded: LoadedSetup) -> CommandReport:
    """Return every lint message, with its effect and its fix."""
    messages = lint(loaded.setup, _agent_nodes(loaded))
    rows = []
    lines = []
    for message in messages:
        rows.append([message.severity, message.flag, message.description, message.consequence, message.remedy])
        lines.append(f"{message.severity}: {message.flag_prefix}{message.description}")
        lines.append(f"  effect: {message.consequence}")
        lines.append(f"  fix:    {message.remedy}")
    not_evaluated = list(loaded.not_evaluated)
    if loaded.setup.version is None:
        not_evaluated.append("whether the agent supports these flags, because its version is not known")
    notes = [f"not evaluated: {text}" for text in not_evaluated]
    if not messages:
        notes.append("no problems")
    return CommandReport(
        {"problems": [dict(zip(_LINT_KEYS, row, strict=True)) for row in rows], "not_evaluated": not_evaluated},
        [],
        [_LINT_KEYS, *rows],
        notes,
        decided=not loaded.not_evaluated and not any(map(_is_not_evaluated, messages)),
        answer_is_no=any(message.is_error for message in messages),
        text_by_format={"table": "".join(f"{printable(line)}\n" for line in lines)},
    )


def _is_not_evaluated(message: LintMessage) -> bool:
    return message.level is LintLevel.NOT_EVALUATED


def _agent_nodes(loaded: LoadedSetup) -> list[str]:
    """Return the nodes that have a pod of the agent. If none has, return all nodes."""
    if not loaded.source or not loaded.setup.daemon_set:
        return []
    snapshot = loaded.source.store.snapshot()
    return sorted(agent_pods_by_node(loaded.setup.daemon_set, snapshot) or snapshot.nodes)
