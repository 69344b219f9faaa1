"""The base classes of all records, and the small records that many kinds of object contain."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

Labels = Mapping[str, str]
Time = Annotated[datetime, Meta(tz=True)]
"""A time that must have a time zone when it is decoded."""
_BUILT_IN_WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")


class Record(Struct, frozen=True, gc=False, rename="camel"):
    """An immutable value. In JSON, such as a recording, its field names are written in camel case.

    Records never form reference cycles, so the garbage collector is told to skip them. A cluster has very many.
    """


class Object(Record, frozen=True):
    """A Kubernetes object. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str
    labels: Labels
    created: datetime | None

    @property
    def key(self) -> str:
        """`namespace/name`. The key of a cluster-scoped object starts with the slash."""
        return f"{self.namespace}/{self.name}"


class OwnerReference(Record, frozen=True):
    """An entry of an object's `metadata.ownerReferences`."""

    kind: str
    name: str
    uid: str = ""
    controller: bool = False
    api_version: str = ""

    @property
    def full_kind(self) -> str:
        """The owner's kind, followed by its API group if it is a custom kind with the name of a built-in one.

        This keeps `StatefulSet.apps.kruise.io`, for example, apart from Kubernetes' own `StatefulSet`.
        """
        group, _, _ = self.api_version.rpartition("/")
        if "." in group and self.kind in _BUILT_IN_WORKLOAD_KINDS:
            return f"{self.kind}.{group}"
        return self.kind


class WorkloadRef(NamedTuple):
    """The kind and name of a workload, such as `("Deployment", "web")`. The namespace is known from the context."""

    kind: str
    name: str


class Condition(Record, frozen=True):
    """An entry of an object's `status.conditions`."""

    type: str
    status: str = "Unknown"
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


# Names from the first release.
Owner = OwnerReference
