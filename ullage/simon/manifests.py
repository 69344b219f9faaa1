"""Nodes and pods from manifests and Helm charts. Nothing is defaulted: to Simon a limit is not a request."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.kind import Kind
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.record import OwnerReference
from ullage.model.snapshot import Snapshot
from ullage.model.wire import ObjectMeta, WireStruct, decode, parse_amounts
from ullage.model.wording import join_some
from ullage.registry import kinds_by_key
from ullage.simon.node_state import device_count
from ullage.simon.scenario import MAX_PODS, TaskSet, name_suffix
from ullage.simon.task import GPU_KEY_PREFIX, MAX_GPUS_PER_NODE, SimonTask, task_from_pod
from ullage.sources.decode import nodes
from ullage.sources.decode.workloads import decode_pod_document
from ullage.sources.kinds import NAMESPACE, SERVICE
from ullage.sources.manifests import MAX_REPLICAS
from ullage.sources.objects import RawObject, parse_objects, read_objects
from ullage.sources.store import Store

_WORKLOADS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_SURROUNDINGS = (NAMESPACE, SERVICE)
_SPELLINGS = {kind.lower(): kind for kind in ("Pod", "Node", *_WORKLOADS, *_SURROUNDINGS)}
_INERT = re.compile(
    r"Config|Secret|Role|Account|Volume|Class|Policy|Budget|Quota|Limit|Ingress|Autoscaler|Endpoint|Definition"
)
_HELM_SECONDS = 120


class _Marks(WireStruct):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(WireStruct):
    metadata: _Marks = msgspec.field(default_factory=_Marks)
    spec: dict[str, Any] | None = None


class _Spec(WireStruct):
    replicas: int = 1
    completions: int = 1
    template: _Template = msgspec.field(default_factory=_Template)
    job_template: "_Job | None" = None


class _Job(WireStruct):
    spec: _Spec


class _Workload(_Job):
    metadata: ObjectMeta


@dataclass
class ManifestContents:
    nodes: dict[str, Node] = field(default_factory=dict)
    tasks: list[SimonTask] = field(default_factory=list)
    daemons: list[SimonTask] = field(default_factory=list)
    store: Store = field(default_factory=Store)

    @property
    def work(self) -> TaskSet:
        return TaskSet(self.tasks, self.daemons)

    @property
    def other_objects(self) -> Snapshot:
        return self.store.snapshot()


def read_contents(path: str, notes: list[str]) -> ManifestContents:
    return _contents(read_objects([path], suffixes=(".yaml", ".yml")), notes)


def render_chart(release: str, path: str, notes: list[str]) -> ManifestContents:
    words = ["helm", "template", "--namespace=default", "--no-hooks", "--", release, path]
    try:
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL, timeout=_HELM_SECONDS)
    except FileNotFoundError:
        raise UllageError(f"{path}: a chart needs the helm program, which is not on the PATH") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UllageError(f"{path}: helm: {error}") from None
    if done.returncode:
        raise UllageError(f"{path}: helm: {' '.join(done.stderr.decode(errors='replace').split())[:400]}")
    return _contents(parse_objects(f"{path}, as rendered", done.stdout), notes)


def _contents(objects: Iterable[RawObject], notes: list[str]) -> ManifestContents:
    """An object given twice counts once, and the later wins."""
    contents, made, custom = ManifestContents(), dict[tuple[str, str], list[SimonTask]](), []
    pods = 0
    for found in objects:
        kind = _SPELLINGS.get(found.kind.lower()) if found.group in (None, "", "apps", "batch", "extensions") else None
        with found.error_context():
            if kind == "Node":
                node = _node(found)
                contents.nodes[node.name] = node
            elif isinstance(kind, Kind):
                contents.store.put(kind, [kinds_by_key()[kind].decode(found.document)])
            elif kind:
                key, tasks = _pod(bytes(found.document)) if kind == "Pod" else _replicas(kind, found)
                if (kind, key) in made:
                    notes.append(f"{found.location}: {kind} {key} is given again, and counts once")
                made[kind, key] = tasks
                if (pods := pods + len(tasks)) > MAX_PODS:
                    raise ValueError(f"with it there are over {MAX_PODS:,} pods")
            elif found.group and "." in found.group and not found.group.endswith(".k8s.io"):
                custom.append(found.kind)
            elif not _INERT.search(found.kind):
                notes.append(f"{found.location}: skipped, since the kind {found.kind} is not one that makes pods")
    for (kind, _), tasks in made.items():
        (contents.daemons if kind == "DaemonSet" else contents.tasks).extend(tasks)
    if custom:
        notes.append(f"not evaluated: pods that {join_some(custom)} objects may make")
    return contents


def _node(found: RawObject) -> Node:
    """Simon reads its GPU keys from the capacity."""
    wire = decode(found.document, nodes.WireNode)
    node = nodes.decode_node(wire)
    gpus = {
        name: amount for name, amount in parse_amounts(wire.status.capacity).items() if name.startswith(GPU_KEY_PREFIX)
    }
    node = replace(node, allocatable={**node.allocatable, **gpus}, labels={HOSTNAME: node.name, **node.labels})
    if device_count(node) > MAX_GPUS_PER_NODE:
        raise ValueError(f"it has over {MAX_GPUS_PER_NODE:,} GPUs")
    return node


def _pod(document: bytes) -> tuple[str, list[SimonTask]]:
    pod = decode_pod_document(document)
    return pod.key, [] if pod.finished else [task_from_pod(pod.without_claims(), document)]


def _replicas(kind: str, found: RawObject) -> tuple[str, list[SimonTask]]:
    wire = decode(found.document, _Workload)
    owner, spec = wire.metadata, wire.spec.job_template.spec if wire.spec.job_template else wire.spec
    number = 1 if kind == "DaemonSet" else spec.completions if kind.endswith("Job") else spec.replicas
    if spec.template.spec is None:
        raise ValueError("it has no pod template")
    if not 0 <= number <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    annotations = dict(spec.template.metadata.annotations)
    if not any(key.startswith(f"{GPU_KEY_PREFIX}gpu-") for key in annotations):
        annotations |= {key: value for key, value in owner.annotations.items() if key.startswith(GPU_KEY_PREFIX)}
    metadata = {
        "labels": spec.template.metadata.labels,
        "name": owner.name,
        "namespace": owner.namespace,
        "annotations": annotations,
    }
    key, (model,) = _pod(msgspec.json.encode({"metadata": metadata, "spec": spec.template.spec}))
    model = replace(model, pod=replace(model.pod, owners=(OwnerReference(kind, owner.name, controller=True),)))
    return key, [model] if kind == "DaemonSet" else list(map(model.with_name, _names(kind, key, number)))


def _names(kind: str, key: str, number: int) -> Iterator[str]:
    name = key.partition("/")[2] + (f"-{name_suffix(key, 0, 10)}" if kind in ("Deployment", "CronJob") else "")
    return (f"{name}-{at if kind == 'StatefulSet' else name_suffix(key, at)}" for at in range(number))
