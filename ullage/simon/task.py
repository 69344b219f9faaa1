"""A pod as Simon sees it, with the GPUs that its annotations ask for."""

from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from ullage import compat
from ullage.model.clock import parse_time
from ullage.model.placement import HOSTNAME
from ullage.model.pod import Pod
from ullage.model.quantity import parse_quantity
from ullage.model.record import Labels, Record
from ullage.model.resources import CPU

GPU_KEY_PREFIX = "alibabacloud.com/"
GPU_COUNT, GPU_MILLI, GPU_MEMORY, GPU_MODEL, GPU_INDEX = (
    f"{GPU_KEY_PREFIX}gpu-{key}" for key in ("count", "milli", "mem", "card-model", "index")
)
CREATION_TIME, DELETION_TIME = f"{GPU_KEY_PREFIX}creation-time", f"{GPU_KEY_PREFIX}deletion-time"
UNSCHEDULED_ANNOTATION = "simon/pod-unscheduled"
MILLI_PER_GPU = 1000
"""Thousandths in a device."""
MAX_GPUS_PER_NODE = 1024
_UNREQUESTED_CPU = 100


class GpuRequest(Record, frozen=True):
    """All that the GPU filter and scores look at."""

    cpu: int
    milli: int = 0
    """Of each device."""
    count: int = 0
    models: str = ""
    """Those that will do, joined by `|`."""
    memory: int = 0
    """Of each device, where the pod asks by that. Its share then depends on the device, and `milli` is a usual one."""
    devices: tuple[int, ...] = ()
    """The very ones that it needs."""

    @property
    def total(self) -> int:
        return self.milli * self.count

    @property
    def is_sharing(self) -> bool:
        return self.count == 1 and 0 < self.milli < MILLI_PER_GPU

    def share_of(self, device_memory: int) -> int:
        """The thousandths that it would take of such a device."""
        return max(1, self.memory * MILLI_PER_GPU // max(1, device_memory)) if self.memory else self.milli

    def accepts(self, model: str) -> bool:
        return not self.models or model in self.models.split("|")


class SimonTask(Record, frozen=True):
    pod: Pod
    request: GpuRequest
    created: datetime | None = None
    deleted: datetime | None = None
    document: bytes | None = None
    """The whole pod, where it came from a manifest."""

    def with_name(self, name: str) -> "SimonTask":
        return SimonTask(replace(self.pod, name=name), self.request, self.created, self.deleted, self.document)

    @property
    def is_node_bound(self) -> bool:
        """A DaemonSet's pod or a static one, which belongs to its node."""
        return bool(self.pod.owners) and self.pod.workload_ref[0] in ("DaemonSet", "Node")

    @property
    def is_marked_unscheduled(self) -> bool:
        """As having failed in the run that exported it."""
        return self.pod.annotations.get(UNSCHEDULED_ANNOTATION) == "true"

    def repacked(self) -> "SimonTask":
        """Free to go wherever its own rules allow."""
        if self.is_node_bound:
            return self
        annotations = {key: value for key, value in self.pod.annotations.items() if key != GPU_INDEX}
        return replace(
            self, pod=replace(self.pod, node="", annotations=annotations), request=replace(self.request, devices=())
        )

    def unplaced(self) -> "SimonTask":
        """Without what ties it to a place or a time."""
        pod, ties = self.pod, (GPU_INDEX, CREATION_TIME, DELETION_TIME, UNSCHEDULED_ANNOTATION)
        if not (pod.node or pod.spec.node_selector or any(key in pod.annotations for key in ties)):
            return self
        selector = {key: value for key, value in pod.spec.node_selector.items() if key not in (HOSTNAME, "node-ip")}
        annotations = {key: value for key, value in pod.annotations.items() if key not in ties}
        pod = replace(pod, node="", annotations=annotations, spec=replace(pod.spec, node_selector=selector))
        return SimonTask(pod, replace(self.request, devices=()), document=self.document)


def task_from_pod(pod: Pod, document: bytes | None = None) -> SimonTask:
    """Raises ValueError for an annotation that is not a number."""
    annotations = pod.annotations
    cpu = sum(container.requests.get(CPU, _UNREQUESTED_CPU) for container in pod.spec.containers)
    milli, count = (
        _number(GPU_MILLI, annotations.get(GPU_MILLI, "0")),
        _number(GPU_COUNT, annotations.get(GPU_COUNT, "0")),
    )
    memory = 0 if milli else parse_quantity(annotations.get(GPU_MEMORY, "0"))
    if memory < 0:
        raise ValueError(f"the annotation {GPU_MEMORY} is negative")
    devices = (
        tuple(_number(GPU_INDEX, part) for part in annotations[GPU_INDEX].split("-"))
        if annotations.get(GPU_INDEX)
        else ()
    )
    ask = GpuRequest(cpu, milli, count, annotations.get(GPU_MODEL, ""), memory, devices if milli or memory else ())
    return SimonTask(pod, ask, _time(annotations, CREATION_TIME), _time(annotations, DELETION_TIME), document)


def _number(key: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise ValueError(f"the annotation {key} is {text[:40]!r}, which is not a whole number")
    return int(text)


def _time(annotations: Labels, key: str) -> datetime | None:
    """To Simon, one that can't be read is absent."""
    if key in annotations:
        with suppress(ValueError):
            return parse_time(annotations[key])
    return None


# Names from the first release.
Ask = GpuRequest
Task = SimonTask
compat.keep_old_attributes(SimonTask, ask="request")
