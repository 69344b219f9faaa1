"""Recognises the DaemonSet of Katalyst's agent, and reads the agent's arguments from its pod template."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Raw, field
from msgspec.structs import replace

from ullage.katalyst.flags import parse_arguments
from ullage.model.katalyst import AgentArgument, KatalystAgent
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.model.workload import Workload

_AGENT = "katalyst-agent"
_AGENT_PROGRAM = re.compile(rf"([\w./]*/)?{_AGENT}")
_SHELL_WITH_OPTION = re.compile(r"(\S*/)?(ba|da|a|z)?sh -\w+")


class _Container(WireStruct):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(WireStruct):
    containers: tuple[_Container, ...] = ()


class _PodTemplate(WireStruct):
    spec: _PodSpec = field(default_factory=_PodSpec)


def with_agent(daemon_set: Workload, metadata: ObjectMeta, template: Raw) -> Workload:
    """Return the DaemonSet's record with its `agent` field set, if it runs Katalyst's agent.

    The DaemonSet's name depends on the Helm release, so it is recognised by its container or by its `app` label.
    """
    has_label = metadata.labels.get("app") == _AGENT
    if not template or not (has_label or _AGENT.encode() in bytes(template)):
        return daemon_set
    containers = decode(template, _PodTemplate).spec.containers
    for position, container in enumerate(containers):
        if _is_agent(container):
            return replace(daemon_set, agent=_decode_agent(container, position))
    if has_label and containers:
        return replace(daemon_set, agent=_decode_agent(containers[0], 0))
    return daemon_set


def _is_agent(container: _Container) -> bool:
    program = container.command[0] if container.command else ""
    return container.name == _AGENT or program.endswith(_AGENT)


def _decode_agent(container: _Container, position: int) -> KatalystAgent:
    words = [*container.command, *container.args]
    # The arguments in a shell script, as in `sh -c "katalyst-agent ..."`, can't be read reliably.
    is_script = any(_SHELL_WITH_OPTION.fullmatch(f"{first} {second}") for first, second in pairwise(words))
    arguments: list[AgentArgument] = []
    if not is_script:
        # The words before the agent's own are blanked, not removed, so that each argument keeps its position.
        start = _first_argument_position(container.command, words)
        words[:start] = [""] * start
        arguments += parse_arguments(words[: len(container.command)], "command")
        arguments += parse_arguments(words[len(container.command) :], "args")
    lengths = {"command": len(container.command), "args": len(container.args)}
    return KatalystAgent(container.name, position, container.image, tuple(arguments), lengths, is_script)


def _first_argument_position(command: Sequence[str], words: Sequence[str]) -> int:
    """Return where the agent's arguments start. The words before its name belong to a wrapper such as tini."""
    for position, word in enumerate(words):
        if _AGENT_PROGRAM.fullmatch(word) and not any(parse_arguments(words[:position])):
            return position + 1
    return len(command) if "--" in command else 0
