"""Records hold listed fields only, but two of those fields hold whatever their authors wrote."""

from dataclasses import replace
from typing import Any

from msgspec import structs

from ullage.model.snapshot import Index, Input, Snapshot
from ullage.model.throttle import SchedulerConfig, SchedulerProfile
from ullage.throttle.arguments import KEYS


def disclosed(snapshot: Snapshot) -> Snapshot:
    """With only the annotations that a quota selects namespaces by, and the arguments that the throttler reads."""
    selecting = {key for quota in snapshot.quotas if quota.namespaces for key in quota.namespaces.annotations}
    namespaces = {
        name: structs.replace(one, annotations={k: v for k, v in one.annotations.items() if k in selecting})
        for name, one in snapshot.namespaces.items()
    }
    configs = {
        namespace: {name: _parsed(config) for name, config in group.items()}
        for namespace, group in snapshot.index(Input.SCHEDULER_CONFIGS).groups.items()
    }
    cut: dict[Input, Index[Any]] = {Input.NAMESPACES: Index({"": namespaces}), Input.SCHEDULER_CONFIGS: Index(configs)}
    return replace(snapshot, objects={**snapshot.objects, **cut})


def _parsed(config: SchedulerConfig) -> SchedulerConfig:
    profiles = (
        SchedulerProfile(one.scheduler, {key: value for key, value in one.arguments.items() if key.lower() in KEYS})
        for one in config.profiles
    )
    return structs.replace(config, profiles=tuple(profiles))
