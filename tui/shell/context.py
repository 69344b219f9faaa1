"""What a view is computed from: one snapshot of the cluster, and queries about it.

A feature declares a `Query` in its own folder, and its panels call `context.get(query)`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, cast

from tui.shell.session import Session
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.registry import first_kinds
from widgets.text import Span

T = TypeVar("T")

_SLOW_REFRESH_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Query(Generic[T]):
    """A value that views need. It is computed when a panel first asks for it, and never on the UI thread."""

    compute: Callable[[ViewContext], T]
    depends_on: Callable[[ViewContext], Sequence[object]] | None = None
    """Lists the value's inputs. While they stay equal, the value is reused. Without it, each refresh computes anew."""


def per_session(create: Callable[[ViewContext], T]) -> Query[T]:
    """Return a query that is computed once for each session. Use it for an object that keeps its own cache."""
    return Query(create, depends_on=lambda _: ())


class ViewContext:
    """The cluster at one refresh of the screen, with the namespace that the user chose."""

    def __init__(self, session: Session, namespace: str | None, request_refresh: Callable[[], None]) -> None:
        self.session = session
        self.source = session.source
        self.snapshot = session.source.store.snapshot()
        self.now = session.source.now()
        self.namespace = namespace
        """The one namespace to show, or None for all."""
        self.request_refresh = request_refresh
        """Asks for the view to be computed again, with a new context. Any thread may call it."""
        self.results: dict[Query[Any], Any] = {}
        """The queries that were asked of this context so far, with their values."""

    def get(self, query: Query[T]) -> T:
        """Return the query's value, from a cache where possible."""
        if query not in self.results:
            if query.depends_on:
                inputs = query.depends_on(self)
                self.results[query] = self.session.memoize(query, inputs, partial(query.compute, self))
            else:
                self.results[query] = query.compute(self)
        return cast(T, self.results[query])

    @property
    def is_loading(self) -> bool:
        """Whether the kinds that load first, such as nodes and pods, are still being listed."""
        return any(self.snapshot.sync_status(kind).state is SyncState.LOADING for kind in first_kinds())

    # These two name their kind by its key. Importing the `Kind` would load its decoders before the first frame.

    @property
    def pods_status(self) -> SyncStatus:
        return self.snapshot.sync_status("Pod")

    @property
    def nodes_status(self) -> SyncStatus:
        return self.snapshot.sync_status("Node")

    def clock_tick(self, seconds: float = _SLOW_REFRESH_SECONDS) -> float:
        """Return a number that changes this often. A query depends on it to be computed again as time passes."""
        return self.now.timestamp() // seconds

    def in_scope(self, namespace: str) -> bool:
        """Return whether objects of this namespace are shown."""
        return not self.namespace or namespace == self.namespace

    def empty_notice(self, kinds: Sequence[str], if_empty: str) -> Span:
        """Return the text and tone for a table of these kinds that has no rows.

        `if_empty` is used only when there truly are none, so that an error never looks like an empty cluster.
        """
        statuses = [self.snapshot.sync_status(kind) for kind in kinds]
        if any(status.state is SyncState.LOADING for status in statuses):
            return "Loading…", "dim"
        if all(status.state is SyncState.ABSENT for status in statuses):
            return f"{if_empty}: {statuses[0].problem}.", "dim"
        scope = self.namespace or next((status.namespace for status in statuses if status.namespace), "")
        for status in statuses:
            if not status.covers(scope):
                return f"? Unknown: {status.problem}", "warn"
        if scope:
            return f"{if_empty} in {scope}.", "dim"
        return f"{if_empty}.", "dim"
