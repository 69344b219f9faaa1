"""Whether the API server runs an optional admission plugin. No API says so, and so it is worked out from signs."""

from collections.abc import Iterable
from typing import NamedTuple

from ullage.framework.evaluation import Evaluation
from ullage.model.node import Node
from ullage.model.pod import Pod

GKE = "GKE"
EKS = "EKS"
AKS = "AKS"

_LABEL_PREFIXES = {GKE: "cloud.google.com/gke-", EKS: "eks.amazonaws.com/", AKS: "kubernetes.azure.com/"}
_VERSION_MARKS = {GKE: "-gke.", EKS: "-eks-"}


class Detection(NamedTuple):
    """Whether a plugin runs, and how Ullage knows."""

    runs: bool | None
    """None if the signs leave it open."""
    basis: str
    """The reason, as a clause such as `this is a GKE cluster`."""


def from_settings(runs: bool) -> Detection:
    return Detection(runs, "the settings say so")


def setting_hint(plugin: str) -> str:
    """Return the sentence that tells the user how to settle whether a plugin runs."""
    return f"Set admissionPlugins.{plugin} in the settings file to say which"


def managed_provider(evaluation: Evaluation) -> str:
    """Return GKE, EKS or AKS if the nodes have that provider's marks, and otherwise the empty string."""
    return next(filter(None, map(provider_of, evaluation.snapshot.nodes.values())), "")


def provider_of(node: Node) -> str:
    """Return GKE, EKS or AKS if the node has that provider's marks, and otherwise the empty string."""
    for provider, prefix in _LABEL_PREFIXES.items():
        if any(label.startswith(prefix) for label in node.labels):
            return provider
    for provider, mark in _VERSION_MARKS.items():
        if mark in node.kubelet_version:
            return provider
    return ""


def newest(pods: Iterable[Pod]) -> Pod | None:
    """Return the pod that was created last. It shows best how the API server is set up today."""
    return max(pods, key=lambda pod: pod.creation_order, default=None)
