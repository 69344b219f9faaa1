"""Lint checks for values that Katalyst's agent accepts, but that crash it later or have a surprising effect."""

import math
from collections.abc import Iterator

from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings
from ullage.model.duration import format_duration, parse_duration
from ullage.model.quantity import UNIT, format_quantity
from ullage.model.resources import CPU, MEASURED_RESOURCES, MEMORY
from ullage.reporter.lint_message import LintLevel, LintMessage

_PANICS = "the agent panics, and crash-loops"
_MIN_LIKELY_MAX_STEP_CPU = UNIT // 10
_MAX_LIKELY_CPU = 100 * UNIT
_MIN_LIKELY_MEMORY = 2**20 * UNIT
_FUNCTION_REMEDIES = {"min": "use percentile 0", "max": "use percentile 100"}
_NODE_METRIC_FLAGS = (flags.METRIC_PERIOD, flags.METRIC_WINDOW, flags.METRIC_FUNCTIONS, flags.METRIC_ARGUMENTS)


def lint_headroom_reporter(settings: AgentSettings) -> Iterator[LintMessage]:
    """Check the period, window, aggregate and steps with which the agent smooths a node's spare capacity."""
    headroom = settings.headroom
    yield from _lint_timing(flags.PERIOD, flags.WINDOW, headroom.period, headroom.window, is_running=True)
    yield from _lint_aggregate(flags.FUNCTION, flags.ARGUMENT, headroom.function, headroom.argument)
    for resource in MEASURED_RESOURCES:
        yield from _lint_steps(resource, headroom.min_step[resource], headroom.max_step[resource])
    default_period = parse_duration(FLAGS[flags.PERIOD].default)
    if headroom.period > 0 and headroom.period != default_period and _is_default(settings, flags.MAX_STEP, CPU):
        yield LintMessage(
            LintLevel.WARNING,
            flags.MAX_STEP,
            "the period is changed, but the max step for each period is not",
            f"the report can move {default_period / headroom.period:.2g} times as fast as by default",
            "set the max step too",
        )


def lint_node_metric_reporter(settings: AgentSettings) -> Iterator[LintMessage]:
    """Check the settings with which the agent smooths a node's usage."""
    node_metric = settings.node_metric
    is_running = flags.METRIC_REPORTER in settings.reporters
    flags_set = [name for name in _NODE_METRIC_FLAGS if not _is_default(settings, name)]
    if flags_set and not is_running:
        description = f"{flags.METRIC_REPORTER} is off"
        remedy = f"add it to --{flags.REPORTERS}"
        yield LintMessage(LintLevel.WARNING, flags_set[0], description, "its flags have no effect", remedy)
    yield from _lint_timing(
        flags.METRIC_PERIOD, flags.METRIC_WINDOW, node_metric.period, node_metric.window, is_running=is_running
    )
    maps = {flags.METRIC_FUNCTIONS: node_metric.functions, flags.METRIC_ARGUMENTS: node_metric.arguments}
    for flag, values in maps.items():
        for key in values:
            if key not in MEASURED_RESOURCES:
                description = f"the key {key!r} is neither cpu nor memory"
                yield LintMessage(LintLevel.ERROR, flag, description, "the agent ignores it", "correct the key")
    if MEMORY not in node_metric.functions:
        yield LintMessage(
            LintLevel.WARNING,
            flags.METRIC_FUNCTIONS,
            "the map of functions replaces the whole default, and lacks memory",
            "memory is averaged, instead of taking its 95th percentile",
            "add memory to the map",
        )
    for resource in MEASURED_RESOURCES:
        function = node_metric.functions.get(resource, "average")
        argument = node_metric.arguments.get(resource, "")
        if function == "average" and _is_default(settings, flags.METRIC_ARGUMENTS):
            argument = ""  # The user did not write this argument, so don't warn that it is unused.
        for message in _lint_aggregate(flags.METRIC_FUNCTIONS, flags.METRIC_ARGUMENTS, function, argument):
            yield message.within(f"for {resource}")


def lint_units(settings: AgentSettings) -> Iterator[LintMessage]:
    """Check for amounts so small or so large that their unit is probably wrong."""
    amounts_by_flag = {
        flags.MIN_STEP: settings.headroom.min_step,
        flags.MAX_STEP: settings.headroom.max_step,
        flags.RESERVE: settings.reclaim.reserve,
        flags.FLOOR: settings.reclaim.floor,
        flags.IGNORED: settings.reclaim.ignored,
    }
    for flag, amounts in amounts_by_flag.items():
        if 0 < amounts[MEMORY] < _MIN_LIKELY_MEMORY:
            description = f"memory={settings.entries[flag, MEMORY].text} is less than 1Mi"
            consequence = "a plain number means bytes, and m means thousandths of a byte"
            yield LintMessage(LintLevel.WARNING, flag, description, consequence, "use Mi or Gi")
        # A huge max step is the way to turn that limit off.
        if amounts[CPU] >= _MAX_LIKELY_CPU and flag != flags.MAX_STEP:
            description = f"cpu={settings.entries[flag, CPU].text} is in cores"
            consequence = "that is more than most nodes have"
            yield LintMessage(LintLevel.WARNING, flag, description, consequence, "add m if you meant millicores")


