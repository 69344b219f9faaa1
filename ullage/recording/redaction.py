"""Records hold listed fields only, but a few of those hold whatever their authors wrote."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from ullage.katalyst.flags import FLAGS
from ullage.model.admission import Namespace
from ullage.model.katalyst import AgentArgument
from ullage.model.snapshot import Index, Snapshot
from ullage.model.throttle import SchedulerConfig, SchedulerProfile
from ullage.model.workload import Workload
from ullage.sources.kinds import DAEMON_SET, NAMESPACE
from ullage.throttle.arguments import ARGUMENT_KEYS
from ullage.throttle.kinds import SCHEDULER_CONFIG

_QUOTATION = re.compile(r"(the login program .*?|answered \d{3}): .*", re.DOTALL)
"""What a login program or a server said may repeat a credential."""
_FURTHER_FLAGS = re.compile(r"(?<=\S)\s+-.*", re.DOTALL)


def redact_snapshot(snapshot: Snapshot) -> Snapshot:
    selecting = {key for quota in snapshot.quotas if quota.namespaces for key in quota.namespaces.annotations}
    cuts: dict[str, Callable[[Any], Any]] = {
        NAMESPACE: partial(_namespace, selecting),
        SCHEDULER_CONFIG: _scheduler_config,
        DAEMON_SET: _daemon_set,
    }
    objects = {
        kind: Index(
            {at: {name: cut(one) for name, one in group.items()} for at, group in snapshot.index(kind).groups.items()}
        )
        for kind, cut in cuts.items()
    }
    feeds = {
        at: structs.replace(one, problem=_QUOTATION.sub(r"\1", one.problem))
        for at, one in snapshot.sync_statuses.items()
    }
    return replace(snapshot, objects={**snapshot.objects, **objects}, sync_statuses=feeds)


def _namespace(kept: set[str], namespace: Namespace) -> Namespace:
    return structs.replace(namespace, annotations={k: v for k, v in namespace.annotations.items() if k in kept})


def _scheduler_config(config: SchedulerConfig) -> SchedulerConfig:
    profiles = (
        SchedulerProfile(
            one.scheduler, {key: value for key, value in one.arguments.items() if key.lower() in ARGUMENT_KEYS}
        )
        for one in config.profiles
    )
    return structs.replace(config, profiles=tuple(profiles))


def _daemon_set(workload: Workload) -> Workload:
    if not (agent := workload.agent):
        return workload
    return structs.replace(workload, agent=structs.replace(agent, arguments=tuple(map(_argument, agent.arguments))))


def _argument(argument: AgentArgument) -> AgentArgument:
    """What looks like a misspelling may be another flag, and one word may hold several flags."""
    if argument.flag.strip() not in FLAGS:
        name = argument.flag.split()[0]
        return structs.replace(argument, flag=name, value="", words=(f"--{name}",))
    alone = partial(_FURTHER_FLAGS.sub, " …")
    return structs.replace(
        argument, value=argument.value and alone(argument.value), words=tuple(map(alone, argument.words))
    )
