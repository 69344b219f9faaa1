"""Objects that are not yet created, as the pods that they would make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from ullage.errors import UllageError
from ullage.model.record import Object
from ullage.model.snapshot import Input
from ullage.model.workload import Proposal
from ullage.sources.decode.wire import Metadata, Wire, decode
from ullage.sources.decode.workloads import template_document, template_pod
from ullage.sources.kinds import KINDS
from ullage.sources.objects import read_objects

MAX_REPLICAS = 150_000
_MAKE_PODS = ("pod", "deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob")


class _Rolling(Wire):
    max_surge: int | str = "25%"


class _Strategy(Wire):
    type: str = "RollingUpdate"
    rolling_update: _Rolling = msgspec.field(default_factory=_Rolling)


class _Spec(Wire):
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    strategy: _Strategy = msgspec.field(default_factory=_Strategy)
    template: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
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
    namespaces: list[Object] = field(default_factory=list)
    documents: dict[str, bytes] = field(default_factory=dict)
    """Each proposal's whole pod, by key."""


def read_manifests(paths: Sequence[str], namespace: str) -> Manifests:
    """`namespace` is for objects that name none."""
    manifests = Manifests()
    for found in read_objects(paths):
        with found.blamed():
            if found.kind.lower() == "namespace":
                manifests.namespaces.append(KINDS[Input.NAMESPACES].decode(found.document))
            elif found.kind.lower() in _MAKE_PODS and found.group in (None, "", "apps", "batch"):
                proposal, document = _proposal(found.kind.lower(), found.document, namespace)
                manifests.proposals.append(proposal)
                manifests.documents[proposal.pod.key] = document
    if not manifests.proposals:
        raise UllageError(f"{', '.join(paths)}: holds nothing that makes pods")
    return manifests


def _proposal(kind: str, document: msgspec.Raw, namespace: str) -> tuple[Proposal, bytes]:
    wire = decode(document, _Object)
    name, spec = wire.metadata, wire.spec.job_template.spec if wire.spec.job_template else wire.spec
    if kind != "pod" and not spec.template:
        raise ValueError("it has no pod template")
    owner = Metadata(name.name or name.generate_name, name.namespace or namespace)
    whole = template_document(owner, document if kind == "pod" else spec.template)
    replicas = spec.replicas
    if kind.endswith("job"):
        replicas = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
    if not 0 <= replicas <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    surge = _surge(spec.strategy, replicas) if kind == "deployment" else 0
    return Proposal(template_pod(whole), None if kind == "daemonset" else replicas, kind != "pod", surge), whole


def _surge(strategy: _Strategy, replicas: int) -> int:
    most = str(strategy.rolling_update.max_surge)
    pods = math.ceil(int(most.removesuffix("%")) * replicas / 100) if most.endswith("%") else int(most)
    return min(pods, replicas) if strategy.type == "RollingUpdate" else 0