def lint_reclaim(settings: AgentSettings) -> Iterator[LintMessage]:
    """Check whether reclaim is on, the reserve, and the floor."""
    reclaim = settings.reclaim
    if min(reclaim.reserve.values()) < 0:
        consequence = "the node offers more room than it has"
        yield LintMessage(LintLevel.ERROR, flags.RESERVE, "the reserve is negative", consequence, "make it 0 or more")
    if not reclaim.enabled:
        description = f"reclaim is off ({settings.entries[flags.ENABLED, ''].origin})"
        consequence = "the agent reports 0, regardless of the floor"
        yield LintMessage(LintLevel.WARNING, flags.ENABLED, description, consequence, f"set {flags.ENABLED} to true")
        return
    too_low = [name for name in MEASURED_RESOURCES if reclaim.floor[name] <= max(0, reclaim.ignored[name])]
    if too_low:
        yield LintMessage(
            LintLevel.WARNING,
            flags.FLOOR,
            f"the floor for {' and '.join(too_low)} is not above the ignored amount",
            "if the report falls that low, allocatable becomes 0 for both resources, which evicts every reclaimed pod",
            "raise the floor",
        )


def _is_default(settings: AgentSettings, flag: str, key: str = "") -> bool:
    return settings.entries[flag, key].origin == DEFAULT_ORIGIN


def _lint_timing(
    period_flag: str, window_flag: str, period: int, window: int, *, is_running: bool
) -> Iterator[LintMessage]:
    """Check that a reporter's window holds a whole number of periods, and at least one."""
    the_period = f"the period of {format_duration(period)}"
    the_window = f"the window of {format_duration(window)}"
    crash_level = LintLevel.FATAL if is_running else LintLevel.WARNING
    crash = _PANICS if is_running else f"once that reporter is turned on, {_PANICS}"
    if period <= 0:
        remedy = f"try {FLAGS[period_flag].default}"
        yield LintMessage(crash_level, period_flag, f"{the_period} is not positive", crash, remedy)
    elif window < period:
        remedy = "make the window at least as long as the period"
        yield LintMessage(crash_level, window_flag, f"{the_window} is shorter than {the_period}", crash, remedy)
    elif window % period:
        samples = window // period
        yield LintMessage(
            LintLevel.WARNING,
            window_flag,
            f"{the_window} is not a multiple of {the_period}",
            f"it holds {samples} samples, the same as a window of {format_duration(samples * period)}",
            "use a multiple of the period",
        )


def _lint_steps(resource: str, min_step: int, max_step: int) -> Iterator[LintMessage]:
    description = f"the max step for {resource} is {format_quantity(max_step)}"
    if max_step <= 0:
        if max_step == 0:
            consequence = "the report stays at its first value"
        else:
            consequence = "the report moves away from the real headroom"
        remedy = "for no limit, use a step larger than the node"
        yield LintMessage(LintLevel.ERROR, flags.MAX_STEP, description, consequence, remedy)
    elif resource == CPU and max_step < _MIN_LIKELY_MAX_STEP_CPU:
        remedy = "remove the m if you meant cores"
        yield LintMessage(LintLevel.WARNING, flags.MAX_STEP, description, "the report can hardly move", remedy)
    elif min_step > max_step:
        yield LintMessage(
            LintLevel.WARNING,
            flags.MIN_STEP,
            f"{description}, which is below its min step",
            "the report can stop up to a min step away from the real headroom",
            "lower the min step",
        )


def _lint_aggregate(function_flag: str, argument_flag: str, function: str, argument: str) -> Iterator[LintMessage]:
    if function == "percentile":
        yield from _lint_percentile(argument_flag, argument)
    elif function != "average":
        description = f"the function {function!r} is not implemented"
        remedy = _FUNCTION_REMEDIES.get(function, "use average or percentile")
        yield LintMessage(LintLevel.ERROR, function_flag, description, "the agent silently averages instead", remedy)
    elif argument:
        description = f"the function is average, which takes no argument such as {argument!r}"
        remedy = "use percentile, or remove the argument"
        yield LintMessage(LintLevel.WARNING, argument_flag, description, "the agent ignores it", remedy)


def _lint_percentile(flag: str, text: str) -> Iterator[LintMessage]:
    percentile = flag_values.parse_float(text)
    if percentile is None:
        description = f"the percentile {text!r} is not a plain number"
        consequence = "the agent logs an error and averages instead"
        yield LintMessage(LintLevel.ERROR, flag, description, consequence, "write it like 95")
    elif 0 < percentile < 1:
        description = f"the percentile {text} is read as {text}%"
        remedy = f"write {percentile * 100:g}, or 0 for the minimum"
        yield LintMessage(LintLevel.ERROR, flag, description, "in practice that is the minimum", remedy)
    elif not 0 <= percentile <= 100:
        extreme = "maximum" if percentile > 0 and math.isfinite(percentile) else "minimum"
        description = f"the percentile {text} is out of range"
        yield LintMessage(LintLevel.WARNING, flag, description, f"the agent takes the {extreme}", "use 0 to 100")
