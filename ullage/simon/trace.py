"""A scenario from the two CSV files of a trace."""

from functools import cache

import msgspec
from msgspec.structs import replace

from ullage.files.csv_tables import CsvRow, read_csv
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, PODS
from ullage.simon.node_state import MEBIBYTE
from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.task import (
    GPU_COUNT,
    GPU_MILLI,
    GPU_MODEL,
    MAX_GPUS_PER_NODE,
    MILLI_PER_GPU,
    SimonTask,
    task_from_pod,
)
from ullage.sources.decode.workloads import decode_pod_document

_NAMESPACE, _POD_SLOTS = "paib-gpu", 1001


def read_trace(nodes: str, pods: str) -> SimonScenario:
    node_rows = read_csv(nodes, ("sn", "cpu_milli", "memory_mib", "gpu", "model"), unique="sn")
    pod_rows = read_csv(pods, ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"), ("gpu_spec",), "name")
    return SimonScenario(list(map(_node, node_rows)), TaskSet(list(map(_task, pod_rows))))


def trace_node(name: str, cpu: int, mebibytes: int, gpus: int, model: str) -> Node:
    labels, size = {HOSTNAME: name}, {CPU: cpu, MEMORY: mebibytes * MEBIBYTE, PODS: _POD_SLOTS * UNIT}
    if gpus:
        labels, size = (
            labels | {GPU_MODEL: model},
            size | {GPU_COUNT: gpus * UNIT, GPU_MILLI: gpus * MILLI_PER_GPU * UNIT},
        )
    return Node("", name, labels, None, size, False, (), (), (), {}, False)


def trace_task(name: str, cpu: int, mebibytes: int, gpus: int, milli: int, models: str) -> SimonTask:
    model = _shape(cpu, mebibytes, gpus, min(milli, MILLI_PER_GPU), models)
    return SimonTask(replace(model.pod, name=name), model.request)


@cache
def _shape(cpu: int, mebibytes: int, gpus: int, milli: int, models: str) -> SimonTask:
    size = {CPU: f"{cpu}m", MEMORY: f"{mebibytes}Mi"}
    notes = {GPU_COUNT: str(gpus), GPU_MILLI: str(milli), **({GPU_MODEL: models} if models else {})} if gpus else {}
    container = {"name": "main", "image": "main", "resources": {"requests": size, "limits": size}}
    metadata = {"name": "shape", "namespace": _NAMESPACE, "annotations": notes}
    return task_from_pod(
        decode_pod_document(msgspec.json.encode({"metadata": metadata, "spec": {"containers": [container]}}))
    )


def _node(row: CsvRow) -> Node:
    size = row.whole_number("cpu_milli"), row.whole_number("memory_mib"), row.whole_number("gpu", MAX_GPUS_PER_NODE)
    return trace_node(row["sn"], *size, row["model"])


def _task(row: CsvRow) -> SimonTask:
    gpus = row.whole_number("num_gpu", MAX_GPUS_PER_NODE)
    size = (
        row.whole_number("cpu_milli"),
        row.whole_number("memory_mib"),
        gpus,
        row.whole_number("gpu_milli") if gpus else 0,
    )
    return trace_task(row["name"], *size, row["gpu_spec"])
