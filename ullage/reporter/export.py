"""Changed settings as text to take elsewhere."""

import json
import shlex
from collections.abc import Callable

from ullage.errors import UllageError
from ullage.katalyst import flags, syntax
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.setup import Setup
from ullage.reporter.edits import changed_flags, occurrences, operations, replacements, written
from ullage.reporter.inputs import COLOCATION, COLOCATION_CHART, SUBCHART
from ullage.sources.saving import as_yaml


def as_flags(setup: Setup) -> str:
    return "".join(f"{shlex.quote(f'--{flag}={value}')}\n" for flag, value in _changed(setup).items())


def as_values(setup: Setup) -> str:
    """For the chart that the settings came from. The colocation charts hold the agent's as a subchart."""
    released = setup.daemon_set and COLOCATION in setup.daemon_set.name
    if released or any(layer.origin == COLOCATION_CHART for layer in setup.layers):
        return as_colocation_values(setup)
    return as_yaml([{"customArgs": _changed(setup)}])


def as_colocation_values(setup: Setup) -> str:
    return as_yaml([{SUBCHART: {"customArgs": _changed(setup)}}])


def as_patch(setup: Setup) -> str:
    """For `kubectl patch daemonset --type=json`."""
    agent, values = setup.daemon_set and setup.daemon_set.agent, _changed(setup)
    if not agent or agent.scripted:
        raise UllageError("a patch needs the agent's DaemonSet, with its flags as arguments; export flags or values")
    old = occurrences(agent, values)
    steps = operations(agent, old, replacements(agent, old, written(values)))
    return "[\n  " + ",\n  ".join(map(json.dumps, steps)) + "\n]\n"


def as_qos_patch(setup: Setup) -> str:
    """For `kubectl patch adminqosconfiguration --type=merge`. It has only the keys that were changed."""
    fields: dict[str, object] = {}
    for name in (name for name in _changed(setup) if FLAGS[name].field):
        flag, values = FLAGS[name], [change.value or "" for change in setup.changes if change.flag == name]
        text = values[-1] if flag.read is syntax.truth else ",".join(values)
        fields[flag.field] = syntax.written_resources(text) if flag.read is syntax.resources else flag.read(text)
    if not fields:
        raise UllageError("no dynamic setting is changed")
    if static := [name for name in _changed(setup) if not FLAGS[name].field]:
        raise UllageError(f"--{static[0]} is not a dynamic setting; export it apart")
    eviction = {name: fields.pop(name) for name in [FLAGS[flags.THRESHOLD].field] if name in fields}
    config = {
        "reclaimedResourceConfig": fields,
        "evictionConfig": eviction and {"reclaimedResourcesEvictionConfig": eviction},
    }
    return json.dumps({"spec": {"config": {name: part for name, part in config.items() if part}}}, indent=2) + "\n"


def _changed(setup: Setup) -> dict[str, str]:
    for argument, reason in setup.on(None).unread:
        if argument in setup.changes:
            raise UllageError(f"--{argument.flag}: {reason}")
    if values := changed_flags(setup):
        return values
    raise UllageError("no setting is changed, so there is nothing to export")


EXPORTS: dict[str, tuple[Callable[[Setup], str], str]] = {
    "flags": (as_flags, "for the agent's command line"),
    "values": (as_values, "Helm values"),
    "colocation-values": (as_colocation_values, "Helm values for the colocation charts"),
    "patch": (as_patch, "kubectl patch daemonset --type=json"),
    "qos-patch": (as_qos_patch, "dynamic settings: kubectl patch aqc --type=merge"),
}
