"""Finds out whether Helm, Argo CD or Flux manages an object. Such a tool may undo a change made with kubectl."""

from ullage.model.wire import ObjectMeta, WireStruct, interned

_MARKERS_BY_TOOL = {
    "Helm": {"meta.helm.sh/release-name", "helm.sh/chart", "helm"},
    "Argo CD": {"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd-controller"},
    "Flux": {"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name", "kustomize-controller"},
}
"""The label keys, annotation keys and field managers that each tool leaves on its objects."""


class _ManagedFieldsEntry(WireStruct):
    manager: str = ""


class ManagedObjectMeta(ObjectMeta):
    """An object's metadata, including the names of its field managers."""

    managed_fields: tuple[_ManagedFieldsEntry, ...] = ()


def deployment_tools(metadata: ManagedObjectMeta) -> tuple[str, ...]:
    """Return the names of the tools that manage an object."""
    markers = {*metadata.labels, *metadata.annotations, *(entry.manager for entry in metadata.managed_fields)}
    markers.add(metadata.labels.get("app.kubernetes.io/managed-by", "").lower())
    tools: tuple[str, ...] = interned(tuple(tool for tool, own in _MARKERS_BY_TOOL.items() if own & markers))
    return tools
