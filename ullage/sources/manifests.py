"""Objects that are not yet created: the pods that they would make, and the limits that come with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.admission import Namespace
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.wire import ObjectMeta, WireStruct, decode
from ullage.model.workload import ManifestWorkload
from ullage.quota.kinds import QUOTA_KINDS
from ullage.registry import kinds_by_key
from ullage.sources.decode.workloads import WireWorkloadSpec, decode_pod_document, pod_document_from_template
from ullage.sources.kinds import LIMIT_RANGE, NAMESPACE, PERSISTENT_VOLUME_CLAIM, PRIORITY_CLASS, RUNTIME_CLASS, SERVICE
from ullage.sources.objects import RawObject, read_objects
from ullage.sources.store import Store
from ullage.throttle.kinds import THROTTLE_KINDS

MAX_REPLICAS = 150_000
_MAKE_PODS = ("Pod", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_RULES = (
    NAMESPACE,
    LIMIT_RANGE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    SERVICE,
    PERSISTENT_VOLUME_CLAIM,
)
_SPELLINGS = {kind.lower(): kind for kind in (*_MAKE_PODS, *_RULES, *QUOTA_KINDS, *THROTTLE_KINDS)}


class _Spec(WireWorkloadSpec):
    job_template: "_Object | None" = None


class _Name(WireStruct):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""


class _Object(WireStruct):
    spec: _Spec
    metadata: _Name = msgspec.field(default_factory=_Name)


@dataclass
class Manifests:
    proposals: list[ManifestWorkload] = field(default_factory=list)
    documents: dict[str, bytes] = field(default_factory=dict)
    """Each proposal's whole pod, by key."""
    rules: list[tuple[str, Object]] = field(default_factory=list)
    """Namespaces, quotas, throttles, LimitRanges, classes, Services and claims."""
    unknown: list[str] = field(default_factory=list)
    """Custom objects, any of which may make pods."""

    def apply_rules(self, store: Store) -> None:
        """To our copy of the cluster. A quota or throttle is left without a status."""
        known, claims = store.snapshot().namespaces, store.snapshot().index(PERSISTENT_VOLUME_CLAIM)
        for kind, record in self.rules:
            if kind == PERSISTENT_VOLUME_CLAIM and claims.get(record.namespace, record.name):
                continue  # Applying it again leaves it bound as it is.
            if isinstance(record, Namespace) and (old := known.get(record.name)):
                labels, annotations = {**old.labels, **record.labels}, {**old.annotations, **record.annotations}
                record = replace(record, labels=labels, annotations=annotations)
            store.put(kind, [record])


def read_manifests(paths: Sequence[str], namespace: str) -> Manifests:
    """`namespace` is for objects that name none."""
    manifests = Manifests()
    for found in read_objects(paths):
        kind = _SPELLINGS.get(found.kind.lower())
        with found.error_context():
            if kind in _MAKE_PODS and found.group in (None, "", "apps", "batch"):
                proposal, document = _proposal(kind, found.document, namespace)
                manifests.proposals.append(proposal)
                manifests.documents[proposal.pod.key] = document
            elif isinstance(kind, Kind) and found.group in (None, kinds_by_key()[kind].group):
                manifests.rules.append((kind, _rule(kind, found, namespace)))
            elif found.group and "." in found.group and not found.group.endswith(".k8s.io"):
                manifests.unknown.append(f"{found.kind} {found.name}")
    if not manifests.proposals:
        raise UllageError(f"{', '.join(paths)}: holds nothing that makes pods and that Ullage knows")
    return manifests


def _rule(kind: str, found: RawObject, namespace: str) -> Object:
    document = msgspec.json.decode(found.document)
    document.pop("status", None)
    document["metadata"] = {"namespace": namespace} | (document.get("metadata") or {})
    return kinds_by_key()[kind].decode(msgspec.json.encode(document))


def _proposal(kind: str, document: msgspec.Raw, namespace: str) -> tuple[ManifestWorkload, bytes]:
    wire = decode(document, _Object)
    name, spec = wire.metadata, wire.spec.job_template.spec if wire.spec.job_template else wire.spec
    if kind != "Pod" and not spec.template:
        raise ValueError("it has no pod template")
    owner = ObjectMeta(name.name or name.generate_name, name.namespace or namespace)
    whole = pod_document_from_template(owner, document if kind == "Pod" else spec.template)
    replicas = spec.active_job_pods() if kind.endswith("Job") else spec.replicas
    if not 0 <= (replicas or 0) <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    pod = decode_pod_document(whole)
    claims = (*spec.claim_templates, *pod.spec.ephemeral_volumes)
    return ManifestWorkload(kind, pod, replicas, wire.spec.suspend, spec.rollout_strategy(kind), claims), whole
