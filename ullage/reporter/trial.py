"""Tries new settings on a few nodes first.

Dynamic settings go into a temporary AdminQoSConfiguration that names the nodes. Katalyst prefers it to every other,
and deletes it when its time is up. Other settings are flags of the DaemonSet. They reach only chosen nodes if its
update strategy is OnDelete, and the user then restarts the agents on those nodes.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec

from ullage.errors import UllageError
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION
from ullage.katalyst.setup import AgentSetup, agent_pods_by_node
from ullage.model.duration import SECOND, format_duration
from ullage.model.encoding import Json
from ullage.model.katalyst import AdminQoSConfiguration
from ullage.model.wording import did_you_mean, join_some
from ullage.model.workload import Workload
from ullage.reporter.argument_edits import changed_flags
from ullage.reporter.export import qos_config
from ullage.reporter.lint import lint
from ullage.reporter.lint_configs import describe_override
from ullage.reporter.lint_message import LintLevel
from ullage.reporter.writing import lint_cautions, refusal, reporting_outcome, require_confirmation
from ullage.sources.kube.api_errors import ApiError
from ullage.sources.source import Source

_API_VERSION = "config.katalyst.kubewharf.io/v1alpha1"


@dataclass(frozen=True)
class TrialPlan:
    """A temporary AdminQoSConfiguration that has passed every check, and waits for the user to confirm it."""

    namespace: str
    name: str
    diff: Sequence[str]
    summary: str
    """A sentence that says which nodes change, and for how long."""
    cautions: Sequence[str]
    document: Json = field(repr=False)

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


def plan_trial(source: Source, setup: AgentSetup, nodes: Sequence[str], duration: timedelta) -> TrialPlan:
    """Return a plan that gives these nodes the setup's changes. Raise UllageError if any check refuses it."""
    source.require_writes()
    namespace = _namespace_for_trial(setup)
    current = _shared_config(setup, nodes)
    # No other configuration can override the trial's, so those warnings don't hold.
    overrides = {describe_override(other, change.flag) for other in setup.configs.active for change in setup.changes}
    messages = [message for message in lint(setup, nodes) if message.description not in overrides]
    cautions = lint_cautions(messages, refuse_at=LintLevel.ERROR)
    # Katalyst never merges two configurations, so the new one must repeat the one that it replaces on these nodes.
    config = _merged(_fetch_config(source, current) if current else {}, qos_config(setup))
    name = f"ullage-trial-{source.now():%Y%m%d-%H%M%S}"
    length = format_duration(round(duration.total_seconds()) * SECOND)
    document = {
        "apiVersion": _API_VERSION,
        "kind": "AdminQoSConfiguration",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"ephemeralSelector": {"nodeNames": list(nodes), "lastDuration": length}, "config": config},
    }
    summary = f"Only {join_some(nodes, 8)} will change, for {length}. No agent restarts"
    if current:
        summary += f". The other settings are copied from AdminQoSConfiguration {current.key}"
    diff = [f"+ --{flag}={value}" for flag, value in changed_flags(setup).items()]
    plan = TrialPlan(namespace, name, diff, summary, cautions, document)
    _create(source, plan, dry_run=True)
    return plan


def start_trial(source: Source, plan: TrialPlan, confirmation: str) -> str:
    """Create the configuration, and return a message that says what was done."""
    require_confirmation(source, confirmation)
    delete = shlex.join([*source.kubectl, "-n", plan.namespace, "delete", "adminqosconfiguration", plan.name])
    created = f"Created AdminQoSConfiguration {plan.key}. It ends by itself. To end it sooner, run: {delete}"
    unknown = f"AdminQoSConfiguration {plan.key} may have been created. To be sure that it is gone, run: {delete}"

    def exists() -> bool:
        return bool(source.document(ADMIN_QOS_CONFIGURATION, plan.namespace, plan.name))

    with reporting_outcome(exists, created, unknown):
        _create(source, plan, dry_run=False)
    return created


def _create(source: Source, plan: TrialPlan, *, dry_run: bool) -> None:
    try:
        source.create(ADMIN_QOS_CONFIGURATION, plan.namespace, msgspec.json.encode(plan.document), dry_run=dry_run)
    except ApiError as error:
        raise refusal(error, dry_run=dry_run) from None


def _namespace_for_trial(setup: AgentSetup) -> str:
    """Return the namespace of the KatalystCustomConfig without which Katalyst ignores every configuration."""
    registrations = setup.configs.registrations()
    if registrations is None or not setup.configs.is_complete:
        raise UllageError(
            "a trial on a few nodes needs to list AdminQoSConfigurations and KatalystCustomConfigs in all namespaces; "
            "run `ullage doctor` to see what is missing"
        )
    if len(registrations) != 1:
        raise UllageError(
            "a trial on a few nodes needs exactly one KatalystCustomConfig that targets adminqosconfigurations, "
            f"but the cluster has {len(registrations)}; Katalyst's charts create none, so you must add it yourself"
        )
    return registrations[0].namespace


def _shared_config(setup: AgentSetup, nodes: Sequence[str]) -> AdminQoSConfiguration | None:
    """Return the configuration that now applies to all these nodes. Raise UllageError if they differ in that."""
    for other in setup.configs.active:
        if taken := [node for node in nodes if node in other.node_names]:
            raise UllageError(
                f"AdminQoSConfiguration {other.key} already names {taken[0]}, and Katalyst refuses two that do; "
                "delete it, or choose other nodes"
            )
    first, *others = nodes
    config = setup.configs.config_for_node(first)
    for node in others:
        if setup.configs.config_for_node(node) != config:
            raise UllageError(f"{first} and {node} use different AdminQoSConfigurations; try them one after the other")
    return config


def _fetch_config(source: Source, config: AdminQoSConfiguration) -> Json:
    document = msgspec.json.decode(source.document(ADMIN_QOS_CONFIGURATION, config.namespace, config.name))
    return dict(document["spec"].get("config") or {})


def _merged(old: Json, new: Json) -> Json:
    """Return `old` with the values of `new`, at any depth."""
    merged = dict(old)
    for key, value in new.items():
        both_are_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
        merged[key] = _merged(old[key], value) if both_are_maps else value
    return merged


def require_agents_on(source: Source, daemon_set: Workload, nodes: Sequence[str]) -> list[str]:
    """Return the names of the agent's pods on these nodes. Raise UllageError if a node has none."""
    pods = agent_pods_by_node(daemon_set, source.store.snapshot())
    for node in nodes:
        if node not in pods:
            raise UllageError(f"no Katalyst agent was found on {node}{did_you_mean(node, pods)}")
    return [pods[node] for node in nodes]


def restart_command(source: Source, daemon_set: Workload, nodes: Sequence[str]) -> str:
    """Return the command that gives only these nodes a change to the DaemonSet's flags.

    Raise UllageError if the DaemonSet would roll the change out to every node by itself.
    """
    kubectl = [*source.kubectl, "-n", daemon_set.namespace]
    if daemon_set.strategy.automatic:
        on_delete = '{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}'
        raise UllageError(
            f"these settings are flags of DaemonSet {daemon_set.key}, which rolls every change out to all nodes. "
            "To try them on a few nodes, first set its update strategy to OnDelete: "
            + shlex.join([*kubectl, "patch", "daemonset", daemon_set.name, "--type=merge", "-p", on_delete])
        )
    return shlex.join([*kubectl, "delete", "pod", *require_agents_on(source, daemon_set, nodes)])
