"""Writing the snapshots that a Simon config asks for, with Simon's file names and columns."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ullage.files.documents import expand_home
from ullage.files.saving import format_csv, format_yaml, save_atomically
from ullage.model.encoding import Json
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.quantity import UNIT
from ullage.model.resources import MEMORY
from ullage.simon.config import ExportConfig
from ullage.simon.encoding import pod_document
from ullage.simon.node_state import MEBIBYTE, device_memory
from ullage.simon.result import ExperimentResult, PhaseSnapshot
from ullage.simon.task import CREATION_TIME, GPU_INDEX, GPU_MODEL, MILLI_PER_GPU, NODE_IP_LABEL, UNSCHEDULED_ANNOTATION

_GPUS_WITH_COLUMNS = 8
"""The node snapshot has columns for this many GPUs, however many a node has."""
_NODE_COLUMNS = (
    "name",
    "ip",
    "model",
    "cpu",
    "gpu",
    "memory_mib",
    "gpu_mem_mib_each",
    "num_pod",
    "cpu_milli_left",
    "memory_mib_left",
    *(f"{column}_{index}" for index in range(_GPUS_WITH_COLUMNS) for column in ("gpu_milli_left", "gpu_mem_mib_left")),
    "gpu_milli_left",
    "gpu_mem_mib_left",
)
_POD_COLUMNS = (
    "pod",
    "namespace",
    "ip",
    "cpu_milli",
    "memory_mib",
    "num_gpu",
    "gpu_index",
    "gpu_mem_ratio",
    "gpu_milli",
    "model",
    "gpu_mem_mib_each",
    "gpu_mem_mib",
    "gpu_type_req",
    "creation_time",
)


def export_snapshots(result: ExperimentResult, config: ExportConfig) -> Iterator[Path]:
    """Write each phase's snapshot files into a subfolder named after the phase, and yield each path once written."""
    nodes = result.simulation.nodes
    for snapshot in result.layouts:
        if config.pod_snapshot_yaml_file_prefix:
            folder = Path(expand_home(config.pod_snapshot_yaml_file_prefix), snapshot.tag)
            yield save_atomically(folder / "pod-snapshot.yaml", format_yaml(_pod_documents(snapshot, nodes)))
        if config.node_snapshot_csv_file_prefix:
            folder = Path(expand_home(config.node_snapshot_csv_file_prefix), snapshot.tag)
            yield save_atomically(folder / "node-snapshot.csv", format_csv(_node_rows(snapshot, nodes)))
            yield save_atomically(folder / "pod-snapshot.csv", format_csv(_pod_rows(snapshot, nodes)))


def simon_node_name(nodes: Sequence[Node], position: int) -> str:
    """Return the name that Simon gives a node: its own name, prefixed by its position in the tie-breaking order."""
    return f"{position:04}-{nodes[position].name}"


def _pod_documents(snapshot: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[Json]:
    """Yield each placed pod, pinned to its node by a selector, and then each failed pod, marked as unscheduled."""
    for placed in snapshot.placed:
        node = nodes[placed.node]
        document = pod_document(placed.task)
        document["spec"].pop("nodeName", None)
        document["spec"].setdefault("nodeSelector", {})[HOSTNAME] = node.labels.get(HOSTNAME, node.name)
        if placed.devices:
            document["metadata"]["annotations"][GPU_INDEX] = _format_indexes(placed.devices)
        yield document
    for event in snapshot.failures:
        document = pod_document(event.task)
        document["metadata"].setdefault("annotations", {})[UNSCHEDULED_ANNOTATION] = "true"
        yield document


def _node_rows(snapshot: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[list[object]]:
    yield list(_NODE_COLUMNS)
    pod_counts: Counter[int] = Counter()
    requested_memory: Counter[int] = Counter()
    for placed in snapshot.placed:
        pod_counts[placed.node] += 1
        requested_memory[placed.node] += placed.pod.requests.get(MEMORY, 0)
    for position, (node, state) in enumerate(zip(nodes, snapshot.node_states, strict=True)):
        memory = node.allocatable.get(MEMORY, 0)
        yield [
            simon_node_name(nodes, position),
            node.labels.get(NODE_IP_LABEL, ""),
            _model(node),
            math.ceil(state.cpu_capacity / UNIT),
            len(state.free),
            memory // MEBIBYTE,
            _gpu_mebibytes(node),
            pod_counts[position],
            state.cpu,
            (memory - requested_memory[position]) // MEBIBYTE,
            *_free_gpu_cells(state.free, _gpu_mebibytes(node)),
        ]


def _free_gpu_cells(free_milli: Sequence[int], gpu_mebibytes: int) -> list[int]:
    """Return the free thousandths and free mebibytes of each GPU that has columns, and then of all GPUs together."""
    free_mebibytes = [milli * gpu_mebibytes // MILLI_PER_GPU for milli in free_milli]
    cells = []
    for index in range(_GPUS_WITH_COLUMNS):
        cells += [free_milli[index], free_mebibytes[index]] if index < len(free_milli) else [0, 0]
    return [*cells, sum(free_milli), sum(free_mebibytes)]


def _pod_rows(snapshot: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[list[object]]:
    yield list(_POD_COLUMNS)
    for task, pod, position, devices in snapshot.placed:
        node = nodes[position]
        request = task.request
        milli = snapshot.node_states[position].share(request)
        yield [
            pod.name,
            pod.namespace,
            node.labels.get(NODE_IP_LABEL, ""),
            request.cpu,
            pod.requests.get(MEMORY, 0) // MEBIBYTE,
            request.count,
            _format_indexes(devices),
            100 * milli // MILLI_PER_GPU,
            milli,
            _model(node),
            _gpu_mebibytes(node),
            request.memory // MEBIBYTE or milli * _gpu_mebibytes(node) // MILLI_PER_GPU,
            request.models or "<none>",
            pod.annotations.get(CREATION_TIME, ""),
        ]


def _format_indexes(devices: Sequence[int]) -> str:
    return "-".join(map(str, devices))


def _model(node: Node) -> str:
    return node.labels.get(GPU_MODEL) or "CPU"


def _gpu_mebibytes(node: Node) -> int:
    return device_memory(node) // MEBIBYTE
