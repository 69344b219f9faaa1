"""Tells this cluster's series from those of other clusters that share its Prometheus.

Pods of the same name run in many clusters, so a wrong guess would show another cluster's usage as this one's. The
evidence is the labels of each scraped kubelet: which node it is on, and which other labels go with that node.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.model.record import Labels
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import NODE
from ullage.sources.prometheus.settings import promql_string
from ullage.sources.prometheus.targets import NODE_LABELS, instance_host, match_none

_CLUSTER_LABEL = re.compile(r"(k8s|kube|kubernetes)?_?cluster_?(name|id)?", re.IGNORECASE)
_OTHER_CLUSTER_LABELS = ("origin_prometheus", "project_id", "tenant", "tenant_id", "env", "environment", "site")
"""The labels that commonly tell clusters apart where none has the word "cluster" in its name."""
_LABEL_WITH_DOMAIN = re.compile(r"_(io|sh|com)_")
"""A label such as `topology_kubernetes_io_zone` was copied from a node, and so differs within one cluster."""
_HOSTNAME_LABEL = "kubernetes.io/hostname"
_VALUES_SHOWN = 5


class UnknownClusterError(UllageError):
    """Prometheus holds the series of other clusters, and it is not certain which series are this cluster's."""


class _Kubelet(NamedTuple):
    """One scrape target that has container metrics."""

    labels: Labels
    name: str
    """The node's name in this cluster if it is ours. Otherwise, whatever name or address the labels give."""
    is_ours: bool
    is_foreign: bool
    """Whether the labels name a node, and neither that name nor the address belongs to this cluster."""


class _KnownNodes:
    """The nodes of this cluster. A user who may not list them still knows those that run the visible pods."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.is_complete = snapshot.sync_status(NODE).has_data
        self._by_name_or_address: dict[str, str] = {}
        keys: set[str] = set()
        for node in snapshot.nodes.values():
            keys.update(node.labels)
            for alias in (*node.addresses, node.labels.get(_HOSTNAME_LABEL, node.name)):
                self._by_name_or_address[alias] = node.name
        self.label_names = {re.sub(r"\W", "_", key) for key in keys}
        """The keys of the nodes' labels, as Prometheus would write them."""
        names = snapshot.nodes if self.is_complete else snapshot.by_node.groups
        self._by_name_or_address |= {name: name for name in names if name}

    def identify(self, labels: Labels) -> _Kubelet:
        """Match a scrape target to a node. Clusters often reuse addresses, so a name outranks an address."""
        address = instance_host(labels)
        names = [labels[label] for label in NODE_LABELS if label in labels]
        for name in names or [address]:
            if name in self._by_name_or_address:
                return _Kubelet(labels, self._by_name_or_address[name], is_ours=True, is_foreign=False)
        is_foreign = bool(names) and address not in self._by_name_or_address
        return _Kubelet(labels, names[0] if names else address, is_ours=False, is_foreign=is_foreign)


def choose_cluster(
    targets: Sequence[Labels], snapshot: Snapshot, given_labels: Collection[str]
) -> tuple[list[str], list[Labels]]:
    """Return the matchers that leave out other clusters, and the scrape targets that remain.

    `given_labels` are those that the user's own matchers name. Raise UnknownClusterError if the choice is not certain.
    """
    nodes = _KnownNodes(snapshot)
    kubelets = [nodes.identify(labels) for labels in targets]
    label_names = {name for labels in targets for name in labels}.difference(given_labels)
    cluster_labels = sorted(filter(_CLUSTER_LABEL.fullmatch, label_names))
    cluster_labels += [name for name in _OTHER_CLUSTER_LABELS if name in label_names]

    matchers = []
    for label in cluster_labels:
        by_value = _group_by_value(kubelets, label)
        value = _choose_value(label, by_value, nodes)
        if value is not None:
            matchers.append(f"{label}={promql_string(value)}")
            kubelets = by_value[value]

    if nodes.is_complete:
        for label in _other_labels(label_names.difference(cluster_labels), nodes):
            if values := _values_without_our_nodes(_group_by_value(kubelets, label)):
                matchers.append(match_none(label, values))
                kubelets = [kubelet for kubelet in kubelets if kubelet.labels.get(label) not in values]
        if not given_labels:
            _require_mostly_our_nodes(kubelets)
    return matchers, [kubelet.labels for kubelet in kubelets]


