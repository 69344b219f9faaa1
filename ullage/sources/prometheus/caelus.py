"""Matches Caelus's series to nodes. Its `node` label is the address that it listens on, not a name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ullage.model.metrics import CaelusSample
from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY

_DEFAULT_BINDS = ("0.0.0.0", "127.0.0.1", "::")
_GIB = 1024**3


def caelus_by_node(
    samples: Iterable[tuple[dict[str, str], float]], nodes: Mapping[str, Node]
) -> tuple[dict[str, CaelusSample], int]:
    """Also gives the number of series that belong to no node."""
    samples = list(samples)
    names = _names(nodes) if samples else {}
    hosts_bearing = defaultdict(set)
    for labels, _ in samples:
        hosts_bearing[_own_label(labels)].add(_host(labels))

    figures: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    closed: dict[str, bool] = {}
    unmatched = 0
    for labels, value in samples:
        own = _own_label(labels)
        clues = [clue for clue in (own, labels.get("node")) if clue not in _DEFAULT_BINDS] + [_host(labels)]
        if len(hosts_bearing[own]) == 1:
            clues.append(own)  # Even a default address tells the node, if only one daemon has it.
        node = next((names[clue] for clue in clues if clue in names), None)
        if node is None:
            unmatched += 1
        elif "type" not in labels:
            closed[node] = bool(value)
        elif (resource := labels.get("resource")) in (CPU, MEMORY):
            amount = round(value * UNIT) if resource == CPU else round(value * _GIB) * UNIT
            figures[node][labels["type"]][str(resource)] = amount
    return {
        node: CaelusSample(dict(types["offline_capacity"]), dict(types["offline_allocated"]), closed.get(node, False))
        for node, types in figures.items()
        if "offline_capacity" in types
    }, unmatched


def _names(nodes: Mapping[str, Node]) -> dict[str, str]:
    """Each name and address to its node. An address that several nodes have identifies none."""
    bearers = Counter(address for node in nodes.values() for address in set(node.addresses))
    unique = {address: name for name, node in nodes.items() for address in node.addresses if bearers[address] == 1}
    return unique | {name: name for name in nodes}


def _own_label(labels: Mapping[str, str]) -> str:
    """Prometheus renames Caelus's label when the scrape target has a `node` of its own."""
    return labels.get("exported_node") or labels.get("node", "")


def _host(labels: Mapping[str, str]) -> str:
    instance = labels.get("instance", "")
    return (instance.rpartition(":")[0] or instance).strip("[]")
