"""The records of a whole cluster at one moment.

A snapshot never changes. The next one shares every part that stayed the same, so `is` tells cheaply what changed.
"""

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
    """Records by group and name. The group is usually the namespace.

    When a record changes, the next snapshot copies only that record's group, and shares the others.
    """

    groups: Mapping[str, Mapping[str, T]] = field(default_factory=dict)

    def group(self, name: str) -> Mapping[str, T]:
        """Return the records of one group by name. An unknown group is empty."""
        return self.groups.get(name, _EMPTY_GROUP)

    def by_name(self, group: str) -> list[T]:
        """Return the records of one group, sorted by name."""
        return [record for _, record in sorted(self.group(group).items())]

    def get(self, group: str, name: str) -> T | None:
        return self.group(group).get(name)

    def changes_since(self, before: "Index[T]") -> Iterator[tuple[T | None, T | None]]:
        """Yield `(old, new)` for each record that changed. `old` is None if it was added, and `new` if removed."""
        for group in self.groups.keys() | before.groups.keys():
            old = before.group(group)
            new = self.group(group)
            if old is not new:
                yield from ((old.get(name), record) for name, record in new.items() if old.get(name) is not record)
                yield from ((record, None) for name, record in old.items() if name not in new)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(group.values() for group in self.groups.values())

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))


_EMPTY_GROUP: Mapping[str, Any] = {}
_EMPTY_INDEX: Index[Any] = Index()
_LOADING = SyncStatus(SyncState.LOADING)


@dataclass(frozen=True)
class Snapshot:
    """Everything that Ullage knows about a cluster at one moment: objects, metrics, and how complete they are."""

    objects: Mapping[str, Index[Any]] = field(default_factory=dict)
    """Each kind's records, by namespace and name."""
    by_node: Index[Pod] = field(default_factory=Index)
    """The pods that have not finished, by node and `namespace/name`. Unbound pods have the empty node name."""
    sync_statuses: Mapping[str, SyncStatus] = field(default_factory=dict)
    """The status of each kind and each source of metrics."""
    skipped: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each kind, the keys of the objects that could not be decoded, each with the reason."""
    metrics: Metrics | None = None

    def sync_status(self, source: str) -> SyncStatus:
        """Return the status of a kind or a source of metrics. One that has not reported yet is loading."""
        return self.sync_statuses.get(source, _LOADING)

    @overload
    def index(self, kind: Kind[R]) -> Index[R]: ...

    @overload
    def index(self, kind: str) -> Index[Any]: ...

    def index(self, kind: str) -> Index[Any]:
        """Return the records of a kind, by namespace and name."""
        return self.objects.get(kind, _EMPTY_INDEX)

    def with_record(self, kind: str, record: Object) -> "Snapshot":
        """Return a copy with the record added or replaced. Don't use it for pods: it does not update `by_node`."""
        index = self.index(kind)
        group = {**index.group(record.namespace), record.name: record}
        groups = {**index.groups, record.namespace: group}
        return replace(self, objects={**self.objects, kind: Index(groups)})

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.index("Node").group("")

    @property
    def namespaces(self) -> Mapping[str, Namespace]:
        return self.index("Namespace").group("")

    @property
    def katalyst(self) -> Mapping[str, CustomNodeResource]:
        """What Katalyst offers to low-priority pods, by node name."""
        return self.index("CustomNodeResource").group("")

    @property
    def pods(self) -> Index[Pod]:
        return self.index("Pod")

    @property
    def unbound(self) -> Mapping[str, Pod]:
        """The pods that wait for a node, by `namespace/name`."""
        return self.by_node.group("")

    @property
    def throttles(self) -> Iterator[Throttle]:
        """All Throttles and ClusterThrottles."""
        return chain.from_iterable(map(self.index, ("Throttle", "ClusterThrottle")))

    @property
    def quotas(self) -> Iterator[Quota]:
        """The quotas of all kinds, ResourceQuotas first."""
        return chain.from_iterable(map(self.index, QUOTA_SHORT_NAMES))


# Names from the first release.
Input = compat.Input
compat.keep_old_attributes(Snapshot, feed="sync_status", feeds="sync_statuses", amended="with_record")
