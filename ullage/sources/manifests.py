"""Reads manifests that are not yet applied: the pods that they would create, and the policies that come with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from ullage import compat
from ullage.errors import UllageError
from ullage.model.admission import Namespace
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.model.workload import ManifestWorkload
from ullage.registry import all_kinds
from ullage.sources.decode.workloads import WireWorkloadSpec, decode_pod_document, pod_document_from_template
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.sources.objects import KindMatcher, RawObject, read_objects
from ullage.sources.store import Store

MAX_REPLICAS = 150_000
_WORKLOAD_KINDS = {
    name.lower(): name
    for name in (
        "Pod",
        "Deployment",
        "ReplicaSet",
        "ReplicationController",
        "StatefulSet",
        "DaemonSet",
        "Job",
        "CronJob",
    )
}
_WORKLOAD_GROUPS = (None, "", "apps", "batch")


class _Spec(WireWorkloadSpec):
    job_template: "_Manifest | None" = None


class _Metadata(WireStruct):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""


class _Manifest(WireStruct):
    spec: _Spec
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


@dataclass
class Manifests:
    """The contents of some manifest files, sorted by what each object would do if it were applied."""

    workloads: list[ManifestWorkload] = field(default_factory=list)
    documents: dict[str, bytes] = field(default_factory=dict)
    """The complete JSON of each workload's pod, by `namespace/name`."""
    policies: list[tuple[str, Object]] = field(default_factory=list)
    """The objects that affect pods, such as Namespaces, quotas and claims. Each comes with its kind."""
    unknown: list[str] = field(default_factory=list)
    """The custom objects that Ullage does not know. Any of them might create pods."""

    def apply_policies(self, store: Store) -> None:
        """Put the policies into a store, as `kubectl apply` would. A quota or throttle is left without a status."""
        snapshot = store.snapshot()
        claims = snapshot.index(PERSISTENT_VOLUME_CLAIM)
        for kind, record in self.policies:
            if kind == PERSISTENT_VOLUME_CLAIM and claims.get(record.namespace, record.name):
                continue  # Applying a claim again leaves it bound as it is.
            if isinstance(record, Namespace) and record.name in snapshot.namespaces:
                record = _merge_namespaces(snapshot.namespaces[record.name], record)
            store.put(kind, [record])


def read_manifests(paths: Sequence[str], namespace: str) -> Manifests:
    """Read manifests from files, folders or standard input. `namespace` is for the objects that name none."""
    manifests = Manifests()
    policy_kinds = KindMatcher(kind for kind in all_kinds() if kind.applied_with_manifests)
    for raw in read_objects(paths):
        workload_kind = _WORKLOAD_KINDS.get(raw.kind.lower())
        with raw.error_context():
            if workload_kind and raw.group in _WORKLOAD_GROUPS:
                workload, document = _decode_workload(workload_kind, raw.document, namespace)
                manifests.workloads.append(workload)
                manifests.documents[workload.pod.key] = document
            elif kind := policy_kinds.match(raw):
                manifests.policies.append((kind, _decode_policy(kind, raw, namespace)))
            elif _is_custom_resource(raw):
                manifests.unknown.append(f"{raw.kind} {raw.name}")
    if not manifests.workloads:
        raise UllageError(
            f"{', '.join(paths)}: holds nothing that makes pods; give a Pod or a built-in workload such as a Deployment"
        )
    return manifests


def _merge_namespaces(existing: Namespace, applied: Namespace) -> Namespace:
    labels = {**existing.labels, **applied.labels}
    annotations = {**existing.annotations, **applied.annotations}
    return replace(applied, labels=labels, annotations=annotations)


def _is_custom_resource(raw: RawObject) -> bool:
    return raw.group is not None and "." in raw.group and not raw.group.endswith(".k8s.io")


def _decode_policy(kind: Kind[Object], raw: RawObject, namespace: str) -> Object:
    document = msgspec.json.decode(raw.document)
    document.pop("status", None)
    document["metadata"] = {"namespace": namespace} | (document.get("metadata") or {})
    return kind.decode(msgspec.json.encode(document))


def _decode_workload(kind: str, document: msgspec.Raw, namespace: str) -> tuple[ManifestWorkload, bytes]:
    """Return a workload, and the complete JSON of the pod that it would create."""
    manifest = decode(document, _Manifest)
    spec = manifest.spec.job_template.spec if manifest.spec.job_template else manifest.spec
    template = document if kind == "Pod" else spec.template
    if not template:
        raise ValueError("it has no pod template")
    metadata = manifest.metadata
    owner = ObjectMeta(metadata.name or metadata.generate_name, metadata.namespace or namespace)
    pod_document = pod_document_from_template(owner, template)
    replicas = spec.active_job_pods() if kind in ("Job", "CronJob") else spec.replicas
    if replicas is not None and not 0 <= replicas <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    pod = decode_pod_document(pod_document)
    claims = (*spec.claim_templates, *pod.spec.ephemeral_volumes)
    workload = ManifestWorkload(kind, pod, replicas, manifest.spec.suspend, spec.rollout_strategy(kind), claims)
    return workload, pod_document


# Names from the first release.
compat.keep_old_attributes(Manifests, proposals="workloads", rules="policies", apply_rules="apply_policies")
