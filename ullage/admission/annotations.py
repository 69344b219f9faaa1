"""The annotations by which a namespace configures admission plugins."""

from ullage.model.snapshot import Snapshot

NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
DEFAULT_TOLERATIONS_ANNOTATION = "scheduler.alpha.kubernetes.io/defaultTolerations"
ALLOWED_TOLERATIONS_ANNOTATION = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
ADMISSION_ANNOTATIONS = (NODE_SELECTOR_ANNOTATION, DEFAULT_TOLERATIONS_ANNOTATION, ALLOWED_TOLERATIONS_ANNOTATION)


def namespace_annotation(snapshot: Snapshot, name: str, key: str) -> str:
    """Return the value of a namespace's annotation, or the empty string."""
    namespace = snapshot.namespaces.get(name)
    return namespace.annotations.get(key, "") if namespace else ""


def annotated_namespaces(snapshot: Snapshot, key: str) -> list[str]:
    """Return the names of the namespaces in which the annotation has a value."""
    return [namespace.name for namespace in snapshot.namespaces.values() if namespace.annotations.get(key)]
