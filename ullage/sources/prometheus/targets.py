"""Which node a daemon's series come from."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ullage.model.node import Node
from ullage.sources.prometheus.settings import promql_string

NODE_LABELS = ("node", "node_name", "nodename", "kubernetes_node", "kubernetes_io_hostname")
"""What scrape configs commonly call it."""


def nodes_by_name_or_address(nodes: Mapping[str, Node]) -> dict[str, str]:
    """Each name and address to its node. An address that several nodes have identifies none."""
    bearers = Counter(address for node in nodes.values() for address in set(node.addresses))
    unique = {address: name for name, node in nodes.items() for address in node.addresses if bearers[address] == 1}
    return unique | {name: name for name in nodes}


def instance_host(labels: Mapping[str, str]) -> str:
    instance = labels.get("instance", "")
    return (instance.rpartition(":")[0] or instance).strip("[]")


def exporter_label(labels: Mapping[str, str], name: str) -> str:
    """Prometheus renames an exporter's label when the scrape target has one of that name."""
    return labels.get(f"exported_{name}") or labels.get(name, "")


def match_any(label: str, values: Iterable[str]) -> str:
    pattern = "|".join(re.sub(r"[^\w-]", r"\\\g<0>", value) for value in values)
    return f"{label}=~{promql_string(pattern)}"
