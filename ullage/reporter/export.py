"""Changed settings as text to take elsewhere."""

import json
import shlex
from collections.abc import Callable

from ullage.errors import UllageError
from ullage.files.saving import format_yaml
from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.setup import AgentSetup
from ullage.reporter.argument_edits import (
    arguments_for_flags,
    as_arguments,
    changed_flags,
    patch_operations,
    position_arguments,
)
from ullage.reporter.settings_sources import COLOCATION, COLOCATION_CHART, SUBCHART


def as_flags(setup: AgentSetup) -> str:
    return "".join(f"{shlex.quote(f'--{flag}={value}')}\n" for flag, value in _changed(setup).items())


def as_values(setup: AgentSetup) -> str:
    """For the chart that the settings came from. The colocation charts hold the agent's as a subchart."""
    released = setup.daemon_set and COLOCATION in setup.daemon_set.name
    if released or any(layer.origin == COLOCATION_CHART for layer in setup.layers):
        return as_colocation_values(setup)
    return format_yaml([{"customArgs": _changed(setup)}])


def as_colocation_values(setup: AgentSetup) -> str:
    return format_yaml([{SUBCHART: {"customArgs": _changed(setup)}}])


def as_patch(setup: AgentSetup) -> str:
    """For `kubectl patch daemonset --type=json`."""
    agent, values = setup.daemon_set and setup.daemon_set.agent, _changed(setup)
    if not agent or agent.scripted:
        raise UllageError("a patch needs the agent's DaemonSet, with its flags as arguments; export flags or values")
    old = arguments_for_flags(agent, values)
    steps = patch_operations(agent, old, position_arguments(agent, old, as_arguments(values)))
    return "[\n  " + ",\n  ".join(map(json.dumps, steps)) + "\n]\n"


def as_qos_patch(setup: AgentSetup) -> str:
    """For `kubectl patch adminqosconfiguration --type=merge`. It has only the keys that were changed."""
    fields: dict[str, object] = {}
    for name in (name for name in _changed(setup) if FLAGS[name].qos_field):
        flag, values = FLAGS[name], [change.value or "" for change in setup.changes if change.flag == name]
        text = values[-1] if flag.parse is flag_values.parse_bool else ",".join(values)
        fields[flag.qos_field] = (
            flag_values.split_resource_list(text) if flag.parse is flag_values.parse_resource_list else flag.parse(text)
        )
    if not fields:
        raise UllageError("no dynamic setting is changed")
    if static := [name for name in _changed(setup) if not FLAGS[name].qos_field]:
        raise UllageError(f"--{static[0]} is not a dynamic setting; export it apart")
    eviction = {name: fields.pop(name) for name in [FLAGS[flags.THRESHOLD].qos_field] if name in fields}
    config = {
        "reclaimedResourceConfig": fields,
        "evictionConfig": eviction and {"reclaimedResourcesEvictionConfig": eviction},
    }
    return json.dumps({"spec": {"config": {name: part for name, part in config.items() if part}}}, indent=2) + "\n"


def _changed(setup: AgentSetup) -> dict[str, str]:
    for argument, reason in setup.settings_on(None).unread:
        if argument in setup.changes:
            raise UllageError(f"--{argument.flag}: {reason}")
    if values := changed_flags(setup):
        return values
    raise UllageError("no setting is changed, so there is nothing to export")


EXPORTS: dict[str, tuple[Callable[[AgentSetup], str], str]] = {
    "flags": (as_flags, "for the agent's command line"),
    "values": (as_values, "Helm values"),
    "colocation-values": (as_colocation_values, "Helm values for the colocation charts"),
    "patch": (as_patch, "kubectl patch daemonset --type=json"),
    "qos-patch": (as_qos_patch, "dynamic settings: kubectl patch aqc --type=merge"),
}