def _group_by_value(kubelets: Sequence[_Kubelet], label: str) -> dict[str, list[_Kubelet]]:
    by_value = defaultdict(list)
    for kubelet in kubelets:
        by_value[kubelet.labels.get(label, "")].append(kubelet)
    return by_value


def _our_nodes(kubelets: Sequence[_Kubelet]) -> set[str]:
    return {kubelet.name for kubelet in kubelets if kubelet.is_ours}


def _is_mostly_ours(kubelets: Sequence[_Kubelet]) -> bool:
    """Return whether most of the nodes are ours. Some need not be: a deleted node's series remain for a while."""
    return len(_our_nodes(kubelets)) > len({kubelet.name for kubelet in kubelets if kubelet.name}) / 2


def _choose_value(label: str, by_value: Mapping[str, Sequence[_Kubelet]], nodes: _KnownNodes) -> str | None:
    """Return this cluster's value of a label that names clusters, or None if no series need to be left out."""
    if len(by_value) <= 1:
        return None
    ours_by_value = {value: _our_nodes(kubelets) for value, kubelets in by_value.items()}
    all_ours = set().union(*ours_by_value.values())
    if nodes.is_complete:
        candidates = [value for value, kubelets in by_value.items() if _is_mostly_ours(kubelets)]
    else:
        candidates = [value for value, ours in ours_by_value.items() if ours]

    if len(candidates) == 1 and ours_by_value[candidates[0]] == all_ours:
        return candidates[0]
    each_node_has_one_value = sum(map(len, ours_by_value.values())) == len(all_ours)
    if len(candidates) == len(by_value) and each_node_has_one_value:
        return None  # The label divides this one cluster.
    raise UnknownClusterError(_describe_choice(label, candidates or list(by_value)))


def _describe_choice(label: str, values: Sequence[str]) -> str:
    shown = [promql_string(value) for value in sorted(values)[:_VALUES_SHOWN]]
    if len(values) > _VALUES_SHOWN:
        shown.append(f"{len(values) - _VALUES_SHOWN:,} more")
    return (
        "Prometheus holds several clusters, and their nodes don't show which is this one; "
        f"give --prometheus-matcher '{label}=\"NAME\"' (it has {', '.join(shown)})"
    )


def _other_labels(label_names: Collection[str], nodes: _KnownNodes) -> Iterator[str]:
    """Yield the labels that might tell clusters apart although their names don't say so."""
    for name in sorted(label_names):
        describes_node = name in ("instance", *NODE_LABELS) or name in nodes.label_names
        if not describes_node and not _LABEL_WITH_DOMAIN.search(name) and name.isidentifier():
            yield name


def _values_without_our_nodes(by_value: Mapping[str, Sequence[_Kubelet]]) -> list[str]:
    """Return the values that only other nodes have, if all of this cluster's nodes share one value.

    The other nodes may just have been deleted from this cluster. Leaving their series out does no harm then either.
    """
    our_values = [value for value, kubelets in by_value.items() if _our_nodes(kubelets)]
    if len(our_values) != 1:
        return []
    return sorted(value for value in by_value if value and value not in our_values)


def _require_mostly_our_nodes(kubelets: Sequence[_Kubelet]) -> None:
    total = len({kubelet.name for kubelet in kubelets})
    foreign = len({kubelet.name for kubelet in kubelets if kubelet.is_foreign})
    if foreign > total / 2:
        raise UnknownClusterError(
            f"{foreign:,} of the {total:,} nodes in Prometheus are not in this cluster; "
            "check its address, or give a --prometheus-matcher that selects this cluster"
        )
