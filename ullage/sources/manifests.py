"""Objects that are not yet created: the pods that they would make, and the limits that come with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.admission import Namespace
from ullage.model.record import Object
from ullage.model.snapshot import QUOTA_INPUTS, THROTTLE_INPUTS, Input
from ullage.model.workload import Proposal
from ullage.sources.decode.wire import Metadata, Wire, decode
from ullage.sources.decode.workloads import WorkloadSpec, template_document, template_pod
from ullage.sources.kinds import KINDS
from ullage.sources.objects import Found, read_objects
from ullage.sources.store import Store

MAX_REPLICAS = 150_000
_MAKE_PODS = ("Pod", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_RULES = (
    Input.NAMESPACES,
    Input.LIMIT_RANGES,
    Input.PRIORITY_CLASSES,
    Input.RUNTIME_CLASSES,
    Input.SERVICES,
    Input.CLAIMS,
)
_SPELLINGS = {kind.lower(): kind for kind in (*_MAKE_PODS, *_RULES, *QUOTA_INPUTS, *THROTTLE_INPUTS)}


class _Spec(WorkloadSpec):
    job_template: "_Object | None" = None


class _Name(Wire):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""


class _Object(Wire):
    spec: _Spec
    metadata: _Name = msgspec.field(default_factory=_Name)


@dataclass
class Manifests:
    proposals: list[Proposal] = field(default_factory=list)
    documents: dict[str, bytes] = field(default_factory=dict)
    """Each proposal's whole pod, by key."""
    rules: list[tuple[Input, Object]] = field(default_factory=list)
    """Namespaces, quotas, throttles, LimitRanges, classes, Services and claims."""
    unknown: list[str] = field(default_factory=list)
    """Custom objects, any of which may make pods."""

    def apply_rules(self, store: Store) -> None:
        """To our copy of the cluster. A quota or throttle is left without a status."""
        known, claims = store.snapshot().namespaces, store.snapshot().index(Input.CLAIMS)
        for kind, record in self.rules:
            if kind is Input.CLAIMS and claims.get(record.namespace, record.name):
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
        with found.blamed():
            if kind in _MAKE_PODS and found.group in (None, "", "apps", "batch"):
                proposal, document = _proposal(kind, found.document, namespace)
                manifests.proposals.append(proposal)
                manifests.documents[proposal.pod.key] = document
            elif isinstance(kind, Input) and found.group in (None, KINDS[kind].group):
                manifests.rules.append((kind, _rule(kind, found, namespace)))
            elif found.group and "." in found.group and not found.group.endswith(".k8s.io"):
                manifests.unknown.append(f"{found.kind} {found.name}")
    if not manifests.proposals:
        raise UllageError(f"{', '.join(paths)}: holds nothing that makes pods and that Ullage knows")
    return manifests


def _rule(kind: Input, found: Found, namespace: str) -> Object:
    document = msgspec.json.decode(found.document)
    document.pop("status", None)
    document["metadata"] = {"namespace": namespace} | (document.get("metadata") or {})
    return KINDS[kind].decode(msgspec.json.encode(document))


def _proposal(kind: str, document: msgspec.Raw, namespace: str) -> tuple[Proposal, bytes]:
    wire = decode(document, _Object)
    name, spec = wire.metadata, wire.spec.job_template.spec if wire.spec.job_template else wire.spec
    if kind != "Pod" and not spec.template:
        raise ValueError("it has no pod template")
    owner = Metadata(name.name or name.generate_name, name.namespace or namespace)
    whole = template_document(owner, document if kind == "Pod" else spec.template)
    replicas = spec.pods_at_once() if kind.endswith("Job") else spec.replicas
    if not 0 <= (replicas or 0) <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    pod = template_pod(whole)
    claims = (*spec.claim_templates, *pod.spec.ephemeral_volumes)
    return Proposal(kind, pod, replicas, wire.spec.suspend, spec.strategy_of(kind), claims), whole
