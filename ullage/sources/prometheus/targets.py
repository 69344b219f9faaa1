"""Helpers for the labels of scrape targets, mainly to find out which node a daemon's series come from."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ullage.model.node import Node
from ullage.sources.prometheus.settings import promql_string

NODE_LABELS = ("node", "node_name", "nodename", "kubernetes_node", "kubernetes_io_hostname")
"""The labels in which scrape configurations commonly put the node's name."""


def nodes_by_name_or_address(nodes: Mapping[str, Node]) -> dict[str, str]:
    """Map each node's name and addresses to its name. An address that several nodes share is left out."""
    counts = Counter(address for node in nodes.values() for address in set(node.addresses))
    by_address = {address: name for name, node in nodes.items() for address in node.addresses if counts[address] == 1}
    return by_address | {name: name for name in nodes}


def instance_host(labels: Mapping[str, str]) -> str:
    """Return the `instance` label without its port, and without the brackets of an IPv6 address."""
    instance = labels.get("instance", "")
    host, _, _ = instance.rpartition(":")
    return (host or instance).strip("[]")


def exporter_label(labels: Mapping[str, str], name: str) -> str:
    """Return a label as the exporter set it. Prometheus renames it if the scrape target has one of the same name."""
    return labels.get(f"exported_{name}") or labels.get(name, "")


def match_any(label: str, values: Iterable[str]) -> str:
    """Return a PromQL matcher for a label that has exactly one of the values."""
    return f"{label}=~{_pattern_of(values)}"


def match_none(label: str, values: Iterable[str]) -> str:
    """Return a PromQL matcher for a label that has none of the values."""
    return f"{label}!~{_pattern_of(values)}"


def _pattern_of(values: Iterable[str]) -> str:
    return promql_string("|".join(re.sub(r"[^\w-]", r"\\\g<0>", value) for value in values))
