"""Reads `kubectl cluster-info dump`, which writes either to standard output or, with --output-directory, to a folder.

kubectl writes the nodes, and then for each namespace seven lists and the logs of its pods. It stops at the first error.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.files.archives import InputFile
from ullage.files.documents import decode_text
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.sync_status import SyncStatus
from ullage.sources.dumps.dump import (
    COMPLETE,
    Dump,
    FolderDump,
    PathParts,
    are_all_namespaces,
    describe_namespaces,
    files_below,
    not_collected,
    partly_collected,
)
from ullage.sources.objects import RawObject, parse_objects

_TITLE = "the cluster-info dump"
_LISTS_OF_A_NAMESPACE = {
    "events": "EventList",
    "replication-controllers": "ReplicationControllerList",
    "services": "ServiceList",
    "daemonsets": "DaemonSetList",
    "deployments": "DeploymentList",
    "replicasets": "ReplicaSetList",
    "pods": "PodList",
}
"""The file's name and the list's kind, in the order in which kubectl writes them."""
_LOG_START = b"\n==== START logs for "
_CLOSING_LINE = re.compile(rb"\nCluster info dumped to [^\n]*\s*\Z")
_LONGEST_CLOSING_LINE = 200
_EMPTY_SYSTEM_NAMESPACES = ("kube-node-lease", "kube-public")


def _status(kind: Kind[Object], namespaces: Collection[str], *, is_whole: bool, stops_early: bool) -> SyncStatus:
    if kind.resource == "nodes":
        return COMPLETE
    if kind.group not in ("", "apps") or kind.plural not in _LISTS_OF_A_NAMESPACE:
        return not_collected(
            "`kubectl cluster-info dump` leaves out quotas, budgets, volumes, custom resources and more; "
            "save those with `kubectl get -A -o json`, and add the file with another --from"
        )
    if stops_early:
        problem = f"{_TITLE} is cut short, and holds {describe_namespaces(namespaces)}; make it again"
        return partly_collected(namespaces, problem)
    if is_whole:
        return COMPLETE
    problem = f"{_TITLE} holds {describe_namespaces(namespaces)}; make it with --all-namespaces"
    return partly_collected(namespaces, problem)


class ClusterInfoFolder(FolderDump):
    """A cluster-info dump with `nodes.json`, and a folder for each namespace. The files may also be YAML."""

    title = _TITLE

    @classmethod
    def find(cls, files: Collection[InputFile]) -> Iterator["ClusterInfoFolder"]:
        """Yield each such dump among the files."""
        roots = {file.parts[:-2] for file in files if file.parts and _stem(file.parts) == "replication-controllers"}
        for root in sorted(roots):
            below = files_below(root, files)
            if any(len(path) == 1 and _stem(path) == "nodes" for path in below):
                yield cls({path: file for path, file in below.items() if _is_list(path) or path[-1] == "logs.txt"})

    def read_objects(self, kinds: Collection[Kind[Object]]) -> Iterator[RawObject]:
        for path, file in self.files.items():
            if file.read:
                content = self._read(path)
                if not content.strip():
                    raise UllageError(f"{file.name}: is empty, so the dump is cut short; make it again")
                yield from parse_objects(file.name, content)

    def status(self, kind: Kind[Object]) -> SyncStatus:
        lists = [path for path in self.used if len(path) > 1]
        started = {namespace for namespace, _ in lists}
        finished = {path[0] for path in lists if _stem(path) == kind.plural}
        return _status(kind, finished, is_whole=are_all_namespaces(finished), stops_early=started != finished)


def _stem(path: PathParts) -> str:
    return PurePosixPath(path[-1]).stem


def _is_list(path: PathParts) -> bool:
    match path:
        case (_,):
            return _stem(path) == "nodes"
        case (_, _):
            return _stem(path) in _LISTS_OF_A_NAMESPACE
    return False


def remove_logs(name: str, content: bytes) -> tuple[bytes, list[str]]:
    """Return a stream with empty lines in place of its logs, and the line that starts each log.

    This works on bytes, because a log need not be valid text.
    """
    if json.detect_encoding(content).startswith("utf-16"):  # As PowerShell saves it.
        content = decode_text(name, content).encode()
    if closing_line := _CLOSING_LINE.search(content, max(0, len(content) - _LONGEST_CLOSING_LINE)):
        content = content[: closing_line.start() + 1]
    kept = []
    headings = []
    position = 0
    while (start := content.find(_LOG_START, position)) >= 0:
        heading_end = content.find(b"\n", start + 1)
        heading = content[start:heading_end].strip()
        # The closing line follows the log's last byte, which need not be a newline.
        closing = heading.replace(b"START", b"END", 1)
        end = content.find(closing, heading_end)
        if heading_end < 0 or end < 0:
            raise UllageError(f"{name}: is cut short in the middle of a pod's log; make the dump again")
        kept += [content[position:start], b"\n" * content.count(b"\n", start, end)]
        headings.append(heading.decode(errors="replace"))
        position = end + len(closing)
    if not headings:
        return content, []
    return b"".join([*kept, content[position:]]), headings


class StreamedList(NamedTuple):
    """What is remembered of one list in a file."""

    kind: str
    last_object: RawObject | None


class ClusterInfoStream(Dump):
    """A cluster-info dump in one file. It names no namespaces, so they are worked out from the objects."""

    title = _TITLE

    def __init__(self, lists: Sequence[StreamedList], log_headings: Sequence[str]) -> None:
        size = len(_LISTS_OF_A_NAMESPACE)
        groups = [lists[start : start + size] for start in range(1, len(lists), size)]
        self._namespaces = [_namespace_of(group) for group in groups if len(group) == size]
        self._stops_early = len(self._namespaces) < len(groups) or _lacks_last_log(lists, log_headings)

    @staticmethod
    def matches(lists: Sequence[StreamedList]) -> bool:
        """Return whether a file's lists begin as those of a cluster-info dump do."""
        expected = ["NodeList", *_LISTS_OF_A_NAMESPACE.values()]
        telling_lists = 3
        return [each.kind for each in lists[:telling_lists]] == expected[:telling_lists]

    def status(self, kind: Kind[Object]) -> SyncStatus:
        named = {name for name in self._namespaces if name}
        return _status(kind, named, is_whole=self._has_every_namespace(), stops_early=self._stops_early)

    def _has_every_namespace(self) -> bool:
        """Return whether the dump looks as --all-namespaces makes it.

        That lists the namespaces by name, so `default` is followed by two that are usually empty, and by kube-system.
        """
        named = [name for name in self._namespaces if name]
        if named != sorted(named) or "default" not in named:
            return False
        later = self._namespaces[self._namespaces.index("default") + 1 :]
        empty_or_system = [name for name in later if name in ("", *_EMPTY_SYSTEM_NAMESPACES, "kube-system")]
        return len(empty_or_system) > len(_EMPTY_SYSTEM_NAMESPACES)


def _namespace_of(lists: Sequence[StreamedList]) -> str:
    """Return the namespace that the lists are of, or the empty string if all of them are empty."""
    return next((str(each.last_object.namespace) for each in lists if each.last_object), "")


def _lacks_last_log(lists: Sequence[StreamedList], log_headings: Sequence[str]) -> bool:
    """Return whether a dump that has logs ends before the log of its last pod."""
    pod = lists[-1].last_object if lists else None
    if pod is None or not log_headings:
        return False
    return not log_headings[-1].endswith(f" {pod.namespace}/{pod.name} ====")
