"""Works out what each object of a manifest adds to the usage of quotas, given what the cluster has already."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.model.kind import Kind
from ullage.model.manifest_object import ManifestObject
from ullage.model.record import Object
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.workload import ManifestWorkload, Service
from ullage.quota.object_admission import ObjectCharge
from ullage.quota.objects import added_usage, count_usage, is_new_namespace, object_usage
from ullage.registry import all_kinds
from ullage.triage.apply.volumes import with_default_class
from ullage.triage.owners import pods_of, would_replace

_MADE_FOR_EACH_TEMPLATE = {
    "Deployment": ("apps", "ReplicaSet"),
    "Rollout": ("apps", "ReplicaSet"),
    "StatefulSet": ("apps", "ControllerRevision"),
    "DaemonSet": ("apps", "ControllerRevision"),
    "CronJob": ("batch", "Job"),
}
"""The group and kind of the object that a workload's controller creates on the way to its pods."""


def object_charges(before: Snapshot, after: Snapshot, objects: Sequence[ManifestObject]) -> Iterator[ObjectCharge]:
    """Yield the charge of each object but the pods. The snapshots are without and with the manifest's policies."""
    watched = {(kind.group, kind.name): kind for kind in all_kinds() if not (kind.search or kind.field_selector)}
    distinct = {
        (target.group, target.kind, target.namespace, target.name or position): target
        for position, target in enumerate(objects)
    }
    for target in distinct.values():
        kind = watched.get((target.group, target.kind))
        if target.kind != "Pod" and (kind is None or kind.namespaced):
            yield _charge(before, after, target, kind)


def _charge(before: Snapshot, after: Snapshot, target: ManifestObject, kind: Kind[Object] | None) -> ObjectCharge:
    resource = kind.resource if kind else _resource(target)
    existing = before.index(kind).get(target.namespace, target.name) if kind else None
    record = target.record
    if isinstance(record, PersistentVolumeClaim) and not existing:
        record = with_default_class(after, record)
    elif isinstance(record, PersistentVolumeClaim) and isinstance(existing, PersistentVolumeClaim):
        record = replace(existing, size=record.size)  # Only its size can change.
    usage = added_usage(object_usage(resource, record), object_usage(resource, existing) if existing else {})
    if existing:
        is_certain = not (isinstance(existing, Service) and existing.node_ports is None)
    else:
        is_listed = kind is not None and _is_listed(before, kind, target.namespace)
        is_certain = is_listed or not target.name or is_new_namespace(before, target.namespace)
    return ObjectCharge(target, usage, is_certain)


def _is_listed(snapshot: Snapshot, kind: str, namespace: str) -> bool:
    """Return whether the snapshot has every object of the kind. A kind that a dump lacks may have been left out."""
    status = snapshot.sync_status(kind)
    return status.has_data and status.covers(namespace)


def _resource(target: ManifestObject) -> str:
    return f"{target.plural}.{target.group}" if target.group else target.plural


def controller_charges(snapshot: Snapshot, workloads: Sequence[ManifestWorkload]) -> Iterator[ObjectCharge]:
    """Yield the charges for what controllers create, such as the ReplicaSet for a Deployment's new template."""
    for workload in workloads:
        if workload.kind not in _MADE_FOR_EACH_TEMPLATE:
            continue
        namespace = workload.pod.namespace
        group, kind = _MADE_FOR_EACH_TEMPLATE[workload.kind]
        target = ManifestObject(group, "v1", kind, namespace, name="")
        pods = pods_of(snapshot, namespace, workload.reference)
        may_be_unchanged = any(not would_replace(snapshot, workload.pod, pod) for pod in pods)
        usage = count_usage(_resource(target))
        yield ObjectCharge(target, usage, is_certain=not may_be_unchanged, owner=workload.pod.name)
