"""Which deployment tools look after an object, by the marks that they leave on it."""

from ullage.model.wire import ObjectMeta, WireStruct, interned

_MARKS = {
    "Helm": {"meta.helm.sh/release-name", "helm.sh/chart", "helm"},
    "Argo CD": {"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd-controller"},
    "Flux": {"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name", "kustomize-controller"},
}


class _Writer(WireStruct):
    manager: str = ""


class ManagedObjectMeta(ObjectMeta):
    managed_fields: tuple[_Writer, ...] = ()


def deployment_tools(metadata: ManagedObjectMeta) -> tuple[str, ...]:
    marks = {*metadata.labels, *metadata.annotations, *(writer.manager for writer in metadata.managed_fields)}
    marks.add(metadata.labels.get("app.kubernetes.io/managed-by", "").lower())
    found: tuple[str, ...] = interned(tuple(tool for tool, own in _MARKS.items() if own & marks))
    return found
