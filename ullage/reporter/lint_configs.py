"""Lint for AdminQoSConfigurations, and for the lists of resources that they share with flags."""

from collections.abc import Iterable, Iterator

from ullage.katalyst import syntax
from ullage.katalyst.flags import FLAGS, version_name
from ullage.katalyst.settings import is_variable
from ullage.katalyst.setup import Setup
from ullage.model.katalyst import Argument
from ullage.model.wording import few, nearest
from ullage.reporter.problem import Level, Problem


def of_items(argument: Argument) -> Iterator[Problem]:
    name, flag, text = argument.flag, FLAGS[argument.flag], argument.value or ""
    if not flag.is_keyed or is_variable(argument):
        return
    if text.endswith(","):
        yield Problem(Level.ERROR, name, f"{text!r} ends in a comma", "what followed a space is lost", "drop the space")
    for item in filter(None, text.split(",")):
        key, sign, _ = item.partition("=")
        if not (sign and key.strip() in syntax.written_resources(flag.default)):
            what = f"{key.strip()!r} is not a resource that it knows" if sign else f"{item!r} has no ="
            yield Problem(Level.ERROR, name, what, "it is ignored", f"write it like {flag.default}")


def of_configs(setup: Setup, nodes: Iterable[str]) -> Iterator[Problem]:
    configs, version = setup.configs, setup.version
    for key, reason in configs.inert.items():
        yield Problem(Level.WARNING, "", f"AdminQoSConfiguration {key} applies nowhere", reason, "mend or delete it")
    active = [config for config in configs.all if config.key not in configs.inert]
    groups = [configs.contenders(node) for node in nodes]
    groups += [
        [one for one in active if one.selector and (one.selector, one.priority) == (other.selector, other.priority)]
        for other in active
    ]
    for keys in {tuple(config.key for config in group) for group in groups}:
        if keys[1:]:
            what = f"AdminQoSConfigurations {few(keys)} overlap"
            yield Problem(Level.ERROR, "", what, "that makes them invalid", "give them other selectors or priorities")
    for config in active:
        fields = [flag.field for flag in FLAGS.values() if flag.field]
        for stray in config.strays:
            what, mend = f"{config.key} has the unknown field {stray}", f"mend it{nearest(stray, fields)}"
            yield Problem(Level.ERROR, "", what, "it is ignored", mend)
        for argument, reason in setup.under(config).unread:
            if argument in config.overrides:
                yield Problem(Level.ERROR, argument.flag, f"in {config.key}, {reason}", "it is left out", "mend it")
        for override in config.overrides:
            name, flag = override.flag, FLAGS[override.flag]
            yield from (one._replace(what=f"in {config.key}, {one.what}") for one in of_items(override))
            if version and version < flag.since:
                what, mend = (
                    f"agent {version_name(version)} lacks {flag.field}",
                    f"upgrade to {version_name(flag.since)}",
                )
                yield Problem(Level.WARNING, name, what, f"{config.key} sets it to no effect", mend)
            elif any(one.flag == name and _share_a_key(one, override) for one in setup.arguments):
                what = f"AdminQoSConfiguration {config.key} overrides --{name}"
                yield Problem(
                    Level.WARNING, name, what, "the flag has no effect on its nodes", f"change its {flag.field}"
                )


def _share_a_key(one: Argument, other: Argument) -> bool:
    keys = (syntax.written_resources(argument.value or "").keys() for argument in (one, other))
    return not FLAGS[one.flag].is_keyed or bool(next(keys) & next(keys))
