"""What all dumps have in common, and the statuses of the kinds that a dump holds wholly, partly or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping

from ullage.files.archives import InputFile
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.wording import join_some
from ullage.sources.objects import RawObject

PathParts = tuple[str, ...]
COMPLETE = SyncStatus(SyncState.CURRENT)


class Dump(ABC):
    """The output of one run of a tool that saves a cluster's objects."""

    title: str
    """The dump as messages name it, such as "the support bundle"."""

    @abstractmethod
    def status(self, kind: Kind[Object]) -> SyncStatus:
        """Return how much of a kind the dump holds. Call this after its objects have been read."""


class FolderDump(Dump):
    """A dump that is a tree of files, in a folder or an archive."""

    def __init__(self, files: Mapping[PathParts, InputFile]) -> None:
        """`files` are those that belong to the dump, by their path from its root."""
        self.files = files
        self.used: set[PathParts] = set()
        """The files that have been read. The others were passed over."""

    @abstractmethod
    def read_objects(self, kinds: Collection[Kind[Object]]) -> Iterator[RawObject]:
        """Yield the objects in the files that may hold any of the kinds."""

    def _read(self, path: PathParts) -> bytes:
        """Return a file's content, which is empty if there is no such file."""
        file = self.files.get(path)
        if file is None or file.read is None:
            return b""
        self.used.add(path)
        return file.read()


def files_below(root: PathParts, files: Collection[InputFile]) -> dict[PathParts, InputFile]:
    """Return the files at any depth in a folder, by their path from that folder."""
    return {file.parts[len(root) :]: file for file in files if file.parts[: len(root)] == root}


def not_collected(problem: str) -> SyncStatus:
    """Return the status of a kind that a dump lacks. The cluster may well have such objects."""
    return SyncStatus(SyncState.FAILED, problem=problem)


def partly_collected(namespaces: Collection[str], problem: str) -> SyncStatus:
    """Return the status of a kind that a dump holds for only some namespaces."""
    return SyncStatus(SyncState.CURRENT, problem=problem, dumped_namespaces=tuple(sorted(namespaces)))


def describe_namespaces(namespaces: Collection[str]) -> str:
    """Return words such as `only some namespaces (a, b)`."""
    if not namespaces:
        return "only some namespaces"
    return f"only some namespaces ({join_some(sorted(namespaces))})"


def are_all_namespaces(namespaces: Collection[str]) -> bool:
    """Return whether a tool was told to take every namespace. Nobody asks by name for kube-public, which is empty."""
    return "kube-public" in namespaces and "kube-system" in namespaces and "default" in namespaces
