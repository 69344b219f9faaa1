"""Nodes and pods from manifests and Helm charts. Nothing is defaulted: to Simon a limit is not a request."""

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
from ullage.model.record import Owner
from ullage.model.snapshot import Input, Snapshot
from ullage.model.wording import few
from ullage.simon.rooms import device_count
from ullage.simon.scenario import MAX_PODS, Work, suffix
from ullage.simon.task import MAX_DEVICES, PREFIX, Task, task_of
from ullage.sources.decode import nodes
from ullage.sources.decode.wire import Metadata, Wire, amounts, decode
from ullage.sources.decode.workloads import template_pod
from ullage.sources.kinds import KINDS
from ullage.sources.manifests import MAX_REPLICAS
from ullage.sources.objects import Found, objects_in, read_objects
from ullage.sources.store import Store

_WORKLOADS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_SURROUNDINGS = (Input.NAMESPACES, Input.SERVICES)
_SPELLINGS = {kind.lower(): kind for kind in ("Pod", "Node", *_WORKLOADS, *_SURROUNDINGS)}
_INERT = re.compile(
    r"Config|Secret|Role|Account|Volume|Class|Policy|Budget|Quota|Limit|Ingress|Autoscaler|Endpoint|Definition"
)
_HELM_SECONDS = 120


class _Marks(Wire):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Wire):
    metadata: _Marks = msgspec.field(default_factory=_Marks)
    spec: dict[str, Any] | None = None


class _Spec(Wire):
    replicas: int = 1
    completions: int = 1
    template: _Template = msgspec.field(default_factory=_Template)
    job_template: "_Job | None" = None


class _Job(Wire):
    spec: _Spec


class _Workload(_Job):
    metadata: Metadata


@dataclass
class Contents:
    nodes: dict[str, Node] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    daemons: list[Task] = field(default_factory=list)
    store: Store = field(default_factory=Store)

    @property
    def work(self) -> Work:
        return Work(self.tasks, self.daemons)

    @property
    def surroundings(self) -> Snapshot:
        return self.store.snapshot()


def read_contents(path: str, notes: list[str]) -> Contents:
    return _contents(read_objects([path], suffixes=(".yaml", ".yml")), notes)


def render_chart(release: str, path: str, notes: list[str]) -> Contents:
    words = ["helm", "template", "--namespace=default", "--no-hooks", "--", release, path]
    try:
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL, timeout=_HELM_SECONDS)
    except FileNotFoundError:
        raise UllageError(f"{path}: a chart needs the helm program, which is not on the PATH") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UllageError(f"{path}: helm: {error}") from None
    if done.returncode:
        raise UllageError(f"{path}: helm: {' '.join(done.stderr.decode(errors='replace').split())[:400]}")
    return _contents(objects_in(f"{path}, as rendered", done.stdout), notes)


def _contents(objects: Iterable[Found], notes: list[str]) -> Contents:
    """An object given twice counts once, and the later wins."""
    contents, made, custom = Contents(), dict[tuple[str, str], list[Task]](), []
    pods = 0
    for found in objects:
        kind = _SPELLINGS.get(found.kind.lower()) if found.group in (None, "", "apps", "batch", "extensions") else None
        with found.blamed():
            if kind == "Node":
                node = _node(found)
                contents.nodes[node.name] = node
            elif isinstance(kind, Input):
                contents.store.put(kind, [KINDS[kind].decode(found.document)])
            elif kind:
                key, tasks = _pod(bytes(found.document)) if kind == "Pod" else _replicas(kind, found)
                if (kind, key) in made:
                    notes.append(f"{found.place}: {kind} {key} is given again, and counts once")
                made[kind, key] = tasks
                if (pods := pods + len(tasks)) > MAX_PODS:
                    raise ValueError(f"with it there are over {MAX_PODS:,} pods")
            elif found.group and "." in found.group and not found.group.endswith(".k8s.io"):
                custom.append(found.kind)
            elif not _INERT.search(found.kind):
                notes.append(f"{found.place}: skipped, since the kind {found.kind} is not one that makes pods")
    for (kind, _), tasks in made.items():
        (contents.daemons if kind == "DaemonSet" else contents.tasks).extend(tasks)
    if custom:
        notes.append(f"not evaluated: pods that {few(custom)} objects may make")
    return contents


def _node(found: Found) -> Node:
    """Simon reads its GPU keys from the capacity."""
    wire = decode(found.document, nodes.WireNode)
    node = nodes.node(wire)
    gpus = {name: amount for name, amount in amounts(wire.status.capacity).items() if name.startswith(PREFIX)}
    node = replace(node, allocatable={**node.allocatable, **gpus}, labels={HOSTNAME: node.name, **node.labels})
    if device_count(node) > MAX_DEVICES:
        raise ValueError(f"it has over {MAX_DEVICES:,} GPUs")
    return node


def _pod(document: bytes) -> tuple[str, list[Task]]:
    pod = template_pod(document)
    return pod.key, [] if pod.finished else [task_of(pod.without_claims(), document)]


def _replicas(kind: str, found: Found) -> tuple[str, list[Task]]:
    wire = decode(found.document, _Workload)
    owner, spec = wire.metadata, wire.spec.job_template.spec if wire.spec.job_template else wire.spec
    number = 1 if kind == "DaemonSet" else spec.completions if kind.endswith("Job") else spec.replicas
    if spec.template.spec is None:
        raise ValueError("it has no pod template")
    if not 0 <= number <= MAX_REPLICAS:
        raise ValueError(f"the number of pods must be from 0 to {MAX_REPLICAS:,}")
    annotations = dict(spec.template.metadata.annotations)
    if not any(key.startswith(f"{PREFIX}gpu-") for key in annotations):
        annotations |= {key: value for key, value in owner.annotations.items() if key.startswith(PREFIX)}
    metadata = {
        "labels": spec.template.metadata.labels,
        "name": owner.name,
        "namespace": owner.namespace,
        "annotations": annotations,
    }
    key, (model,) = _pod(msgspec.json.encode({"metadata": metadata, "spec": spec.template.spec}))
    model = replace(model, pod=replace(model.pod, owners=(Owner(kind, owner.name, controller=True),)))
    return key, [model] if kind == "DaemonSet" else list(map(model.named, _names(kind, key, number)))


def _names(kind: str, key: str, number: int) -> Iterator[str]:
    name = key.partition("/")[2] + (f"-{suffix(key, 0, 10)}" if kind in ("Deployment", "CronJob") else "")
    return (f"{name}-{at if kind == 'StatefulSet' else suffix(key, at)}" for at in range(number))
