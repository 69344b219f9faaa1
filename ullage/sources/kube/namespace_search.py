"""Reads the kinds that are searched for in a few namespaces instead of being watched, such as ConfigMaps."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import NamedTuple

from ullage.errors import UllageError, log_exception
from ullage.model import clock
from ullage.model.kind import Kind, NamespaceSearch
from ullage.model.record import Object
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.intervals import Intervals
from ullage.sources.kube.api_errors import ApiError
from ullage.sources.kube.client import ApiClient
from ullage.sources.kube.listing import list_items
from ullage.sources.kube.scope import with_served_version
from ullage.sources.store import Store

_MAX_NAMESPACES = 5
_INTERVALS_BETWEEN_SEARCHES = 10
"""A successful search is repeated after this many recheck intervals."""


class NamespaceSearchResult(NamedTuple):
    """The records that a search found, and the namespaces that the user may not list."""

    records: list[Object]
    forbidden_namespaces: list[str]


class SearchPoller:
    """Keeps one kind current in the store by repeating its search."""

    def __init__(
        self, api: ApiClient, store: Store, kind: Kind[Object], search: NamespaceSearch, intervals: Intervals
    ) -> None:
        self._api = api
        self._store = store
        self._kind = kind
        self._search = search
        self._intervals = intervals

    def follow(self) -> None:
        """Poll until the API client is closed."""
        while not self._api.closed.is_set():
            pause = self._intervals.recheck
            # The short pause is for retrying a failure, and for noticing that the search has become needed.
            if self.poll() and self._is_needed(self._store.snapshot()):
                pause *= _INTERVALS_BETWEEN_SEARCHES
            self._api.pause(pause)

    def poll(self) -> bool:
        """Search once. Return False if the server failed; the records from the last search are then kept."""
        snapshot = self._store.snapshot()
        description = self._search.description
        try:
            records, forbidden = search_namespaces(self._api, self._kind, self._search, self._namespaces(snapshot))
        except UllageError as error:
            log_exception(f"looking for {description}", error)
            if not snapshot.index(self._kind):
                self._report(SyncState.ABSENT, f"{description} could not be read: {error}")
            return False
        self._store.put(self._kind, records)
        self._store.retain(self._kind, {record.key for record in records})
        if records:
            self._report(SyncState.CURRENT)
        elif forbidden:
            self._report(
                SyncState.ABSENT, f"finding {description} needs list on {self._kind.resource} in {forbidden[0]}"
            )
        else:
            self._report(SyncState.ABSENT, f"{description} was not found")
        return True

    def _is_needed(self, snapshot: Snapshot) -> bool:
        """Return whether the cluster has any object that needs the search. If not, a poll makes no request."""
        return any(snapshot.index(kind) for kind in self._search.needed_by)

    def _namespaces(self, snapshot: Snapshot) -> list[str]:
        if not self._is_needed(snapshot):
            return []
        namespaces = dict.fromkeys([*self._search.usual_namespaces, *self._search.more_namespaces(snapshot)])
        return list(namespaces)[:_MAX_NAMESPACES]

    def _report(self, state: SyncState, problem: str = "") -> None:
        self._store.set_sync_status(self._kind, SyncStatus(state, clock.now(), problem))


def search_namespaces(
    api: ApiClient, kind: Kind[Object], search: NamespaceSearch, namespaces: Iterable[str]
) -> NamespaceSearchResult:
    """List a kind in each namespace, and return the records that the search is looking for."""
    result = NamespaceSearchResult([], [])
    for namespace in namespaces:
        try:
            result.records.extend(filter(search.matches, _list_records(api, kind, namespace)))
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            result.forbidden_namespaces.append(namespace)
    return result


def _list_records(api: ApiClient, kind: Kind[Object], namespace: str) -> list[Object]:
    def list_at(version: str) -> list[Object]:
        records = []
        for item in list_items(api, kind.path(namespace, version=version), kind.query):
            try:
                records.append(kind.decode(item))
            except ValueError as error:
                log_exception(f"decoding one of the {kind.resource} in {namespace}", error)
        return records

    return with_served_version(kind, list_at)
