"""Changes to the agent's arguments, and the JSON patch that makes those and no others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ullage.katalyst import flag_values
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import DEFAULT_ORIGIN, AgentSettings
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AgentArgument, KatalystAgent


def changed_flags(setup: AgentSetup) -> dict[str, str]:
    """Each flag that would mean something else, with the whole value to write."""
    before, after = setup.with_changes(()), setup.settings_on(None)
    broken = {argument.flag for argument, _ in before.settings_on(None).unread}
    names = [name for name in FLAGS if any(change.flag == name for change in setup.changes)]
    return {
        name: _text(after, name)
        for name in names
        if name in broken or FLAGS[name].qos_field or _meaning(before.settings_on(None), name) != _meaning(after, name)
    }


def _text(settings: AgentSettings, name: str) -> str:
    if not FLAGS[name].is_keyed:
        return settings.entries[name, ""].text
    known = flag_values.split_resource_list(FLAGS[name].default)
    entries = (settings.entries[name, key] for key in known)
    return ",".join(f"{entry.key}={entry.text}" for entry in entries if entry.origin != DEFAULT_ORIGIN)


def _meaning(settings: AgentSettings, name: str) -> object:
    flag, entries = FLAGS[name], [entry for entry in settings.entries.values() if entry.flag == name]
    return flag.parse(",".join(f"{one.key}={one.text}" for one in entries) if flag.is_keyed else entries[0].text)


def arguments_for_flags(agent: KatalystAgent, names: Collection[str]) -> list[AgentArgument]:
    return [argument for argument in agent.arguments if argument.flag in names]


def as_arguments(values: Mapping[str, str]) -> list[AgentArgument]:
    return [AgentArgument(flag, value, (f"--{flag}={value}",)) for flag, value in values.items()]


def position_arguments(
    agent: KatalystAgent, old: Sequence[AgentArgument], wanted: Sequence[AgentArgument]
) -> list[AgentArgument]:
    """Each where its flag now first stands, or else at the end, so that it never parts another from its value."""
    new, left, shift = [], list(dict.fromkeys(one.flag for one in wanted)), dict.fromkeys(agent.lengths, 0)

    def place(flag: str, field: str, at: int) -> None:
        left.remove(flag)
        for argument in (one for one in wanted if one.flag == flag):
            new.append(replace(argument, field=field, position=at + shift[field]))
            shift[field] += len(argument.words)

    for argument in old:
        if argument.flag in left:
            place(argument.flag, argument.field, argument.position)
        shift[argument.field] -= len(argument.words)
    for flag in list(left):
        place(flag, "args", agent.lengths["args"])
    return new


def patch_operations(
    agent: KatalystAgent, old: Sequence[AgentArgument], new: Sequence[AgentArgument]
) -> Iterator[dict[str, Any]]:
    """It tests each word that it removes, so it fails on an object that has moved on."""
    root, lengths = f"/spec/template/spec/containers/{agent.position}", dict(agent.lengths)
    yield {"op": "test", "path": f"{root}/name", "value": agent.container}
    if not lengths["args"]:
        yield {"op": "add", "path": f"{root}/args", "value": []}
    for field, at, word in reversed(_words(old)):
        yield {"op": "test", "path": f"{root}/{field}/{at}", "value": word}
        yield {"op": "remove", "path": f"{root}/{field}/{at}"}
        lengths[field] -= 1
    for field, at, word in _words(new):
        yield {"op": "add", "path": f"{root}/{field}/{at if at < lengths[field] else '-'}", "value": word}
        lengths[field] += 1


def _words(arguments: Sequence[AgentArgument]) -> list[tuple[str, int, str]]:
    return sorted((one.field, at, word) for one in arguments for at, word in enumerate(one.words, start=one.position))
