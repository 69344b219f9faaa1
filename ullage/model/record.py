from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

Labels = Mapping[str, str]
Time = Annotated[datetime, Meta(tz=True)]
_BUILT_IN = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")


class Record(Struct, frozen=True, gc=False, rename="camel"):
    """An immutable value. Records hold no cycles, so the garbage collector need not visit a cluster's worth."""


class Object(Record, frozen=True):
    """A Kubernetes object. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str
    labels: Labels
    created: datetime | None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class OwnerReference(Record, frozen=True):
    kind: str
    name: str
    uid: str = ""
    controller: bool = False
    api_version: str = ""

    @property
    def full_kind(self) -> str:
        """With its group, where another project has a kind of a built-in one's name."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.kind}.{group}" if "." in group and self.kind in _BUILT_IN else self.kind


class WorkloadRef(NamedTuple):
    """The kind and name of a workload, such as `("Deployment", "web")`. The namespace is known from the context."""

    kind: str
    name: str


class Condition(Record, frozen=True):
    type: str
    status: str = "Unknown"
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


# Names from the first release.
Owner = OwnerReference
