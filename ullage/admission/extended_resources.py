"""The ExtendedResourceToleration plugin: a pod that requests a GPU or the like tolerates the taint of that name."""

from msgspec.structs import replace

from ullage.admission.detection import Detection, from_settings, managed_provider, newest
from ullage.admission.optional_plugin import OptionalPluginCheck, PluginEffect
from ullage.framework.evaluation import Evaluation
from ullage.model.placement import Taint, Toleration
from ullage.model.pod import Pod, PodSpec

_DEFAULT_TOLERATION = Toleration("node.kubernetes.io/unreachable", "Exists", effect="NoExecute", toleration_seconds=300)
"""The API server appends this to a pod's own tolerations, just before the plugin runs."""


class ExtendedResourceTolerationCheck(OptionalPluginCheck):
    """Gives a new pod a toleration for each extended resource that it requests."""

    name = "ExtendedResourceToleration"

    @staticmethod
    def is_needed(evaluation: Evaluation) -> bool:
        """Return whether any node has a taint that the plugin could make a pod tolerate."""
        return bool(evaluation.memoize(_resource_taints))

    @staticmethod
    def detect(evaluation: Evaluation) -> Detection:
        setting = evaluation.assumptions.control_plane.admission_plugins.extended_resource_toleration
        if setting is not None:
            return from_settings(setting)
        pods = _pods_with_extended_resources(evaluation)
        if witness := newest(pod for pod in pods if _lacks_toleration(pod.spec) or _was_given_toleration(pod.spec)):
            if _lacks_toleration(witness.spec):
                return Detection(False, f"the pod {witness.key} did not get its toleration")
            return Detection(True, f"the pod {witness.key} got its toleration")
        if provider := evaluation.memoize(managed_provider):
            return Detection(True, f"the nodes are {provider}'s")
        if pods:
            return Detection(None, "existing pods have such tolerations, but their authors may have written them")
        return Detection(False, "that is Kubernetes' default, and no node is marked by GKE, EKS or AKS")

    def concerns(self, pod: Pod) -> bool:
        return any(taint.key in pod.requests for taint in self.evaluation.memoize(_resource_taints))

    def effect_on(self, pod: Pod) -> PluginEffect | None:
        spec = pod.spec
        added = tuple(toleration for toleration in _plugin_tolerations(spec) if toleration not in spec.tolerations)
        if not added:
            return None
        taints = self.evaluation.memoize(_resource_taints)
        untolerated = {taint.key for taint in taints if not spec.tolerates(taint)}
        keys = [toleration.key for toleration in added if toleration.key in untolerated]
        if not keys:
            return None
        changed = replace(pod, spec=replace(spec, tolerations=spec.tolerations + added))
        return PluginEffect(changed, f"adds a toleration for {', '.join(keys)}")

    def strict_and_lenient(self, unchanged: Pod, changed: Pod) -> tuple[Pod, Pod]:
        return unchanged, changed


def _is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def _resource_taints(evaluation: Evaluation) -> set[Taint]:
    """Return the nodes' NoSchedule taints whose keys could be the names of extended resources."""
    taints = {taint for node in evaluation.snapshot.nodes.values() for taint in node.taints}
    return {taint for taint in taints if taint.effect == "NoSchedule" and _is_extended(taint.key)}


def _plugin_tolerations(spec: PodSpec) -> list[Toleration]:
    """Return the tolerations that the plugin makes sure a pod has."""
    resources = {resource for container in spec.containers + spec.init_containers for resource in container.requests}
    return [Toleration(resource, "Exists", effect="NoSchedule") for resource in sorted(filter(_is_extended, resources))]


def _pods_with_extended_resources(evaluation: Evaluation) -> list[Pod]:
    is_extended_by_spec: dict[int, bool] = {}
    pods = []
    for pod in evaluation.snapshot.pods:
        spec_id = id(pod.spec)  # Replicas share one spec.
        if spec_id not in is_extended_by_spec:
            is_extended_by_spec[spec_id] = any(map(_is_extended, pod.requests))
        if is_extended_by_spec[spec_id]:
            pods.append(pod)
    return pods


def _lacks_toleration(spec: PodSpec) -> bool:
    return any(toleration not in spec.tolerations for toleration in _plugin_tolerations(spec))


def _was_given_toleration(spec: PodSpec) -> bool:
    """Return whether one of the plugin's tolerations comes after the default one, where no author could have put it."""
    if _DEFAULT_TOLERATION not in spec.tolerations or spec.runtime_class:  # A RuntimeClass appends tolerations too.
        return False
    appended = spec.tolerations[spec.tolerations.index(_DEFAULT_TOLERATION) :]
    return any(toleration in appended for toleration in _plugin_tolerations(spec))
