"""Removes from a snapshot what might be a secret, before the snapshot is recorded.

Records have only the fields that Ullage declares. But a few of those fields hold free text, such as annotations and
command-line arguments. Of those, a recording keeps only the parts that Ullage uses.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import structs

from ullage.admission.annotations import ADMISSION_ANNOTATIONS
from ullage.errors import without_quoted_output
from ullage.framework.ownership import OWNER_KINDS
from ullage.katalyst.flags import FLAGS
from ullage.model.admission import Namespace
from ullage.model.katalyst import AgentArgument
from ullage.model.snapshot import Index, Snapshot
from ullage.model.throttle import SchedulerConfig, SchedulerProfile
from ullage.model.workload import Event, Workload
from ullage.sources.kinds import DAEMON_SET, EVENT, NAMESPACE
from ullage.throttle.arguments import ARGUMENT_KEYS
from ullage.throttle.kinds import SCHEDULER_CONFIG

T = TypeVar("T")

_FURTHER_FLAGS = re.compile(r"(?<=\S)\s+-.*", re.DOTALL)


def redact_snapshot(snapshot: Snapshot) -> Snapshot:
    """Return a copy of the snapshot that is safe to record."""
    selected_annotations = {
        key for quota in snapshot.quotas if quota.namespaces for key in quota.namespaces.annotations
    }
    selected_annotations.update(ADMISSION_ANNOTATIONS)
    objects = dict(snapshot.objects)
    objects[NAMESPACE] = _map_index(snapshot.index(NAMESPACE), partial(_redact_namespace, selected_annotations))
    objects[SCHEDULER_CONFIG] = _map_index(snapshot.index(SCHEDULER_CONFIG), _redact_scheduler_config)
    objects[DAEMON_SET] = _map_index(snapshot.index(DAEMON_SET), _redact_daemon_set)
    objects[EVENT] = _events_about_workloads(snapshot)
    statuses = {
        key: structs.replace(status, problem=without_quoted_output(status.problem))
        for key, status in snapshot.sync_statuses.items()
    }
    return replace(snapshot, objects=objects, sync_statuses=statuses)


def _map_index(index: Index[T], redact: Callable[[T], T]) -> Index[T]:
    groups = {}
    for namespace, records in index.groups.items():
        groups[namespace] = {name: redact(record) for name, record in records.items()}
    return Index(groups)


def _events_about_workloads(snapshot: Snapshot) -> Index[Event]:
    """Keep only the events about pods, claims and owners. An operator may write anything about its other objects."""
    kinds = {"", "Pod", "PersistentVolumeClaim", *OWNER_KINDS}
    kinds.update(owner.kind for pod in snapshot.unbound.values() for owner in pod.owners)
    kinds.update(
        workload.owner.kind for kind in OWNER_KINDS.values() for workload in snapshot.index(kind) if workload.owner
    )
    groups = {}
    for namespace, events in snapshot.index(EVENT).groups.items():
        groups[namespace] = {
            name: event
            for name, event in events.items()
            if event.subject_kind in kinds or event.reason == "FailedCreate"
        }
    return Index(groups)


def _redact_namespace(selected_annotations: set[str], namespace: Namespace) -> Namespace:
    """Keep only the annotations by which a cluster-wide quota selects namespaces, and those that admission reads."""
    annotations = {key: value for key, value in namespace.annotations.items() if key in selected_annotations}
    return structs.replace(namespace, annotations=annotations)


def _redact_scheduler_config(config: SchedulerConfig) -> SchedulerConfig:
    """Keep only the plugin arguments that kube-throttler reads."""
    profiles = []
    for profile in config.profiles:
        arguments = {key: value for key, value in profile.arguments.items() if key.lower() in ARGUMENT_KEYS}
        profiles.append(SchedulerProfile(profile.scheduler, arguments))
    return structs.replace(config, profiles=tuple(profiles))


def _redact_daemon_set(daemon_set: Workload) -> Workload:
    agent = daemon_set.agent
    if not agent:
        return daemon_set
    arguments = tuple(_redact_agent_argument(argument) for argument in agent.arguments)
    return structs.replace(daemon_set, agent=structs.replace(agent, arguments=arguments))


def _redact_agent_argument(argument: AgentArgument) -> AgentArgument:
    """Keep the value of an argument of Katalyst's agent only if its flag is one that Ullage knows."""
    if argument.flag.strip() not in FLAGS:
        # It looks like a misspelling of a known flag, but it may be another flag whose value is secret.
        name = argument.flag.split()[0]
        return structs.replace(argument, flag=name, value="", words=(f"--{name}",))
    # Someone may have written several flags in one word by mistake.
    without_further_flags = partial(_FURTHER_FLAGS.sub, " …")
    value = argument.value and without_further_flags(argument.value)
    return structs.replace(argument, value=value, words=tuple(map(without_further_flags, argument.words)))
