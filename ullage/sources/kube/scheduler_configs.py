"""Looks for the ConfigMap of kube-throttler's scheduler. Watching every ConfigMap would cost too much."""

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.model.snapshot import Input, Snapshot
from ullage.model.throttle import SchedulerConfig
from ullage.sources.kinds import KINDS
from ullage.sources.kube.client import ApiClient
from ullage.sources.kube.listing import list_batches
from ullage.sources.store import Store

USUAL_NAMESPACES = ("kube-throttler", "kube-system")
_MOST_NAMESPACES = 5


def read_scheduler_configs(api: ApiClient, store: Store) -> None:
    kind, snapshot, found = KINDS[Input.SCHEDULER_CONFIGS], store.snapshot(), []
    note = "no scheduler configuration with kube-throttler was found"
    for namespace in _places(snapshot) if any(snapshot.throttles) else ():
        try:
            records = (kind.decode(item) for batch in list_batches(api, kind.path(namespace)) for item in batch.items)
            found += [record for record in records if isinstance(record, SchedulerConfig) and record.profiles]
        except (UllageError, ValueError):
            note = f"finding kube-throttler's settings needs list on configmaps in {namespace}"
    store.put(kind.name, found)
    store.retain(kind.name, {record.key for record in found})
    store.set_feed(kind.name, Feed(State.CURRENT, clock.now()) if found else Feed(State.ABSENT, clock.now(), note))


def _places(snapshot: Snapshot) -> list[str]:
    running = (pod.namespace for pod in snapshot.pods if any("throttler" in c.image for c in pod.spec.containers))
    return list(dict.fromkeys([*USUAL_NAMESPACES, *running]))[:_MOST_NAMESPACES]
