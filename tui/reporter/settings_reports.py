"""`reporter show` and `lint`."""

from collections import defaultdict

from tui.cli.report import CommandReport, amounts_as_json
from tui.reporter.options import LoadedSetup
from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings, SettingEntry
from ullage.katalyst.setup import agent_pods_by_node
from ullage.model.duration import SECOND
from ullage.model.wording import did_you_mean, join_some, pluralize
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from widgets.text import printable


def settings_report(found: LoadedSetup, node: str) -> CommandReport:
    """Without a node, a value that differs between nodes has a row for each."""
    known = _nodes(found)
    if node and known and node not in known:
        raise UllageError(f"no agent is known on {node}{did_you_mean(node, known)}")
    nodes, where = [node] if node else known or [""], defaultdict[SettingEntry, list[str]](list)
    for name in nodes:
        for entry in found.setup.settings_on(name).entries.values():
            if FLAGS[entry.flag].is_replayed or entry.origin != DEFAULT_ORIGIN:
                where[entry].append(name)
    entries = sorted(where, key=lambda entry: ([*FLAGS].index(entry.flag), entry.key))
    rows = [
        {"flag": one.flag, "key": one.key or None, "value": one.text, "origin": one.origin}
        | {"nodes": None if where[one] == nodes else where[one]}
        for one in entries
    ]
    table = [["FLAG", "VALUE", "FROM"]]
    for one in entries:
        part = "" if where[one] == nodes else f", on {join_some(where[one], 2)}"
        table.append([one.flag, f"{one.key}={one.text}".lstrip("="), one.origin + part])
    problems = lint(found.setup, nodes)
    unknown = [
        *found.not_evaluated,
        *(str(problem) for problem in problems if problem.level is LintLevel.NOT_EVALUATED),
    ]
    notes = [f"not evaluated: {text}" for text in unknown]
    if errors := sum(problem.level <= LintLevel.ERROR for problem in problems):
        notes.append(f"`reporter lint` finds {pluralize(errors, 'error')}; a value that can't be read is left out here")
    winners = {config.key for name in nodes if (config := found.setup.configs.config_for_node(name))}
    notes += [
        f"AdminQoSConfiguration {one.key} wins on none of these nodes"
        for one in found.setup.configs.all
        if one.key not in winners
    ]
    daemon_set = found.setup.daemon_set
    document = {
        "agent": daemon_set and daemon_set.key,
        "reporter": _typed(found.setup.flag_settings()),
        "settings": rows,
        "not_evaluated": unknown,
    }
    return CommandReport(document, table, [SettingEntry._fields, *entries], notes, decided=not unknown)


def _typed(settings: AgentSettings) -> dict[str, object]:
    own, metric = settings.headroom, settings.node_metric
    return {
        "reporters": settings.reporters,
        "headroom": {
            "period_seconds": own.period / SECOND,
            "window_seconds": own.window / SECOND,
            "min_step": amounts_as_json(own.min_step),
            "max_step": amounts_as_json(own.max_step),
            "function": own.function,
            "argument": own.argument,
        },
        "node_metric": {
            "period_seconds": metric.period / SECOND,
            "window_seconds": metric.window / SECOND,
            "functions": metric.functions,
            "arguments": metric.arguments,
        },
    }


def lint_report(found: LoadedSetup) -> CommandReport:
    listed = lint(found.setup, _nodes(found))
    header = ["severity", "flag", "problem", "consequence", "mend"]
    rows = [[one.severity, *one[1:]] for one in listed]
    lines = [
        line
        for one in listed
        for line in (
            f"{one.severity}: {f'--{one.flag}: ' * bool(one.flag)}{one.description}",
            f"  effect: {one.consequence}",
            f"  mend:   {one.remedy}",
        )
    ]
    missing = [*found.not_evaluated, *["which flags the agent's version has"] * (found.setup.version is None)]
    return CommandReport(
        {"problems": [dict(zip(header, row, strict=True)) for row in rows], "not_evaluated": missing},
        [],
        [header, *rows],
        [*(f"not evaluated: {text}" for text in missing), *["no problems"] * (not rows)],
        decided=not (found.not_evaluated or any(one.level is LintLevel.NOT_EVALUATED for one in listed)),
        answer_is_no=any(one.level <= LintLevel.ERROR for one in listed),
        text_by_format={"table": "".join(f"{printable(line)}\n" for line in lines)},
    )


def _nodes(found: LoadedSetup) -> list[str]:
    if not (found.source and found.setup.daemon_set):
        return []
    snapshot = found.source.store.snapshot()
    return sorted(agent_pods_by_node(found.setup.daemon_set, snapshot) or snapshot.nodes)
