"""The snapshots that a config asks for, under Simon's names and with its columns."""

from collections import defaultdict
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
from ullage.simon.task import CREATION_TIME, GPU_INDEX, GPU_MODEL, MILLI_PER_GPU, UNSCHEDULED_ANNOTATION

_DEVICE_COLUMNS = 8


def export_snapshots(outcome: ExperimentResult, settings: ExportConfig) -> Iterator[Path]:
    """Gives each file once it is written."""
    nodes = outcome.simulation.nodes
    for layout in outcome.layouts:
        if folder := settings.pod_snapshot_yaml_file_prefix:
            yield save_atomically(
                Path(expand_home(folder), layout.tag, "pod-snapshot.yaml"), format_yaml(_pod_documents(layout, nodes))
            )
        if folder := settings.node_snapshot_csv_file_prefix:
            yield save_atomically(
                Path(expand_home(folder), layout.tag, "node-snapshot.csv"), format_csv(_node_rows(layout, nodes))
            )
            yield save_atomically(
                Path(expand_home(folder), layout.tag, "pod-snapshot.csv"), format_csv(_pod_rows(layout, nodes))
            )


def simon_node_name(nodes: Sequence[Node], at: int) -> str:
    """Simon puts a node's place in the order of ties before its name."""
    return f"{at:04}-{nodes[at].name}"


def _pod_documents(layout: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[Json]:
    for task, _, node, devices in layout.placed:
        document = pod_document(task)
        document["spec"].pop("nodeName", None)
        document["spec"].setdefault("nodeSelector", {})[HOSTNAME] = nodes[node].labels.get(HOSTNAME, nodes[node].name)
        if devices:
            document["metadata"]["annotations"][GPU_INDEX] = _index(devices)
        yield document
    for event in layout.failures:
        document = pod_document(event.task)
        document["metadata"].setdefault("annotations", {})[UNSCHEDULED_ANNOTATION] = "true"
        yield document


def _node_rows(layout: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[list[object]]:
    pairs = [
        f"gpu_{unit}_left{end}"
        for end in [*(f"_{at}" for at in range(_DEVICE_COLUMNS)), ""]
        for unit in ("milli", "mem_mib")
    ]
    yield [
        *("name", "ip", "model", "cpu", "gpu", "memory_mib", "gpu_mem_mib_each", "num_pod"),
        "cpu_milli_left",
        "memory_mib_left",
        *pairs,
    ]
    taken = defaultdict(list)
    for placed in layout.placed:
        taken[placed.node].append(placed.pod.requests.get(MEMORY, 0))
    for at, (node, room) in enumerate(zip(nodes, layout.node_states, strict=True)):
        memory, card = node.allocatable.get(MEMORY, 0), _card(node)
        left = [
            (free, free * card // MILLI_PER_GPU) for free in (*room.free, *[0] * (_DEVICE_COLUMNS - len(room.free)))
        ]
        yield [
            *(
                simon_node_name(nodes, at),
                node.labels.get("node-ip", ""),
                _model(node),
                -(-room.cpu_capacity // UNIT),
                len(room.free),
            ),
            *(memory // MEBIBYTE, card, len(taken[at]), room.cpu, (memory - sum(taken[at])) // MEBIBYTE),
            *(figure for pair in left[:_DEVICE_COLUMNS] for figure in pair),
            *map(sum, zip(*left, strict=True)),
        ]


def _pod_rows(layout: PhaseSnapshot, nodes: Sequence[Node]) -> Iterator[list[object]]:
    yield [
        *("pod", "namespace", "ip", "cpu_milli", "memory_mib", "num_gpu", "gpu_index", "gpu_mem_ratio", "gpu_milli"),
        *("model", "gpu_mem_mib_each", "gpu_mem_mib", "gpu_type_req", "creation_time"),
    ]
    for task, pod, at, devices in layout.placed:
        node, ask, milli = nodes[at], task.request, layout.node_states[at].share(task.request)
        yield [
            *(
                pod.name,
                pod.namespace,
                node.labels.get("node-ip", ""),
                ask.cpu,
                pod.requests.get(MEMORY, 0) // MEBIBYTE,
            ),
            *(ask.count, _index(devices), milli // 10, milli, _model(node), _card(node)),
            *(
                ask.memory // MEBIBYTE or milli * _card(node) // MILLI_PER_GPU,
                ask.models or "<none>",
                pod.annotations.get(CREATION_TIME, ""),
            ),
        ]


def _index(devices: Sequence[int]) -> str:
    return "-".join(map(str, devices))


def _model(node: Node) -> str:
    return node.labels.get(GPU_MODEL) or "CPU"


def _card(node: Node) -> int:
    return device_memory(node) // MEBIBYTE
