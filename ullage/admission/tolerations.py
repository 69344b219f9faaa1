"""The PodTolerationRestriction plugin: a namespace's annotations give its new pods tolerations, and limit them."""

from collections.abc import Iterable

from msgspec import DecodeError
from msgspec.structs import replace

from ullage.admission.annotations import (
    ALLOWED_TOLERATIONS_ANNOTATION,
    DEFAULT_TOLERATIONS_ANNOTATION,
    annotated_namespaces,
    namespace_annotation,
)
from ullage.admission.detection import AKS, Detection, from_settings, managed_provider, newest
from ullage.admission.optional_plugin import OptionalPluginCheck, PluginEffect
from ullage.framework.evaluation import Evaluation
from ullage.model.placement import Toleration
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.wire import decode

_ANNOTATIONS = (DEFAULT_TOLERATIONS_ANNOTATION, ALLOWED_TOLERATIONS_ANNOTATION)
_CONFLICT = "pod tolerations (possibly merged with namespace default tolerations) conflict with its namespace whitelist"
_AUTOMATIC_PREFIX = "node.kubernetes.io/"
"""Kubernetes itself adds tolerations with such keys. A list without them would allow no pod, so they aren't checked."""


class PodTolerationRestrictionCheck(OptionalPluginCheck):
    """Adds the namespace's default tolerations to a new pod, and refuses a toleration that it does not allow."""

    name = "PodTolerationRestriction"

    @staticmethod
    def is_needed(evaluation: Evaluation) -> bool:
        """Return whether any namespace has one of the plugin's annotations."""
        return any(annotated_namespaces(evaluation.snapshot, key) for key in _ANNOTATIONS)

    @staticmethod
    def detect(evaluation: Evaluation) -> Detection:
        setting = evaluation.assumptions.control_plane.admission_plugins.pod_toleration_restriction
        if setting is not None:
            return from_settings(setting)
        if provider := evaluation.memoize(managed_provider):
            return Detection(provider == AKS, f"the nodes are {provider}'s")
        snapshot = evaluation.snapshot
        namespaces = annotated_namespaces(snapshot, DEFAULT_TOLERATIONS_ANNOTATION)
        with_defaults = [name for name in namespaces if default_tolerations(snapshot, name)]
        if witness := newest(pod for name in with_defaults for pod in snapshot.pods.group(name).values()):
            if _missing_defaults(snapshot, witness):
                return Detection(False, f"the pod {witness.key} lacks its namespace's tolerations")
            return Detection(True, f"the pod {witness.key} has its namespace's tolerations")
        if PodTolerationRestrictionCheck.is_needed(evaluation):
            return Detection(None, "a namespace asks for it, but no pod or node shows whether it runs")
        return Detection(False, "that is Kubernetes' default, and no namespace asks for it")

    def concerns(self, pod: Pod) -> bool:
        return any(namespace_annotation(self.evaluation.snapshot, pod.namespace, key) for key in _ANNOTATIONS)

    def effect_on(self, pod: Pod) -> PluginEffect | None:
        snapshot = self.evaluation.snapshot
        allowed = _tolerations_in(snapshot, pod.namespace, ALLOWED_TOLERATIONS_ANNOTATION)
        if allowed is None or _tolerations_in(snapshot, pod.namespace, DEFAULT_TOLERATIONS_ANNOTATION) is None:
            description = f"reads the tolerations in the annotations of {pod.namespace}"
            return PluginEffect(pod, description, not_evaluated=f"the tolerations of {pod.namespace} are not valid")
        added = _missing_defaults(snapshot, pod)
        tolerations = pod.spec.tolerations + added
        forbidden = [toleration for toleration in tolerations if not _is_allowed(toleration, allowed)]
        if allowed and forbidden:
            description = f"refuses the toleration for {_keys(forbidden)}, which {pod.namespace} does not allow"
            return PluginEffect(pod, description, refusal=_CONFLICT)
        if not added:
            return None
        changed = replace(pod, spec=replace(pod.spec, tolerations=tolerations))
        return PluginEffect(changed, f"adds the toleration for {_keys(added)} of the namespace {pod.namespace}")

    def strict_and_lenient(self, unchanged: Pod, changed: Pod) -> tuple[Pod, Pod]:
        return unchanged, changed


def default_tolerations(snapshot: Snapshot, namespace: str) -> tuple[Toleration, ...]:
    """Return the tolerations that a namespace's annotation gives its pods."""
    return _tolerations_in(snapshot, namespace, DEFAULT_TOLERATIONS_ANNOTATION) or ()


def _tolerations_in(snapshot: Snapshot, namespace: str, key: str) -> tuple[Toleration, ...] | None:
    """Return the tolerations in a namespace's annotation, or None if it is not a JSON list of tolerations."""
    text = namespace_annotation(snapshot, namespace, key)
    try:
        return decode(text.encode(), tuple[Toleration, ...]) if text else ()
    except (DecodeError, RecursionError):
        return None


def _missing_defaults(snapshot: Snapshot, pod: Pod) -> tuple[Toleration, ...]:
    own = pod.spec.tolerations
    defaults = default_tolerations(snapshot, pod.namespace)
    return tuple(default for default in defaults if not any(_covers(toleration, default) for toleration in own))


def _is_allowed(toleration: Toleration, allowed: tuple[Toleration, ...]) -> bool:
    return toleration.key.startswith(_AUTOMATIC_PREFIX) or any(_covers(entry, toleration) for entry in allowed)


def _covers(wide: Toleration, narrow: Toleration) -> bool:
    """Return whether the first toleration tolerates all that the second does."""
    if wide.key not in ("", narrow.key) or wide.effect not in ("", narrow.effect):
        return False
    seconds = narrow.toleration_seconds
    if wide.toleration_seconds is not None and (seconds is None or seconds > wide.toleration_seconds):
        return False
    return wide.operator == "Exists" or (narrow.operator != "Exists" and wide.value == narrow.value)


def _keys(tolerations: Iterable[Toleration]) -> str:
    return ", ".join(toleration.key or "every taint" for toleration in tolerations)
