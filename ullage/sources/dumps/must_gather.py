"""Reads what OpenShift's `oc adm must-gather` and `oc adm inspect` write.

Objects are in `cluster-scoped-resources/GROUP` and `namespaces/NAMESPACE/GROUP`, where Kubernetes' own group is `core`.
There, `PLURAL.yaml` is a whole list, and `PLURAL/NAME.yaml` is one object.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.files.archives import InputFile
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.sync_status import SyncStatus
from ullage.sources.dumps.dump import (
    COMPLETE,
    FolderDump,
    PathParts,
    describe_namespaces,
    files_below,
    not_collected,
    partly_collected,
)
from ullage.sources.objects import RawObject, parse_objects

_CLUSTER_SCOPED = "cluster-scoped-resources"


class _Contents(NamedTuple):
    """What a file holds, according to its path."""

    resource: str
    covers: str | None
    """The namespace whose objects are all in the dump if this file is. It is empty for a cluster-scoped kind."""


class MustGather(FolderDump):
    """An OpenShift must-gather. It takes only the namespaces that it is asked for, and has no list of the others."""

    title = "the must-gather"

    def __init__(self, files: Mapping[PathParts, InputFile]) -> None:
        super().__init__(files)
        self._collected: dict[str, set[str]] = defaultdict(set)
        """For each resource, the namespaces whose objects were all read."""
        self._errors: dict[str, str] = {}

    @classmethod
    def find(cls, files: Collection[InputFile]) -> Iterator["MustGather"]:
        """Yield each must-gather among the files. There is one for each image that was run."""
        roots = set()
        for file in files:
            match file.parts:
                case (*root, "cluster-scoped-resources", "core", "nodes", _):
                    roots.add(tuple(root))
                case (*root, "cluster-scoped-resources", "core", "nodes.yaml"):
                    roots.add(tuple(root))
                case (*root, "namespaces", _, "core", "pods.yaml"):
                    roots.add(tuple(root))
        for folder in sorted(roots):
            yield cls(files_below(folder, files))

    def read_objects(self, kinds: Collection[Kind[Object]]) -> Iterator[RawObject]:
        wanted = {kind.resource for kind in kinds}
        for path, file in self.files.items():
            contents = _contents(path)
            if file.read is None or contents is None or contents.resource not in wanted:
                continue
            if self._repeats_a_list(path):
                continue
            try:
                yield from self._read_file(path)
            except UllageError as error:
                self._errors.setdefault(contents.resource, f"{self.title} lacks some {contents.resource}: {error}")
                continue
            if contents.covers is not None:
                self._collected[contents.resource].add(contents.covers)

    def status(self, kind: Kind[Object]) -> SyncStatus:
        collected = self._collected[kind.resource]
        error = self._errors.get(kind.resource)
        if not collected:
            return not_collected(
                error
                or f"{self.title} leaves out some kinds, such as quotas; "
                "save those with `oc get -A -o json`, and add the file with another --from"
            )
        if "" in collected:
            return not_collected(error) if error else COMPLETE
        holds = f"{self.title} holds {describe_namespaces(collected)}; for all, save them with `oc get -A -o json`"
        return partly_collected(collected, error or holds)

    def _read_file(self, path: PathParts) -> list[RawObject]:
        name = "/".join(path)
        content = self._read(path)
        if not content.strip():
            raise UllageError(f"{name} is empty")
        return list(parse_objects(name, content))

    def _repeats_a_list(self, path: PathParts) -> bool:
        """Return whether a file is the copy of a pod that lies beside its logs, and the pod's list is there too."""
        match path:
            case ("namespaces", namespace, "pods", _, _):
                return ("namespaces", namespace, "core", "pods.yaml") in self.files
        return False


def _contents(path: PathParts) -> _Contents | None:
    """Return what the file at a path holds, or None if that is not objects."""
    stem = PurePosixPath(path[-1]).stem
    match path:
        case (folder, group, _) if folder == _CLUSTER_SCOPED:
            return _Contents(_resource(stem, group), "")
        case (folder, "core", "namespaces", _) if folder == _CLUSTER_SCOPED:
            return _Contents("namespaces", stem)
        case (folder, group, plural, _) if folder == _CLUSTER_SCOPED:
            return _Contents(_resource(plural, group), "")
        case ("namespaces", namespace, _) if stem == namespace:
            return _Contents("namespaces", namespace)
        case ("namespaces", _, "pods", pod, _) if stem == pod:
            return _Contents("pods", None)
        case ("namespaces", namespace, group, _):
            return _Contents(_resource(stem, group), namespace)
        case ("namespaces", namespace, group, plural, _):
            # A single pod may have been inspected by name. The other kinds are asked for as a whole.
            return _Contents(_resource(plural, group), None if plural == "pods" else namespace)
    return None


def _resource(plural: str, group: str) -> str:
    return plural if group == "core" else f"{plural}.{group}"
