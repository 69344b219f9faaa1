"""Reads a list a batch at a time, so that neither memory nor a pause grows with the cluster."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import msgspec

from ullage.errors import UllageError
from ullage.model.wire import WireStruct
from ullage.sources.kube.client import ApiClient, QueryParameters

PAGE_SIZE = 500
LARGE_LIST = 5000
_FROM_CACHE = {"resourceVersion": "0"}
_BATCH_BYTES = 1 << 19
_OPENING = re.compile(rb'"items":\[(\{"\w+":)')


class _Metadata(WireStruct):
    resource_version: str = ""
    token: str = msgspec.field(name="continue", default="")
    remaining_item_count: int = 0


class _List(WireStruct):
    items: list[msgspec.Raw] | None
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


@dataclass(frozen=True)
class ListBatch:
    items: list[msgspec.Raw]
    version: str
    """Of the whole list. Only the last batch is sure to have it."""
    expected: int | None = None


class WatchCachePolicy(Enum):
    """When to ask the server's watch cache, as controllers do, and not etcd.

    Pages from etcd are consistent, but cost the server a decode each and take four times as long. The cache
    ignores the limit and sends one reply, which is taken apart as it arrives.
    """

    NEVER = auto()
    IF_LARGE = auto()
    ALWAYS = auto()


def list_batches(
    api: ApiClient,
    path: str,
    selection: QueryParameters | None = None,
    cache: WatchCachePolicy = WatchCachePolicy.NEVER,
) -> Iterator[ListBatch]:
    position = _FROM_CACHE if cache is WatchCachePolicy.ALWAYS else {}
    expected = None
    while True:
        with api.stream(path, {"limit": PAGE_SIZE, **position, **(selection or {})}, patient=True) as chunks:
            for part in split_list(chunks):
                remaining = part.metadata.remaining_item_count
                expected = expected or (PAGE_SIZE + remaining if remaining else None)
                start_over = cache is WatchCachePolicy.IF_LARGE and not position and remaining > LARGE_LIST
                if not start_over:
                    yield ListBatch(part.items or [], part.metadata.resource_version, expected)
        if not part.metadata.token:
            return
        position = _FROM_CACHE if start_over else {"continue": part.metadata.token}


def latest_resource_version(api: ApiClient, path: str) -> str:
    return _whole(api.get(path, {"limit": 1})).metadata.resource_version


def split_list(chunks: Iterable[bytes]) -> Iterator[_List]:
    """Cut a list's JSON between items, as it arrives. Each part repeats whatever stood before the items."""
    pending, wanted = bytearray(), _BATCH_BYTES
    for chunk in chunks:
        pending += chunk
        if len(pending) < wanted:
            continue
        part = _take_items(pending)
        wanted = _BATCH_BYTES if part else 2 * len(pending)
        if part:
            yield part
    yield _whole(bytes(pending))


def _take_items(pending: bytearray) -> _List | None:
    opening = _OPENING.search(pending)
    if not opening:
        return None
    # Items all begin alike. Something nested may too, but then what precedes it does not parse.
    cut = pending.rfind(b"}," + opening[1], opening.end())
    if cut < 0:
        return None
    try:
        part = msgspec.json.decode(pending[: cut + 1] + b"]}", type=_List)
    except msgspec.DecodeError:
        return None
    del pending[opening.start(1) : cut + 2]
    return part


def _whole(body: bytes) -> _List:
    try:
        return msgspec.json.decode(body, type=_List)
    except msgspec.DecodeError:
        raise UllageError("the server's reply is not a whole Kubernetes list; is something in between?") from None
