"""Finds settings that crash Katalyst's agent, or that do not do what they seem to say.

The agent itself checks only the syntax of its flags. This module runs every check, and holds those about how the
arguments are written. `lint_values` checks what they mean, and `lint_configs` checks AdminQoSConfigurations.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS, AgentVersion, format_version
from ullage.katalyst.settings import AgentSettings, uses_env_variable
from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import parse_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.wording import did_you_mean
from ullage.reporter.lint_configs import lint_qos_configs, lint_resource_list
from ullage.reporter.lint_message import LintLevel, LintMessage
from ullage.reporter.lint_values import lint_headroom_reporter, lint_node_metric_reporter, lint_reclaim, lint_units

_EXITS_AT_START = "the agent exits at start-up, and crash-loops"
_HEADROOM_REPORTER_REQUIRED_SINCE = (0, 5, 16)
_SINGLE_VALUE_PARSERS = (parse_duration, flag_values.parse_bool, str)
_STARTED_BY_SCRIPT = LintMessage(
    LintLevel.NOT_EVALUATED,
    "",
    "a shell script starts the agent",
    "Ullage can't read its flags, and assumes the defaults",
    "pass the flags with --flags",
)


def lint(setup: AgentSetup, nodes: Iterable[str] = ()) -> list[LintMessage]:
    """Return everything that is wrong with the settings, the most serious first.

    `nodes` are the nodes on which to look for AdminQoSConfigurations that overlap.
    """
    if setup.agent and setup.agent.scripted and not setup.without_changes().arguments:
        return [_STARTED_BY_SCRIPT]
    nodes = list(nodes) or [""]
    settings = setup.flag_settings()
    messages = [
        *(_explain_skipped(argument, reason) for argument, reason in settings.skipped),
        *_lint_arguments(setup),
        *_lint_reporter_list(settings, setup.version),
        *lint_headroom_reporter(settings),
        *lint_node_metric_reporter(settings),
    ]
    for node_settings in _distinct_node_settings(setup, nodes):
        messages += lint_units(node_settings)
        messages += lint_reclaim(node_settings)
    messages += lint_qos_configs(setup, nodes)
    return sorted(dict.fromkeys(messages), key=lambda message: message.level)


def _distinct_node_settings(setup: AgentSetup, nodes: Sequence[str]) -> Iterable[AgentSettings]:
    """Return the settings on these nodes, and under every active AdminQoSConfiguration, without repeats."""
    all_settings = [*map(setup.settings_on, nodes), *map(setup.settings_under, setup.configs.active)]
    # The setup caches one object for each configuration, so identity is enough to find repeats.
    return {id(settings): settings for settings in all_settings}.values()


def _explain_skipped(argument: AgentArgument, reason: str) -> LintMessage:
    """Return the message for an argument whose value could not be read."""
    name = argument.flag
    if argument.words and not argument.words[0].lstrip().startswith("-"):
        description = "the flag lacks its two dashes"
        return LintMessage(LintLevel.ERROR, name.strip(), description, "the agent ignores it", f"write --{argument}")
    if name not in FLAGS:
        intended = flags.closest_flag(name)
        remedy = f"write --{intended}=VALUE" if intended else "remove it"
        return LintMessage(LintLevel.FATAL, name, f"there is no flag {name[:100]!r}", _EXITS_AT_START, remedy)
    if uses_env_variable(argument):
        return LintMessage(LintLevel.NOT_EVALUATED, name, reason, "it was not evaluated", "pass the value with --set")
    return LintMessage(LintLevel.FATAL, name, reason, _EXITS_AT_START, f"write it like {FLAGS[name].default or 'a,b'}")


def _lint_arguments(setup: AgentSetup) -> Iterator[LintMessage]:
    """Check the arguments that the agent would have after the user's changes."""
    changed_flags = {change.flag for change in setup.changes}
    unchanged = [argument for argument in setup.without_changes().arguments if argument.flag not in changed_flags]
    for argument in (*unchanged, *setup.changes):
        if argument.flag in FLAGS:
            yield from _lint_argument(argument, setup.version)
    for layer in setup.layers:
        counts = Counter(argument.flag for argument in layer.arguments if argument in unchanged)
        for name, count in counts.items():
            if count > 1 and name in FLAGS and FLAGS[name].parse in _SINGLE_VALUE_PARSERS:
                description = f"--{name} is given {count} times"
                yield LintMessage(LintLevel.WARNING, name, description, "only the last one counts", "remove the others")


def _lint_argument(argument: AgentArgument, version: AgentVersion | None) -> Iterator[LintMessage]:
    name = argument.flag
    min_version = FLAGS[name].min_version
    if version and version < min_version:
        description = f"agent {format_version(version)} lacks --{name}"
        remedy = f"remove the flag, or upgrade to {format_version(min_version)}"
        yield LintMessage(LintLevel.FATAL, name, description, _EXITS_AT_START, remedy)
    if name == flags.ENABLED and len(argument.words) > 1:
        yield LintMessage(LintLevel.ERROR, name, f"{argument} has no =", "it means true", f"write --{name}=false")
    yield from lint_resource_list(argument)


def _lint_reporter_list(settings: AgentSettings, version: AgentVersion | None) -> Iterator[LintMessage]:
    """Check --advisor-reporters."""
    if flags.HEADROOM_REPORTER not in settings.reporters:
        description = f"the list of reporters replaces the default, and lacks {flags.HEADROOM_REPORTER}"
        agent_still_starts = version and version < _HEADROOM_REPORTER_REQUIRED_SINCE
        consequence = "the agent reports no room" if agent_still_starts else _EXITS_AT_START
        yield LintMessage(LintLevel.FATAL, flags.REPORTERS, description, consequence, "add it to the list")
    for name in settings.reporters:
        min_version = flags.KNOWN_REPORTERS.get(name)
        if min_version is None:
            description = f"{name!r} is not a known reporter"
            remedy = f"correct the name{did_you_mean(name, flags.KNOWN_REPORTERS)}"
            yield LintMessage(LintLevel.ERROR, flags.REPORTERS, description, "the agent ignores it", remedy)
        elif version and version < min_version:
            description = f"agent {format_version(version)} lacks {name}"
            remedy = f"upgrade to {format_version(min_version)}"
            yield LintMessage(LintLevel.ERROR, flags.REPORTERS, description, "the agent ignores it", remedy)
