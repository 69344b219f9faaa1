"""The agent checks nothing but syntax. These are the settings that crash it, or mean something else than they say."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS, AgentVersion, format_version
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings, uses_env_variable
from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import format_duration, parse_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.quantity import UNIT, format_quantity
from ullage.model.resources import CPU, MEASURED_RESOURCES, MEMORY
from ullage.model.wording import did_you_mean
from ullage.reporter.lint_configs import lint_qos_configs, lint_resource_list
from ullage.reporter.lint_message import LintLevel, LintMessage

_CRASH = "the agent panics, and crash-loops"
_NO_START = "the agent exits at start-up, and crash-loops"
_HEADROOM_NEEDED_SINCE = (0, 5, 16)


def lint(setup: AgentSetup, nodes: Iterable[str] = ()) -> list[LintMessage]:
    """The worst first. `nodes` are those on which to look for overlapping configurations."""
    agent = setup.daemon_set and setup.daemon_set.agent
    if agent and agent.scripted and not setup.with_changes(()).arguments:
        what, mend = "a shell script starts the agent", "give its flags with --flags"
        return [LintMessage(LintLevel.UNKNOWN, "", what, "its flags can't be read, so defaults stand in", mend)]
    nodes, settings, configs = list(nodes) or [""], setup.settings_on(None), setup.configs
    configured = (setup.settings_under(config) for config in configs.all if config.key not in configs.inactive_reasons)
    in_force = {id(one): one for one in (*map(setup.settings_on, nodes), *configured)}.values()
    found = [
        *(_unread(*one) for one in settings.unread),
        *_of_arguments(setup),
        *_of_reporters(settings, setup.version),
        *_of_headroom(settings),
        *_of_node_metrics(settings),
        *(problem for there in in_force for problem in (*_of_amounts(there), *_of_reclaim(there))),
        *lint_qos_configs(setup, nodes),
    ]
    return sorted(dict.fromkeys(found), key=lambda problem: problem.level)


def _unread(argument: AgentArgument, reason: str) -> LintMessage:
    flag = argument.flag
    if argument.words and not argument.words[0].lstrip().startswith("-"):
        return LintMessage(
            LintLevel.ERROR, flag.strip(), "it lacks its two dashes", "it is ignored", f"write --{argument}"
        )
    if flag not in FLAGS:
        meant = flags.closest_flag(flag)
        mend = f"write --{meant}=VALUE" if meant else "remove it"
        return LintMessage(LintLevel.FATAL, flag, f"there is no flag {flag[:100]!r}", _NO_START, mend)
    if uses_env_variable(argument):
        return LintMessage(LintLevel.UNKNOWN, flag, reason, "it was not evaluated", "give the value with --set")
    return LintMessage(LintLevel.FATAL, flag, reason, _NO_START, f"write it like {FLAGS[flag].default or 'a,b'}")


def _of_arguments(setup: AgentSetup) -> Iterator[LintMessage]:
    changed, version = {change.flag for change in setup.changes}, setup.version
    kept = [argument for argument in setup.with_changes(()).arguments if argument.flag not in changed]
    for argument in (one for one in (*kept, *setup.changes) if one.flag in FLAGS):
        name, flag = argument.flag, FLAGS[argument.flag]
        if version and version < flag.min_version:
            what = f"agent {format_version(version)} lacks --{name}"
            yield LintMessage(
                LintLevel.FATAL, name, what, _NO_START, f"remove it, or upgrade to {format_version(flag.min_version)}"
            )
        if name == flags.ENABLED and argument.words[1:]:
            yield LintMessage(LintLevel.ERROR, name, f"{argument} has no =", "it means true", f"write --{name}=false")
        yield from lint_resource_list(argument)
    for layer in setup.layers:
        for name, times in Counter(one.flag for one in layer.arguments if one in kept and one.flag in FLAGS).items():
            if times > 1 and FLAGS[name].parse in (parse_duration, flag_values.parse_bool, str):
                yield LintMessage(
                    LintLevel.WARNING, name, f"--{name} is given {times} times", "the last wins", "keep one"
                )


def _of_reporters(settings: AgentSettings, version: AgentVersion | None) -> Iterator[LintMessage]:
    flag, known = flags.REPORTERS, flags.KNOWN_REPORTERS
    if flags.HEADROOM_REPORTER not in settings.reporters:
        what = f"the list replaces the default, and lacks {flags.HEADROOM_REPORTER}"
        runs = version and version < _HEADROOM_NEEDED_SINCE
        yield LintMessage(LintLevel.FATAL, flag, what, "no room is reported" if runs else _NO_START, "add it")
    for name in settings.reporters:
        if name not in known:
            yield LintMessage(
                LintLevel.ERROR,
                flag,
                f"{name!r} is no reporter",
                "it is ignored",
                f"mend it{did_you_mean(name, known)}",
            )
        elif version and version < known[name]:
            mend = f"upgrade to {format_version(known[name])}"
            yield LintMessage(
                LintLevel.ERROR, flag, f"agent {format_version(version)} lacks {name}", "it is ignored", mend
            )


def _of_headroom(settings: AgentSettings) -> Iterator[LintMessage]:
    own = settings.headroom
    yield from _of_timing(flags.PERIOD, flags.WINDOW, own.period, own.window, LintLevel.FATAL)
    yield from _of_aggregate(flags.FUNCTION, flags.ARGUMENT, own.function, own.argument)
    for resource in MEASURED_RESOURCES:
        least, most = own.min_step[resource], own.max_step[resource]
        step = f"the max step for {resource} is {format_quantity(most)}"
        if most <= 0:
            effect = "the report moves away from the truth" if most else "the report stays at its first value"
            yield LintMessage(
                LintLevel.ERROR, flags.MAX_STEP, step, effect, "for no cap, give one above the node's size"
            )
        elif resource == CPU and most < UNIT // 10:
            yield LintMessage(
                LintLevel.WARNING, flags.MAX_STEP, step, "the report can hardly move", "for cores, drop the m"
            )
        elif least > most:
            what, effect = f"{step}, below its min step", "the report stops short by up to the min step"
            yield LintMessage(LintLevel.WARNING, flags.MIN_STEP, what, effect, "lower the min step")
    usual = parse_duration(FLAGS[flags.PERIOD].default)
    if 0 < own.period != usual and settings.entries[flags.MAX_STEP, CPU].origin == DEFAULT_ORIGIN:
        effect = f"the report may move {usual / own.period:.2g} times as fast as by default"
        yield LintMessage(
            LintLevel.WARNING, flags.MAX_STEP, "the max step is per tick", effect, "set it with the period"
        )


def _of_node_metrics(settings: AgentSettings) -> Iterator[LintMessage]:
    own, timing = settings.node_metric, (flags.METRIC_PERIOD, flags.METRIC_WINDOW)
    maps = {flags.METRIC_FUNCTIONS: own.functions, flags.METRIC_ARGUMENTS: own.arguments}
    running = flags.METRIC_REPORTER in settings.reporters
    if not running and (
        given := [name for name in (*timing, *maps) if settings.entries[name, ""].origin != DEFAULT_ORIGIN]
    ):
        what, mend = f"{flags.METRIC_REPORTER} is off", f"add it to --{flags.REPORTERS}"
        yield LintMessage(LintLevel.WARNING, given[0], what, "its flags have no effect", mend)
    yield from _of_timing(*timing, own.period, own.window, LintLevel.FATAL if running else LintLevel.WARNING)
    for flag, values in maps.items():
        for key in values.keys() - {*MEASURED_RESOURCES}:
            yield LintMessage(
                LintLevel.ERROR, flag, f"{key!r} is neither cpu nor memory", "it is ignored", "mend the key"
            )
    if MEMORY not in own.functions:
        what, effect = "the map replaces the whole default", "memory is averaged, in place of its 95th percentile"
        yield LintMessage(LintLevel.WARNING, flags.METRIC_FUNCTIONS, what, effect, "name memory too")
    for resource in MEASURED_RESOURCES:
        function, argument = own.functions.get(resource, "average"), own.arguments.get(resource, "")
        if function == "average" and settings.entries[flags.METRIC_ARGUMENTS, ""].origin == DEFAULT_ORIGIN:
            argument = ""
        for problem in _of_aggregate(flags.METRIC_FUNCTIONS, flags.METRIC_ARGUMENTS, function, argument):
            yield problem._replace(what=f"for {resource}, {problem.what}")


def _of_timing(period_flag: str, window_flag: str, period: int, window: int, level: LintLevel) -> Iterator[LintMessage]:
    spans = f"the window of {format_duration(window)} is"
    each = f"the period of {format_duration(period)}"
    crash = _CRASH if level is LintLevel.FATAL else f"once that reporter is on, {_CRASH}"
    if period <= 0:
        yield LintMessage(level, period_flag, f"{each} is not positive", crash, f"try {FLAGS[period_flag].default}")
    elif window < period:
        yield LintMessage(level, window_flag, f"{spans} shorter than {each}", crash, "make it at least the period")
    elif window % period:
        effect = f"it holds {window // period} samples, as {format_duration(window - window % period)} would"
        yield LintMessage(LintLevel.WARNING, window_flag, f"{spans} no multiple of {each}", effect, "round it")


def _of_aggregate(function_flag: str, argument_flag: str, function: str, argument: str) -> Iterator[LintMessage]:
    rank = flag_values.parse_float(argument)
    if function not in ("average", "percentile"):
        like = {"min": "use percentile 0", "max": "use percentile 100"}.get(function, "use average or percentile")
        yield LintMessage(
            LintLevel.ERROR, function_flag, f"{function!r} is not implemented", "it silently averages", like
        )
    elif function == "average":
        if argument:
            what = f"the argument {argument!r} goes with average"
            yield LintMessage(LintLevel.WARNING, argument_flag, what, "it is ignored", "use percentile, or drop it")
    elif rank is None:
        what = f"the percentile {argument!r} is not a bare number"
        yield LintMessage(LintLevel.ERROR, argument_flag, what, "it logs an error and averages", "write it like 95")
    elif 0 < rank < 1:
        what, mend = f"{argument} is read as {argument}%", f"write {rank * 100:g}, or 0 for the minimum"
        yield LintMessage(LintLevel.ERROR, argument_flag, what, "in practice that is the minimum", mend)
    elif not 0 <= rank <= 100:
        effect = f"it takes the {'maximum' if rank > 0 and math.isfinite(rank) else 'minimum'}"
        yield LintMessage(
            LintLevel.WARNING, argument_flag, f"the percentile {argument} is out of range", effect, "use 0 to 100"
        )


def _of_amounts(settings: AgentSettings) -> Iterator[LintMessage]:
    """Slips of unit."""
    own, reclaim = settings.headroom, settings.reclaim
    lists = {flags.MIN_STEP: own.min_step, flags.MAX_STEP: own.max_step, flags.RESERVE: reclaim.reserve}
    for flag, sizes in (lists | {flags.FLOOR: reclaim.floor, flags.IGNORED: reclaim.ignored}).items():
        if 0 < sizes[MEMORY] < 2**20 * UNIT:
            text = settings.entries[flag, MEMORY].text
            what, effect = f"memory={text} is under a mebibyte", "a bare number is bytes, and m is thousandths of one"
            yield LintMessage(LintLevel.WARNING, flag, what, effect, "add Mi or Gi")
        if sizes[CPU] >= 100 * UNIT and flag != flags.MAX_STEP:
            text = settings.entries[flag, CPU].text
            yield LintMessage(
                LintLevel.WARNING, flag, f"cpu={text} is in cores", "that dwarfs most nodes", "add m for millicores"
            )


def _of_reclaim(settings: AgentSettings) -> Iterator[LintMessage]:
    reclaim = settings.reclaim
    if min(reclaim.reserve.values()) < 0:
        effect = "more is offered than there is"
        yield LintMessage(LintLevel.ERROR, flags.RESERVE, "the reserve is negative", effect, "make it 0 or more")
    if not reclaim.enabled:
        what = f"reclaim is off ({settings.entries[flags.ENABLED, ''].origin})"
        yield LintMessage(LintLevel.WARNING, flags.ENABLED, what, "0 is reported, with no floor", "set it to true")
    elif low := [
        resource for resource in MEASURED_RESOURCES if reclaim.floor[resource] <= max(0, reclaim.ignored[resource])
    ]:
        what = f"the floor for {' and '.join(low)} is not above what is ignored"
        effect = "a dip makes allocatable 0 for both resources, which evicts every reclaimed pod"
        yield LintMessage(LintLevel.WARNING, flags.FLOOR, what, effect, "raise the floor")
