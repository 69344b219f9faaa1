"""Reading a Simon scenario's nodes and pods from manifests and Helm charts.

As in Simon, no admission defaults are applied. A container that has a limit but no request requests nothing.
"""

import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.pod import Pod
from ullage.model.record import OwnerReference
from ullage.model.snapshot import Snapshot
from ullage.model.wire import ObjectMeta, WireStruct, decode, parse_amounts
from ullage.model.wording import join_some
from ullage.simon.node_state import device_count
from ullage.simon.scenario import MAX_PODS, name_suffix
from ullage.simon.task import GPU_KEY_PREFIX, MAX_GPUS_PER_NODE, SimonTask, task_from_pod
from ullage.sources.decode import nodes
from ullage.sources.kinds import NAMESPACE, POD, SERVICE
from ullage.sources.manifests import MAX_REPLICAS
from ullage.sources.objects import RawObject, parse_objects, read_objects
from ullage.sources.store import Store

_WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_KIND_BY_LOWER_CASE = {kind.lower(): kind for kind in ("Pod", "Node", NAMESPACE, SERVICE, *_WORKLOAD_KINDS)}
_KNOWN_GROUPS = (None, "", "apps", "batch", "extensions")
_KINDS_WITHOUT_PODS = re.compile(
    r"Config|Secret|Role|Account|Volume|Class|Policy|Budget|Quota|Limit|Ingress|Autoscaler|Endpoint|Definition"
)
"""Matches the built-in kinds that are usual in an application and make no pods. They are skipped without a note."""
_HELM_TIMEOUT_SECONDS = 120
_MAX_HELM_ERROR_LENGTH = 400
_REPLICASET_HASH_DIGITS = 10


class _TemplateMetadata(WireStruct):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _PodTemplate(WireStruct):
    metadata: _TemplateMetadata = msgspec.field(default_factory=_TemplateMetadata)
    spec: dict[str, Any] | None = None


class _WorkloadSpec(WireStruct):
    replicas: int = 1
    completions: int = 1
    template: _PodTemplate = msgspec.field(default_factory=_PodTemplate)
    job_template: "_JobTemplate | None" = None


class _JobTemplate(WireStruct):
    spec: _WorkloadSpec


class _Workload(WireStruct):
    spec: _WorkloadSpec
    metadata: ObjectMeta


@dataclass
class ManifestContents:
    """The nodes, pods and other objects that a set of manifests describes."""

    nodes: dict[str, Node] = field(default_factory=dict)
    tasks: list[SimonTask] = field(default_factory=list)
    """The plain pods, and the replicas of every workload but DaemonSets."""
    daemons: list[SimonTask] = field(default_factory=list)
    """A template for each DaemonSet."""
    store: Store = field(default_factory=Store)
    """The Namespaces and Services."""

    @property
    def other_objects(self) -> Snapshot:
        return self.store.snapshot()


def read_contents(path: str, notes: list[str]) -> ManifestContents:
    """Read a YAML file or a folder of them, and append to `notes` whatever was skipped."""
    return _collect(read_objects([path], suffixes=(".yaml", ".yml")), notes)


def render_chart(release: str, path: str, notes: list[str]) -> ManifestContents:
    """Render a Helm chart with `helm template`, and read the result as `read_contents` would."""
    command = ["helm", "template", "--namespace=default", "--no-hooks", "--", release, path]
    try:
        helm = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_HELM_TIMEOUT_SECONDS)
    except FileNotFoundError:
        raise UllageError(f"{path}: a chart needs the helm program, which is not on the PATH; install helm") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UllageError(f"{path}: helm: {error}") from None
    if helm.returncode:
        error_on_one_line = " ".join(helm.stderr.decode(errors="replace").split())
        raise UllageError(f"{path}: helm: {error_on_one_line[:_MAX_HELM_ERROR_LENGTH]}")
    return _collect(parse_objects(f"{path}, as rendered", helm.stdout), notes)


