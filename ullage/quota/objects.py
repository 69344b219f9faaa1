"""What a ResourceQuota charges for objects other than pods, such as claims, Services and Secrets."""

from msgspec.structs import replace

from ullage.model.quantity import UNIT
from ullage.model.quota import Quota
from ullage.model.record import Object
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.storage import STORAGE_CLASS_INFIX, PersistentVolumeClaim, PlannedClaim
from ullage.model.sync_status import SyncState
from ullage.model.workload import Service
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.usage import pod_keys
from ullage.registry import all_kinds
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM, SERVICE
from ullage.sources.store import Store

_COUNTED_BY_PLAIN_NAME = {
    *("configmaps", "persistentvolumeclaims", "replicationcontrollers"),
    *("resourcequotas", "secrets", "services"),
}
_OBJECTS_OF_NEW_NAMESPACE = {"configmaps": UNIT, "count/configmaps": UNIT, "count/serviceaccounts": UNIT}
"""Kubernetes gives each namespace the ConfigMap `kube-root-ca.crt` and the ServiceAccount `default`."""


def count_usage(resource: str) -> dict[str, int]:
    """Return the charge for one object of an API resource, such as `secrets` or `deployments.apps`."""
    usage = {f"count/{resource}": UNIT}
    if resource in _COUNTED_BY_PLAIN_NAME:
        usage[resource] = UNIT
    return usage


def claim_usage(claim: PersistentVolumeClaim) -> Amounts:
    """Return the charge for a claim, in total and for its class."""
    usage = count_usage(PERSISTENT_VOLUME_CLAIM.resource)
    usage["requests.storage"] = claim.size
    if claim.storage_class:
        prefix = claim.storage_class + STORAGE_CLASS_INFIX
        usage[f"{prefix}persistentvolumeclaims"] = UNIT
        usage[f"{prefix}requests.storage"] = claim.size
    return usage


def object_usage(resource: str, record: Object | None) -> Amounts:
    """Return the charge for an object of an API resource. Only for claims and Services does the record matter."""
    if isinstance(record, PersistentVolumeClaim):
        return claim_usage(record)
    usage = count_usage(resource)
    if isinstance(record, Service):
        usage["services.nodeports"] = (record.node_ports or 0) * UNIT
        usage["services.loadbalancers"] = UNIT if record.is_load_balancer else 0
    return usage


def added_usage(new: Amounts, old: Amounts) -> Amounts:
    """Return what replacing one charge with another adds. The API server checks only the keys that grow."""
    # Adding the negative keeps the notation of the new amount, such as Gi, for messages.
    return {key: amount + -old.get(key, 0) for key, amount in new.items() if amount > old.get(key, 0)}


def is_claim_key(key: str) -> bool:
    return key.endswith(("requests.storage", "persistentvolumeclaims"))


def recount_objects(snapshot: Snapshot, namespace: str, key: str) -> int | None:
    """Return a namespace's usage of a quota key, counted from its objects. None if they are not all known."""
    resource = key.removeprefix("count/")
    if is_claim_key(key):
        resource = PERSISTENT_VOLUME_CLAIM.resource
    elif key.startswith("services."):
        resource = SERVICE.resource
    kinds = (kind for kind in all_kinds() if not (kind.search or kind.field_selector))
    kind = next((kind for kind in kinds if kind.resource == resource), None)
    if kind is None or not snapshot.sync_status(kind).covers(namespace):
        return None
    records = [record for record in snapshot.index(kind).group(namespace).values() if _is_stored(record)]
    if any(isinstance(record, Service) and record.node_ports is None for record in records):
        return None
    return total([object_usage(resource, record) for record in records]).get(key, 0)


def _is_stored(record: Object) -> bool:
    return not isinstance(record, PlannedClaim)


def fill_in_object_usage(store: Store, before: Snapshot, namespace: str) -> None:
    """Complete the statuses of a namespace's quotas, which lack these keys if they come from a file.

    `before` is the cluster without the objects of the manifest.
    """
    for quota in store.snapshot().index(RESOURCE_QUOTA).by_name(namespace):
        missing = quota.enforced.keys() - quota.used.keys() - set(pod_keys(quota.enforced))
        amounts = {key: _usage_before(before, quota, key) for key in missing}
        if known := {key: amount for key, amount in amounts.items() if amount is not None}:
            store.put(RESOURCE_QUOTA, [replace(quota, used={**quota.used, **known})])


def _usage_before(before: Snapshot, quota: Quota, key: str) -> int | None:
    for other in before.index(RESOURCE_QUOTA).by_name(quota.namespace):
        if key in other.used and other.scopes == quota.scopes:
            return other.used[key]
    if is_new_namespace(before, quota.namespace):
        return _OBJECTS_OF_NEW_NAMESPACE.get(key, 0)
    return recount_objects(before, quota.namespace, key)


def is_new_namespace(snapshot: Snapshot, namespace: str) -> bool:
    """Return whether the cluster is known not to have the namespace."""
    status = snapshot.sync_status("Namespace")
    is_listed = status.state is SyncState.CURRENT and bool(snapshot.namespaces)
    return is_listed and namespace != "default" and namespace not in snapshot.namespaces
