"""A pod as Simon sees it, with the GPUs that its annotations ask for."""

from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from ullage.model.clock import parse_time
from ullage.model.placement import HOSTNAME
from ullage.model.pod import Pod
from ullage.model.quantity import parse_quantity
from ullage.model.record import Labels, Record
from ullage.model.resources import CPU

PREFIX = "alibabacloud.com/"
COUNT, MILLI, MEMORY, MODEL, INDEX = (f"{PREFIX}gpu-{key}" for key in ("count", "milli", "mem", "card-model", "index"))
CREATED, DELETED = f"{PREFIX}creation-time", f"{PREFIX}deletion-time"
UNSCHEDULED = "simon/pod-unscheduled"
WHOLE = 1000
"""Thousandths in a device."""
MAX_DEVICES = 1024
_UNREQUESTED_CPU = 100


class Ask(Record, frozen=True):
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
        return self.count == 1 and 0 < self.milli < WHOLE

    def share_of(self, device_memory: int) -> int:
        """The thousandths that it would take of such a device."""
        return max(1, self.memory * WHOLE // max(1, device_memory)) if self.memory else self.milli

    def accepts(self, model: str) -> bool:
        return not self.models or model in self.models.split("|")


class Task(Record, frozen=True):
    pod: Pod
    ask: Ask
    created: datetime | None = None
    deleted: datetime | None = None
    document: bytes | None = None
    """The whole pod, where it came from a manifest."""

    def named(self, name: str) -> "Task":
        return Task(replace(self.pod, name=name), self.ask, self.created, self.deleted, self.document)

    @property
    def is_resident(self) -> bool:
        """A DaemonSet's pod or a static one, which belongs to its node."""
        return bool(self.pod.owners) and self.pod.maker[0] in ("DaemonSet", "Node")

    @property
    def is_marked(self) -> bool:
        """As having failed in the run that exported it."""
        return self.pod.annotations.get(UNSCHEDULED) == "true"

    def repacked(self) -> "Task":
        """Free to go wherever its own rules allow."""
        if self.is_resident:
            return self
        annotations = {key: value for key, value in self.pod.annotations.items() if key != INDEX}
        return replace(self, pod=replace(self.pod, node="", annotations=annotations), ask=replace(self.ask, devices=()))

    def unplaced(self) -> "Task":
        """Without what ties it to a place or a time."""
        pod, ties = self.pod, (INDEX, CREATED, DELETED, UNSCHEDULED)
        if not (pod.node or pod.spec.node_selector or any(key in pod.annotations for key in ties)):
            return self
        selector = {key: value for key, value in pod.spec.node_selector.items() if key not in (HOSTNAME, "node-ip")}
        annotations = {key: value for key, value in pod.annotations.items() if key not in ties}
        pod = replace(pod, node="", annotations=annotations, spec=replace(pod.spec, node_selector=selector))
        return Task(pod, replace(self.ask, devices=()), document=self.document)


def task_of(pod: Pod, document: bytes | None = None) -> Task:
    """Raises ValueError for an annotation that is not a number."""
    annotations = pod.annotations
    cpu = sum(container.requests.get(CPU, _UNREQUESTED_CPU) for container in pod.spec.containers)
    milli, count = _number(MILLI, annotations.get(MILLI, "0")), _number(COUNT, annotations.get(COUNT, "0"))
    memory = 0 if milli else parse_quantity(annotations.get(MEMORY, "0"))
    if memory < 0:
        raise ValueError(f"the annotation {MEMORY} is negative")
    devices = tuple(_number(INDEX, part) for part in annotations[INDEX].split("-")) if annotations.get(INDEX) else ()
    ask = Ask(cpu, milli, count, annotations.get(MODEL, ""), memory, devices if milli or memory else ())
    return Task(pod, ask, _time(annotations, CREATED), _time(annotations, DELETED), document)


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
