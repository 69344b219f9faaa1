"""Works out which of the Katalyst agent's arguments must change, and builds a JSON patch that changes only those."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ullage.katalyst import flag_values
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AgentArgument, KatalystAgent


def changed_flags(setup: AgentSetup) -> dict[str, str]:
    """Return the complete new value of each flag that the user's changes affect.

    A change that only spells the same value differently, such as 120s for 2m, is left out. A change to a dynamic flag
    is always kept, because an AdminQoSConfiguration may give that flag another value.
    """
    before = setup.without_changes().flag_settings()
    after = setup.flag_settings()
    requested = {change.flag for change in setup.changes}
    invalid_before = {skipped.argument.flag for skipped in before.skipped}
    values = {}
    for name, flag in FLAGS.items():
        if name not in requested:
            continue
        if name in invalid_before or flag.qos_field or _parsed_value(before, name) != _parsed_value(after, name):
            values[name] = _text_to_write(after, name)
    return values


def _text_to_write(settings: AgentSettings, name: str) -> str:
    """Return a flag's value as text. In a list of resources, leave out the keys that come from the default."""
    if not FLAGS[name].is_keyed:
        return settings.entries[name, ""].text
    keys = flag_values.split_resource_list(FLAGS[name].default)
    entries = (settings.entries[name, key] for key in keys)
    return ",".join(f"{entry.key}={entry.text}" for entry in entries if entry.origin != DEFAULT_ORIGIN)


def _parsed_value(settings: AgentSettings, name: str) -> object:
    flag = FLAGS[name]
    if not flag.is_keyed:
        return flag.parse(settings.entries[name, ""].text)
    entries = (entry for entry in settings.entries.values() if entry.flag == name)
    return flag.parse(",".join(f"{entry.key}={entry.text}" for entry in entries))


def arguments_for_flags(agent: KatalystAgent, names: Collection[str]) -> list[AgentArgument]:
    """Return the container's arguments that set any of these flags."""
    return [argument for argument in agent.arguments if argument.flag in names]


def as_arguments(values: Mapping[str, str]) -> list[AgentArgument]:
    """Return a `--flag=value` argument for each flag."""
    return [AgentArgument(flag, value, (f"--{flag}={value}",)) for flag, value in values.items()]


def position_arguments(
    agent: KatalystAgent, old: Sequence[AgentArgument], new: Sequence[AgentArgument]
) -> list[AgentArgument]:
    """Return the new arguments, each with the position that it will have once the old ones are removed.

    An argument takes the place of the first old one for its flag, or else goes at the end of `args`. Any other place
    might separate another flag from its value.
    """
    positioned = []
    unplaced_flags = list(dict.fromkeys(argument.flag for argument in new))
    # For `command` and `args`: the number of words added so far, less the number removed.
    shift = dict.fromkeys(agent.lengths, 0)

    def place(flag: str, field: str, old_position: int) -> None:
        unplaced_flags.remove(flag)
        for argument in new:
            if argument.flag == flag:
                positioned.append(replace(argument, field=field, position=old_position + shift[field]))
                shift[field] += len(argument.words)

    for argument in old:
        if argument.flag in unplaced_flags:
            place(argument.flag, argument.field, argument.position)
        shift[argument.field] -= len(argument.words)
    for flag in list(unplaced_flags):
        place(flag, "args", agent.lengths["args"])
    return positioned


def patch_operations(
    agent: KatalystAgent, old: Sequence[AgentArgument], new: Sequence[AgentArgument]
) -> Iterator[dict[str, Any]]:
    """Yield the JSON patch operations that remove the old arguments and add the new ones.

    Each word is tested before it is removed, so the patch fails if the container has changed.
    """
    container = f"/spec/template/spec/containers/{agent.position}"
    lengths = dict(agent.lengths)
    yield {"op": "test", "path": f"{container}/name", "value": agent.container}
    if not lengths["args"]:
        yield {"op": "add", "path": f"{container}/args", "value": []}
    for field, position, word in reversed(_words_in_order(old)):
        yield {"op": "test", "path": f"{container}/{field}/{position}", "value": word}
        yield {"op": "remove", "path": f"{container}/{field}/{position}"}
        lengths[field] -= 1
    for field, position, word in _words_in_order(new):
        index = position if position < lengths[field] else "-"
        yield {"op": "add", "path": f"{container}/{field}/{index}", "value": word}
        lengths[field] += 1


def _words_in_order(arguments: Sequence[AgentArgument]) -> list[tuple[str, int, str]]:
    """Return each word as (`command` or `args`, position, word), sorted."""
    return sorted(
        (argument.field, position, word)
        for argument in arguments
        for position, word in enumerate(argument.words, start=argument.position)
    )
