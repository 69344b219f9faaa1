"""Lint for AdminQoSConfigurations, and for the lists of resources that they share with flags."""

from collections.abc import Iterable, Iterator

from ullage.katalyst import flag_values
from ullage.katalyst.flags import FLAGS, format_version
from ullage.katalyst.settings import uses_env_variable
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AgentArgument
from ullage.model.wording import did_you_mean, join_some
from ullage.reporter.lint_message import LintLevel, LintMessage


def lint_resource_list(argument: AgentArgument) -> Iterator[LintMessage]:
    name, flag, text = argument.flag, FLAGS[argument.flag], argument.value or ""
    if not flag.is_keyed or uses_env_variable(argument):
        return
    if text.endswith(","):
        yield LintMessage(
            LintLevel.ERROR, name, f"{text!r} ends in a comma", "what followed a space is lost", "drop the space"
        )
    for item in filter(None, text.split(",")):
        key, sign, _ = item.partition("=")
        if not (sign and key.strip() in flag_values.split_resource_list(flag.default)):
            what = f"{key.strip()!r} is not a resource that it knows" if sign else f"{item!r} has no ="
            yield LintMessage(LintLevel.ERROR, name, what, "it is ignored", f"write it like {flag.default}")


def lint_qos_configs(setup: AgentSetup, nodes: Iterable[str]) -> Iterator[LintMessage]:
    configs, version = setup.configs, setup.version
    for key, reason in configs.inactive_reasons.items():
        yield LintMessage(
            LintLevel.WARNING, "", f"AdminQoSConfiguration {key} applies nowhere", reason, "mend or delete it"
        )
    active = [config for config in configs.all if config.key not in configs.inactive_reasons]
    groups = [configs.best_matches(node) for node in nodes]
    groups += [
        [one for one in active if one.selector and (one.selector, one.priority) == (other.selector, other.priority)]
        for other in active
    ]
    for keys in {tuple(config.key for config in group) for group in groups}:
        if keys[1:]:
            what = f"AdminQoSConfigurations {join_some(keys)} overlap"
            yield LintMessage(
                LintLevel.ERROR, "", what, "that makes them invalid", "give them other selectors or priorities"
            )
    for config in active:
        fields = [flag.qos_field for flag in FLAGS.values() if flag.qos_field]
        for stray in config.strays:
            what, mend = f"{config.key} has the unknown field {stray}", f"mend it{did_you_mean(stray, fields)}"
            yield LintMessage(LintLevel.ERROR, "", what, "it is ignored", mend)
        for argument, reason in setup.settings_under(config).unread:
            if argument in config.overrides:
                yield LintMessage(
                    LintLevel.ERROR, argument.flag, f"in {config.key}, {reason}", "it is left out", "mend it"
                )
        for override in config.overrides:
            name, flag = override.flag, FLAGS[override.flag]
            yield from (one._replace(what=f"in {config.key}, {one.what}") for one in lint_resource_list(override))
            if version and version < flag.min_version:
                what, mend = (
                    f"agent {format_version(version)} lacks {flag.qos_field}",
                    f"upgrade to {format_version(flag.min_version)}",
                )
                yield LintMessage(LintLevel.WARNING, name, what, f"{config.key} sets it to no effect", mend)
            elif any(one.flag == name and _share_a_key(one, override) for one in setup.arguments):
                what = f"AdminQoSConfiguration {config.key} overrides --{name}"
                yield LintMessage(
                    LintLevel.WARNING, name, what, "the flag has no effect on its nodes", f"change its {flag.qos_field}"
                )


def _share_a_key(one: AgentArgument, other: AgentArgument) -> bool:
    keys = (flag_values.split_resource_list(argument.value or "").keys() for argument in (one, other))
    return not FLAGS[one.flag].is_keyed or bool(next(keys) & next(keys))
