"""A scenario from the two CSV files of a trace."""

from functools import cache

import msgspec
from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, PODS
from ullage.simon.rooms import MEBIBYTE
from ullage.simon.scenario import Scenario, Work
from ullage.simon.task import COUNT, MAX_DEVICES, MILLI, MODEL, WHOLE, Task, task_of
from ullage.sources.decode.workloads import template_pod
from ullage.sources.tables import Row, read_table

_NAMESPACE, _POD_SLOTS = "paib-gpu", 1001


def read_trace(nodes: str, pods: str) -> Scenario:
    node_rows = read_table(nodes, ("sn", "cpu_milli", "memory_mib", "gpu", "model"), unique="sn")
    pod_rows = read_table(pods, ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"), ("gpu_spec",), "name")
    return Scenario(list(map(_node, node_rows)), Work(list(map(_task, pod_rows))))


def trace_node(name: str, cpu: int, mebibytes: int, gpus: int, model: str) -> Node:
    labels, size = {HOSTNAME: name}, {CPU: cpu, MEMORY: mebibytes * MEBIBYTE, PODS: _POD_SLOTS * UNIT}
    if gpus:
        labels, size = labels | {MODEL: model}, size | {COUNT: gpus * UNIT, MILLI: gpus * WHOLE * UNIT}
    return Node("", name, labels, None, size, False, (), (), (), {}, False)


def trace_task(name: str, cpu: int, mebibytes: int, gpus: int, milli: int, models: str) -> Task:
    model = _shape(cpu, mebibytes, gpus, min(milli, WHOLE), models)
    return Task(replace(model.pod, name=name), model.ask)


@cache
def _shape(cpu: int, mebibytes: int, gpus: int, milli: int, models: str) -> Task:
    size = {CPU: f"{cpu}m", MEMORY: f"{mebibytes}Mi"}
    notes = {COUNT: str(gpus), MILLI: str(milli), **({MODEL: models} if models else {})} if gpus else {}
    container = {"name": "main", "image": "main", "resources": {"requests": size, "limits": size}}
    metadata = {"name": "shape", "namespace": _NAMESPACE, "annotations": notes}
    return task_of(template_pod(msgspec.json.encode({"metadata": metadata, "spec": {"containers": [container]}})))


def _node(row: Row) -> Node:
    size = row.whole("cpu_milli"), row.whole("memory_mib"), row.whole("gpu", MAX_DEVICES)
    return trace_node(row["sn"], *size, row["model"])


def _task(row: Row) -> Task:
    gpus = row.whole("num_gpu", MAX_DEVICES)
    size = row.whole("cpu_milli"), row.whole("memory_mib"), gpus, row.whole("gpu_milli") if gpus else 0
    return trace_task(row["name"], *size, row["gpu_spec"])
