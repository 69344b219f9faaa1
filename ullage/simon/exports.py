"""The snapshots that a config asks for, under Simon's names and with its columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ullage.model.encoding import Json
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.quantity import UNIT
from ullage.model.resources import MEMORY
from ullage.simon.config import Exports
from ullage.simon.encoding import pod_document
from ullage.simon.outcome import Layout, Outcome
from ullage.simon.rooms import MEBIBYTE, device_memory
from ullage.simon.task import CREATED, INDEX, MODEL, UNSCHEDULED, WHOLE
from ullage.sources.documents import at_home
from ullage.sources.saving import as_csv, as_yaml, save

_DEVICE_COLUMNS = 8


def export(outcome: Outcome, settings: Exports) -> Iterator[Path]:
    """Gives each file once it is written."""
    nodes = outcome.simulation.nodes
    for layout in outcome.layouts:
        if folder := settings.pod_snapshot_yaml_file_prefix:
            yield save(Path(at_home(folder), layout.tag, "pod-snapshot.yaml"), as_yaml(_pod_documents(layout, nodes)))
        if folder := settings.node_snapshot_csv_file_prefix:
            yield save(Path(at_home(folder), layout.tag, "node-snapshot.csv"), as_csv(_node_rows(layout, nodes)))
            yield save(Path(at_home(folder), layout.tag, "pod-snapshot.csv"), as_csv(_pod_rows(layout, nodes)))


def renamed(nodes: Sequence[Node], at: int) -> str:
    """Simon puts a node's place in the order of ties before its name."""
    return f"{at:04}-{nodes[at].name}"


def _pod_documents(layout: Layout, nodes: Sequence[Node]) -> Iterator[Json]:
    for task, _, node, devices in layout.placed:
        document = pod_document(task)
        document["spec"].pop("nodeName", None)
        document["spec"].setdefault("nodeSelector", {})[HOSTNAME] = nodes[node].labels.get(HOSTNAME, nodes[node].name)
        if devices:
            document["metadata"]["annotations"][INDEX] = _index(devices)
        yield document
    for event in layout.failures:
        document = pod_document(event.task)
        document["metadata"].setdefault("annotations", {})[UNSCHEDULED] = "true"
        yield document


def _node_rows(layout: Layout, nodes: Sequence[Node]) -> Iterator[list[object]]:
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
    for at, (node, room) in enumerate(zip(nodes, layout.rooms, strict=True)):
        memory, card = node.allocatable.get(MEMORY, 0), _card(node)
        left = [(free, free * card // WHOLE) for free in (*room.free, *[0] * (_DEVICE_COLUMNS - len(room.free)))]
        yield [
            *(
                renamed(nodes, at),
                node.labels.get("node-ip", ""),
                _model(node),
                -(-room.capacity // UNIT),
                len(room.free),
            ),
            *(memory // MEBIBYTE, card, len(taken[at]), room.cpu, (memory - sum(taken[at])) // MEBIBYTE),
            *(figure for pair in left[:_DEVICE_COLUMNS] for figure in pair),
            *map(sum, zip(*left, strict=True)),
        ]


def _pod_rows(layout: Layout, nodes: Sequence[Node]) -> Iterator[list[object]]:
    yield [
        *("pod", "namespace", "ip", "cpu_milli", "memory_mib", "num_gpu", "gpu_index", "gpu_mem_ratio", "gpu_milli"),
        *("model", "gpu_mem_mib_each", "gpu_mem_mib", "gpu_type_req", "creation_time"),
    ]
    for task, pod, at, devices in layout.placed:
        node, ask, milli = nodes[at], task.ask, layout.rooms[at].share(task.ask)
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
                ask.memory // MEBIBYTE or milli * _card(node) // WHOLE,
                ask.models or "<none>",
                pod.annotations.get(CREATED, ""),
            ),
        ]


def _index(devices: Sequence[int]) -> str:
    return "-".join(map(str, devices))


def _model(node: Node) -> str:
    return node.labels.get(MODEL) or "CPU"


def _card(node: Node) -> int:
    return device_memory(node) // MEBIBYTE
