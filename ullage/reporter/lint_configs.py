"""Lint checks for AdminQoSConfigurations, the objects that override some of the Katalyst agent's flags on chosen nodes.

The check for a list of resources is here too, because flags and configurations both have such lists.
"""

from collections.abc import Iterable, Iterator

from ullage.katalyst.flag_values import split_resource_list
from ullage.katalyst.flags import FLAGS, format_version
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.settings import uses_env_variable
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AdminQoSConfiguration, AgentArgument
from ullage.model.wording import did_you_mean, join_some
from ullage.reporter.lint_message import LintLevel, LintMessage

_QOS_FIELDS = [flag.qos_field for flag in FLAGS.values() if flag.qos_field]


def lint_resource_list(argument: AgentArgument) -> Iterator[LintMessage]:
    """Check a value such as `cpu=4,memory=5Gi` for items that the agent would silently skip."""
    name = argument.flag
    flag = FLAGS[name]
    if not flag.is_keyed or uses_env_variable(argument):
        return
    text = argument.value or ""
    if text.endswith(","):
        consequence = "if a space followed the comma, the rest of the list is lost"
        yield LintMessage(LintLevel.ERROR, name, f"{text!r} ends in a comma", consequence, "remove the space or comma")
    known_resources = split_resource_list(flag.default)
    remedy = f"write it like {flag.default}"
    for item in filter(None, text.split(",")):
        key, equals, _ = item.partition("=")
        if not equals:
            yield LintMessage(LintLevel.ERROR, name, f"{item!r} has no =", "the agent ignores it", remedy)
        elif key.strip() not in known_resources:
            description = f"{key.strip()!r} is not a resource that this setting takes"
            yield LintMessage(LintLevel.ERROR, name, description, "the agent ignores it", remedy)


def lint_qos_configs(setup: AgentSetup, nodes: Iterable[str]) -> Iterator[LintMessage]:
    """Check every AdminQoSConfiguration. `nodes` are the nodes on which to look for overlaps."""
    for key, reason in setup.configs.inactive_reasons.items():
        description = f"AdminQoSConfiguration {key} applies to no node"
        yield LintMessage(LintLevel.WARNING, "", description, reason, "correct it or delete it")
    for keys in _overlapping_keys(setup.configs, nodes):
        description = f"AdminQoSConfigurations {join_some(keys)} overlap"
        remedy = "give them different selectors or priorities"
        yield LintMessage(LintLevel.ERROR, "", description, "Katalyst treats them as invalid", remedy)
    for config in setup.configs.active:
        yield from _lint_fields(setup, config)
        for override in config.overrides:
            yield from _lint_override(setup, config, override)


def _overlapping_keys(configs: QosConfigResolver, nodes: Iterable[str]) -> list[tuple[str, ...]]:
    """Return each group of configurations that tie on one of the nodes, or that have the same selector and priority."""
    groups = [configs.best_matches(node) for node in nodes]
    for config in configs.active:
        if config.selector:
            same_selector = (other for other in configs.active if other.selector == config.selector)
            groups.append([other for other in same_selector if other.priority == config.priority])
    return sorted({tuple(config.key for config in group) for group in groups if len(group) > 1})


def _lint_fields(setup: AgentSetup, config: AdminQoSConfiguration) -> Iterator[LintMessage]:
    """Check for fields that the agent doesn't know, and for values that can't be parsed."""
    for field in config.strays:
        description = f"AdminQoSConfiguration {config.key} has the unknown field {field}"
        remedy = f"correct the name{did_you_mean(field, _QOS_FIELDS)}"
        yield LintMessage(LintLevel.ERROR, "", description, "the agent ignores it", remedy)
    for argument, reason in setup.settings_under(config).skipped:
        if argument in config.overrides:
            message = LintMessage(LintLevel.ERROR, argument.flag, reason, "the value is not used", "correct it")
            yield message.within(f"in AdminQoSConfiguration {config.key}")


def _lint_override(setup: AgentSetup, config: AdminQoSConfiguration, override: AgentArgument) -> Iterator[LintMessage]:
    """Check one field of a configuration against the agent's version and the agent's own flags."""
    name = override.flag
    flag = FLAGS[name]
    for message in lint_resource_list(override):
        yield message.within(f"in AdminQoSConfiguration {config.key}")
    if setup.version and setup.version < flag.min_version:
        yield LintMessage(
            LintLevel.WARNING,
            name,
            f"agent {format_version(setup.version)} lacks {flag.qos_field}",
            f"the value in AdminQoSConfiguration {config.key} has no effect",
            f"upgrade to {format_version(flag.min_version)}",
        )
    elif any(_overrides(override, argument) for argument in setup.arguments):
        yield LintMessage(
            LintLevel.WARNING,
            name,
            describe_override(config, name),
            "the flag has no effect on the nodes that it selects",
            f"change {flag.qos_field} there instead",
        )


def describe_override(config: AdminQoSConfiguration, flag: str) -> str:
    return f"AdminQoSConfiguration {config.key} overrides --{flag}"


def _overrides(override: AgentArgument, argument: AgentArgument) -> bool:
    """Return whether both set the same flag and, if its value is a list of resources, the same resource."""
    if override.flag != argument.flag:
        return False
    if not FLAGS[override.flag].is_keyed:
        return True
    overridden_resources = split_resource_list(override.value or "")
    return any(resource in overridden_resources for resource in split_resource_list(argument.value or ""))
