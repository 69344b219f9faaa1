"""Looks for the ConfigMap of kube-throttler's scheduler. Watching every ConfigMap would cost too much."""

from collections.abc import Iterable
from contextlib import suppress

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.throttle import SchedulerConfig
from ullage.sources.kube.client import ApiClient, ApiError
from ullage.sources.kube.listing import list_batches
from ullage.sources.store import Store
from ullage.throttle.kinds import SCHEDULER_CONFIG

USUAL_NAMESPACES = ("kube-throttler", "kube-system")
_MOST_NAMESPACES = 5
_KIND = SCHEDULER_CONFIG


def read_scheduler_configs(api: ApiClient, store: Store) -> bool:
    """False if the server failed. Then what was known stands."""
    snapshot = store.snapshot()
    try:
        found, refusing = find_scheduler_configs(api, _places(snapshot) if any(snapshot.throttles) else ())
    except UllageError as error:
        if not snapshot.index(_KIND.name):
            store.set_sync_status(
                _KIND.name, SyncStatus(SyncState.ABSENT, clock.now(), f"its settings could not be read: {error}")
            )
        return False
    note = "no scheduler configuration with kube-throttler was found"
    note = f"finding kube-throttler's settings needs list on configmaps in {refusing[0]}" if refusing else note
    store.put(_KIND.name, found)
    store.retain(_KIND.name, {record.key for record in found})
    store.set_sync_status(
        _KIND.name,
        SyncStatus(SyncState.CURRENT, clock.now()) if found else SyncStatus(SyncState.ABSENT, clock.now(), note),
    )
    return True


def find_scheduler_configs(api: ApiClient, namespaces: Iterable[str]) -> tuple[list[SchedulerConfig], list[str]]:
    """Also gives the namespaces in which looking is forbidden."""
    found, refusing = [], []
    for namespace in namespaces:
        try:
            for item in (item for batch in list_batches(api, _KIND.path(namespace)) for item in batch.items):
                with suppress(ValueError):
                    if isinstance(record := _KIND.decode(item), SchedulerConfig) and record.profiles:
                        found.append(record)
        except ApiError as error:
            if error.status != 403:
                raise
            refusing.append(namespace)
    return found, refusing


def _places(snapshot: Snapshot) -> list[str]:
    running = (pod.namespace for pod in snapshot.pods if any("throttler" in c.image for c in pod.spec.containers))
    return list(dict.fromkeys([*USUAL_NAMESPACES, *running]))[:_MOST_NAMESPACES]
