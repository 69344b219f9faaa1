from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Raw, field, json

from ullage.katalyst.decode import decode_agent
from ullage.model.pod import Pod
from ullage.model.record import Condition
from ullage.model.selector import Selector
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, decode, interned, object_fields
from ullage.model.workload import DEFAULT_STRATEGIES, UpdateStrategy, Workload
from ullage.sources.decode.deployment_tools import ManagedObjectMeta, deployment_tools
from ullage.sources.decode.pods import WirePod, decode_pod

_PodsOrPercent = Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%?$")]


class _Rolling(WireStruct):
    max_surge: _PodsOrPercent | None = None
    max_unavailable: _PodsOrPercent | None = None
    partition: int = 0


class _Strategy(WireStruct):
    type: str | None = None
    rolling_update: _Rolling | None = None


class _ClaimTemplate(WireStruct):
    metadata: NameReference = field(default_factory=NameReference)


class WireWorkloadSpec(WireStruct):
    replicas: int | None = None
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    paused: bool = False
    selector: Selector | None = None
    strategy: _Strategy = field(default_factory=_Strategy)
    update_strategy: _Strategy = field(default_factory=_Strategy)
    template: Raw = field(default_factory=Raw)
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()

    @property
    def claim_templates(self) -> tuple[str, ...]:
        return tuple(template.metadata.name for template in self.volume_claim_templates)

    def active_job_pods(self, succeeded: int = 0) -> int:
        """Of a Job."""
        left = self.parallelism * (not succeeded) if self.completions is None else self.completions - succeeded
        return min(self.parallelism, left)

    def rollout_strategy(self, kind: str) -> UpdateStrategy:
        written = self.strategy if kind == "Deployment" else self.update_strategy
        if kind not in DEFAULT_STRATEGIES or written.type not in (None, "RollingUpdate"):
            return UpdateStrategy(automatic=written.type == "Recreate")
        usual, rolling = DEFAULT_STRATEGIES[kind], written.rolling_update or _Rolling()
        surge = usual.max_surge if rolling.max_surge is None else rolling.max_surge
        unavailable = usual.max_unavailable if rolling.max_unavailable is None else rolling.max_unavailable
        bare = kind == "StatefulSet" and bool(written.type) and not written.rolling_update
        return UpdateStrategy(True, str(surge), str(unavailable), rolling.partition, bare)


class _Template(WireStruct):
    metadata: dict[str, object] = {}
    spec: dict[str, object] = {}


class _Status(WireStruct):
    replicas: int = 0
    ready_replicas: int = 0
    desired_number_scheduled: int = 1
    current_number_scheduled: int = 0
    number_ready: int = 0
    active: int = 0
    ready: int = 0
    succeeded: int = 0
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


class WireWorkload(WireStruct):
    metadata: ManagedObjectMeta
    spec: WireWorkloadSpec = field(default_factory=WireWorkloadSpec)
    status: _Status = field(default_factory=_Status)


def workload_decoder(kind: str) -> Callable[[WireWorkload], Workload]:
    def workload(wire: WireWorkload) -> Workload:
        metadata, spec, (wanted, present, ready) = wire.metadata, wire.spec, _counts(kind, wire)
        true = {condition.type: condition for condition in wire.status.conditions if condition.status == "True"}
        over = true.keys() & {"Complete", "Failed"} or metadata.deletion_timestamp
        # Decoding the template of every healthy workload and old ReplicaSet would cost as much as the pods do.
        scaled_away = not wanted and kind in ("Deployment", "StatefulSet")
        troubled = kind == "DaemonSet" or scaled_away or (not over and ready < max(wanted, present))
        return Workload(
            *object_fields(metadata, namespaced=True),
            kind=str(kind),
            owner=next(iter(sorted(metadata.owner_references, key=lambda owner: not owner.controller)), None),
            selector=spec.selector,
            wanted=wanted,
            missing=0 if over else max(0, wanted - present),
            template=decode_pod_document(pod_document_from_template(metadata, spec.template or Raw(b"{}")))
            if troubled
            else None,
            revision=metadata.annotations.get("deployment.kubernetes.io/revision", wire.status.update_revision),
            strategy=interned(spec.rollout_strategy(kind)),
            paused=spec.paused,
            completions=spec.completions or 0,
            succeeded=wire.status.succeeded,
            failure=true.get("ReplicaFailure"),
            managers=deployment_tools(metadata),
            agent=decode_agent(metadata, spec.template) if kind == "DaemonSet" else None,
            claim_templates=spec.claim_templates,
        )

    return workload


def _counts(kind: str, wire: WireWorkload) -> tuple[int, int, int]:
    """How many pods should exist, how many do, and how many are ready."""
    spec, status = wire.spec, wire.status
    if kind == "DaemonSet":
        return status.desired_number_scheduled, status.current_number_scheduled, status.number_ready
    if kind == "Job":
        return 0 if spec.suspend else spec.active_job_pods(status.succeeded), status.active, status.ready
    return 1 if spec.replicas is None else spec.replicas, status.replicas, status.ready_replicas


def pod_document_from_template(owner: ObjectMeta, template: Raw) -> bytes:
    """The pod that a template describes, under its owner's name."""
    made = decode(template, _Template)
    metadata = made.metadata | {"name": owner.name, "namespace": owner.namespace or "default"}
    return json.encode({"kind": "Pod", "metadata": metadata, "spec": made.spec})


def decode_pod_document(document: bytes) -> Pod:
    return decode_pod(decode(document, WirePod))
