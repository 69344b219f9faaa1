"""Renders the user's changes to the Katalyst agent's settings as flags, Helm values or a patch for kubectl."""

import json
import shlex
from collections.abc import Callable
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.files.saving import format_yaml
from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.setup import AgentSetup
from ullage.model.encoding import Json
from ullage.reporter.argument_edits import (
    arguments_for_flags,
    as_arguments,
    changed_flags,
    patch_operations,
    position_arguments,
)
from ullage.reporter.settings_sources import AGENT_CHART_ORIGIN, AGENT_SUBCHART, COLOCATION_CHART_ORIGIN

_SUBCHART_COMMENT = "# The same, for a chart that includes the agent's. Each chart ignores the other key.\n"


class ExportFormat(NamedTuple):
    """One way to write the changes down."""

    render: Callable[[AgentSetup], str]
    description: str


def as_flags(setup: AgentSetup) -> str:
    """Return one `--flag=value` a line, quoted for a shell."""
    words = (f"--{flag}={value}" for flag, value in _values_to_export(setup).items())
    return "".join(f"{shlex.quote(word)}\n" for word in words)


def as_values(setup: AgentSetup) -> str:
    """Return Helm values for the chart that the settings came from. If that is not known, they suit every chart."""
    origins = {layer.origin for layer in setup.layers}
    if COLOCATION_CHART_ORIGIN in origins:
        return as_colocation_values(setup)
    for_agent_chart = format_yaml([{"customArgs": _values_to_export(setup)}])
    if AGENT_CHART_ORIGIN in origins:
        return for_agent_chart
    # A DaemonSet looks the same whether the agent's chart was installed alone or as a subchart.
    return f"{for_agent_chart}{_SUBCHART_COMMENT}{as_colocation_values(setup)}"


def as_colocation_values(setup: AgentSetup) -> str:
    """Return Helm values for Katalyst's colocation charts, in which the agent is a subchart."""
    return format_yaml([{AGENT_SUBCHART: {"customArgs": _values_to_export(setup)}}])


def as_patch(setup: AgentSetup) -> str:
    """Return a patch for `kubectl patch daemonset --type=json`."""
    values = _values_to_export(setup)
    agent = setup.agent
    if not agent or agent.scripted:
        raise UllageError(
            "a patch needs a DaemonSet that passes the agent's flags as container arguments; "
            "export flags or values instead"
        )
    old = arguments_for_flags(agent, values)
    new = position_arguments(agent, old, as_arguments(values))
    operations = patch_operations(agent, old, new)
    return "[\n  " + ",\n  ".join(map(json.dumps, operations)) + "\n]\n"


def as_qos_patch(setup: AgentSetup) -> str:
    """Return a patch for `kubectl patch adminqosconfiguration --type=merge`, with only the keys that were changed."""
    return json.dumps({"spec": {"config": qos_config(setup)}}, indent=2) + "\n"


def qos_config(setup: AgentSetup) -> Json:
    """Return the user's changes as the `spec.config` of an AdminQoSConfiguration."""
    names = list(_values_to_export(setup))
    static_names = [name for name in names if not FLAGS[name].qos_field]
    if static_names == names:
        raise UllageError("no dynamic setting is changed, so there is no qos-patch; export flags, values or a patch")
    if static_names:
        raise UllageError(f"--{static_names[0]} is not a dynamic setting; export it separately, in another format")
    fields = {FLAGS[name].qos_field: _qos_field_value(setup, name) for name in names if name != flags.THRESHOLD}
    config: dict[str, object] = {}
    if fields:
        config["reclaimedResourceConfig"] = fields
    if flags.THRESHOLD in names:
        eviction_fields = {FLAGS[flags.THRESHOLD].qos_field: _qos_field_value(setup, flags.THRESHOLD)}
        config["evictionConfig"] = {"reclaimedResourcesEvictionConfig": eviction_fields}
    return config


def _qos_field_value(setup: AgentSetup, name: str) -> object:
    """Return the user's changes to one flag, in the form that an AdminQoSConfiguration's field has."""
    parse = FLAGS[name].parse
    texts = [change.value or "" for change in setup.changes if change.flag == name]
    if parse is flag_values.parse_bool:
        return parse(texts[-1])
    if parse is flag_values.parse_resource_list:
        return flag_values.split_resource_list(",".join(texts))  # Quantities stay as the user wrote them.
    return parse(",".join(texts))


def _values_to_export(setup: AgentSetup) -> dict[str, str]:
    """Return the new value of each changed flag. Raise UllageError if a change is invalid, or there is none."""
    for argument, reason in setup.flag_settings().skipped:
        if argument in setup.changes:
            raise UllageError(f"--{argument.flag}: {reason}")
    values = changed_flags(setup)
    if not values:
        raise UllageError("no setting is changed, so there is nothing to export")
    return values


EXPORT_FORMATS = {
    "flags": ExportFormat(as_flags, "for the agent's command line"),
    "values": ExportFormat(as_values, "Helm values"),
    "colocation-values": ExportFormat(as_colocation_values, "Helm values for the colocation charts"),
    "patch": ExportFormat(as_patch, "kubectl patch daemonset --type=json"),
    "qos-patch": ExportFormat(as_qos_patch, "dynamic settings: kubectl patch aqc --type=merge"),
}