def _collect(objects: Iterable[RawObject], notes: list[str]) -> ManifestContents:
    """Sort the objects into nodes, pods and the rest. If an object is given twice, the later one is used."""
    contents = ManifestContents()
    tasks_by_object: dict[tuple[str, str], list[SimonTask]] = {}
    custom_kinds = []
    pod_count = 0
    for raw in objects:
        kind = _KIND_BY_LOWER_CASE.get(raw.kind.lower()) if raw.group in _KNOWN_GROUPS else None
        with raw.error_context():
            if kind == "Node":
                node = _decode_node(raw)
                contents.nodes[node.name] = node
            elif kind == NAMESPACE:
                contents.store.put(NAMESPACE, [NAMESPACE.decode(raw.document)])
            elif kind == SERVICE:
                contents.store.put(SERVICE, [SERVICE.decode(raw.document)])
            elif kind:
                key, tasks = _pod_tasks(raw) if kind == "Pod" else _workload_tasks(kind, raw)
                if (kind, key) in tasks_by_object:
                    notes.append(f"{raw.location}: {kind} {key} is given again, and counts once")
                tasks_by_object[kind, key] = tasks
                pod_count += len(tasks)
                if pod_count > MAX_PODS:
                    raise ValueError(f"with this object the manifests make more than {MAX_PODS:,} pods, the limit")
            elif _is_custom_resource(raw):
                custom_kinds.append(raw.kind)
            elif not _KINDS_WITHOUT_PODS.search(raw.kind):
                notes.append(f"{raw.location}: skipped, because Ullage makes no pods from the kind {raw.kind}")

    for (kind, _), tasks in tasks_by_object.items():
        if kind == "DaemonSet":
            contents.daemons += tasks
        else:
            contents.tasks += tasks
    if custom_kinds:
        notes.append(f"not evaluated: pods that {join_some(custom_kinds)} objects may make")
    return contents


def _is_custom_resource(raw: RawObject) -> bool:
    group = raw.group or ""
    return "." in group and not group.endswith(".k8s.io")


def _decode_node(raw: RawObject) -> Node:
    """Return the node, with its GPU resources taken from `status.capacity`, where Simon reads them."""
    wire = decode(raw.document, nodes.WireNode)
    node = nodes.decode_node(wire)
    capacity = parse_amounts(wire.status.capacity)
    gpus = {name: amount for name, amount in capacity.items() if name.startswith(GPU_KEY_PREFIX)}
    node = replace(node, allocatable={**node.allocatable, **gpus}, labels={HOSTNAME: node.name, **node.labels})
    if device_count(node) > MAX_GPUS_PER_NODE:
        raise ValueError(f"the node has more than {MAX_GPUS_PER_NODE:,} GPUs, which is the limit")
    return node


def _pod_tasks(raw: RawObject) -> tuple[str, list[SimonTask]]:
    """Return a Pod manifest's key and its task. A pod that has finished has no task."""
    document = bytes(raw.document)
    pod = POD.decode(document)
    return pod.key, [] if pod.finished else [_task(pod, document)]


def _workload_tasks(kind: str, raw: RawObject) -> tuple[str, list[SimonTask]]:
    """Return a workload's key, and a task for each of its replicas. For a DaemonSet, return just its template."""
    workload = decode(raw.document, _Workload)
    spec = workload.spec.job_template.spec if workload.spec.job_template else workload.spec
    if spec.template.spec is None:
        raise ValueError("the workload has no pod template")
    replicas = spec.completions if kind in ("Job", "CronJob") else spec.replicas
    if kind != "DaemonSet" and not 0 <= replicas <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")

    document = _template_document(workload.metadata, spec.template)
    owner = OwnerReference(kind, workload.metadata.name, controller=True)
    template = _task(replace(POD.decode(document), owners=(owner,)), document)
    if kind == "DaemonSet":
        return template.pod.key, [template]
    return template.pod.key, [template.with_name(name) for name in _replica_names(kind, template.pod, replicas)]


def _task(pod: Pod, document: bytes) -> SimonTask:
    """Return the pod's task, without its volume claims: no storage objects are read from these manifests."""
    return task_from_pod(pod.without_claims(), document)


def _template_document(workload: ObjectMeta, template: _PodTemplate) -> bytes:
    """Return a Pod manifest from the template. If that has no GPU annotations, it gets those of the workload."""
    annotations = dict(template.metadata.annotations)
    if not any(key.startswith(f"{GPU_KEY_PREFIX}gpu-") for key in annotations):
        annotations |= {key: value for key, value in workload.annotations.items() if key.startswith(GPU_KEY_PREFIX)}
    metadata = {
        "labels": template.metadata.labels,
        "name": workload.name,
        "namespace": workload.namespace,
        "annotations": annotations,
    }
    return msgspec.json.encode({"metadata": metadata, "spec": template.spec})


def _replica_names(kind: str, template: Pod, replicas: int) -> Iterator[str]:
    """Yield pod names of the form that the workload's controller would give."""
    prefix = template.name
    if kind in ("Deployment", "CronJob"):  # Their pods are named after a ReplicaSet or Job in between.
        prefix += f"-{name_suffix(template.key, 0, _REPLICASET_HASH_DIGITS)}"
    for replica in range(replicas):
        suffix = replica if kind == "StatefulSet" else name_suffix(template.key, replica)
        yield f"{prefix}-{suffix}"
