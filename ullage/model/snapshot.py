"""The cluster at one moment. Successive snapshots share every part that did not change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Generic, TypeVar, overload

from ullage import compat
from ullage.model.admission import Namespace
from ullage.model.katalyst import CustomNodeResource
from ullage.model.kind import Kind
from ullage.model.metrics import Metrics
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quota import QUOTA_SHORT_NAMES, Quota
from ullage.model.record import Object
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.throttle import Throttle

T = TypeVar("T")
R = TypeVar("R", bound=Object)


@dataclass(frozen=True)
class Index(Generic[T]):
    """Records in groups, so that a change copies one group and not the cluster."""

    groups: Mapping[str, Mapping[str, T]] = field(default_factory=dict)

    def group(self, name: str) -> Mapping[str, T]:
        return self.groups.get(name, _NOTHING)

    def by_name(self, group: str) -> list[T]:
        return [record for _, record in sorted(self.group(group).items())]

    def get(self, group: str, name: str) -> T | None:
        return self.group(group).get(name)

    def changes_since(self, before: "Index[T]") -> Iterator[tuple[T | None, T | None]]:
        """Each record that differs, as it was and as it is. Groups that are shared are not looked into."""
        for group in self.groups.keys() | before.groups.keys():
            old, new = before.group(group), self.group(group)
            if old is not new:
                yield from ((old.get(name), record) for name, record in new.items() if old.get(name) is not record)
                yield from ((record, None) for name, record in old.items() if name not in new)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(group.values() for group in self.groups.values())

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))


_NOTHING: Mapping[str, Any] = {}
_EMPTY: Index[Any] = Index()
_LOADING = SyncStatus(SyncState.LOADING)


@dataclass(frozen=True)
class Snapshot:
    objects: Mapping[str, Index[Any]] = field(default_factory=dict)
    """Each kind's records, by namespace and name."""
    by_node: Index[Pod] = field(default_factory=Index)
    """Unfinished pods, by node and `namespace/name`. Unbound ones are under the empty name."""
    sync_statuses: Mapping[str, SyncStatus] = field(default_factory=dict)
    skipped: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The objects that could not be read, each with the reason."""
    metrics: Metrics | None = None

    def sync_status(self, source: str) -> SyncStatus:
        return self.sync_statuses.get(source, _LOADING)

    @overload
    def index(self, kind: Kind[R]) -> Index[R]: ...

    @overload
    def index(self, kind: str) -> Index[Any]: ...

    def index(self, kind: str) -> Index[Any]:
        """Return the records of a kind, by namespace and name."""
        return self.objects.get(kind, _EMPTY)

    def with_record(self, kind: str, record: Object) -> "Snapshot":
        """With that record put in. Not for pods, which are also kept by node."""
        index = self.index(kind)
        groups = {**index.groups, record.namespace: {**index.group(record.namespace), record.name: record}}
        return replace(self, objects={**self.objects, kind: Index(groups)})

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.index("Node").group("")

    @property
    def namespaces(self) -> Mapping[str, Namespace]:
        return self.index("Namespace").group("")

    @property
    def katalyst(self) -> Mapping[str, CustomNodeResource]:
        return self.index("CustomNodeResource").group("")

    @property
    def pods(self) -> Index[Pod]:
        return self.index("Pod")

    @property
    def unbound(self) -> Mapping[str, Pod]:
        return self.by_node.group("")

    @property
    def throttles(self) -> Iterator[Throttle]:
        return chain.from_iterable(map(self.index, ("Throttle", "ClusterThrottle")))

    @property
    def quotas(self) -> Iterator[Quota]:
        return chain.from_iterable(map(self.index, QUOTA_SHORT_NAMES))


# Names from the first release.
Input = compat.Input
compat.keep_old_attributes(Snapshot, feed="sync_status", feeds="sync_statuses", amended="with_record")
