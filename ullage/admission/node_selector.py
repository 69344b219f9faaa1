"""The PodNodeSelector plugin: a namespace's annotation adds a node selector to each of its new pods."""

import re

from msgspec.structs import replace

from ullage.admission.annotations import NODE_SELECTOR_ANNOTATION, annotated_namespaces, namespace_annotation
from ullage.admission.detection import AKS, Detection, from_settings, managed_provider, newest
from ullage.admission.optional_plugin import OptionalPluginCheck, PluginEffect
from ullage.framework.evaluation import Evaluation
from ullage.model.pod import Pod
from ullage.model.record import Labels
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import WORKLOAD_KINDS

_TERM = re.compile(r"\s*(?P<key>[\w./-]+)\s*=\s*(?P<value>[\w.-]*)\s*", re.ASCII)
_CONFLICT = "pod node label selector conflicts with its namespace node label selector"


class PodNodeSelectorCheck(OptionalPluginCheck):
    """Adds the namespace's node selector to a new pod, and refuses a pod whose own selector contradicts it."""

    name = "PodNodeSelector"

    @staticmethod
    def is_needed(evaluation: Evaluation) -> bool:
        """Return whether any namespace has the plugin's annotation."""
        return bool(annotated_namespaces(evaluation.snapshot, NODE_SELECTOR_ANNOTATION))

    @staticmethod
    def detect(evaluation: Evaluation) -> Detection:
        setting = evaluation.assumptions.control_plane.admission_plugins.pod_node_selector
        if setting is not None:
            return from_settings(setting)
        snapshot = evaluation.snapshot
        namespaces = annotated_namespaces(snapshot, NODE_SELECTOR_ANNOTATION)
        selectors = {name: selector for name in namespaces if (selector := namespace_node_selector(snapshot, name))}
        pods = [pod for name in selectors for pod in snapshot.pods.group(name).values()]
        selected = [pod for pod in pods if selectors[pod.namespace].items() <= pod.spec.node_selector.items()]
        if witness := newest(pod for pod in selected if _has_more_than_its_template(snapshot, pod)):
            return Detection(True, f"the pod {witness.key} got its namespace's node selector")
        # The other pods prove less. One may have the selector from its author, or be older than the annotation.
        if provider := evaluation.memoize(managed_provider):
            return Detection(provider == AKS, f"the nodes are {provider}'s")
        if witness := newest(pods):
            if witness in selected:
                return Detection(True, f"the pod {witness.key} has its namespace's node selector")
            return Detection(False, f"the pod {witness.key} lacks its namespace's node selector")
        if namespaces:
            return Detection(None, "a namespace asks for it, but no pod or node shows whether it runs")
        return Detection(False, "that is Kubernetes' default, and no namespace asks for it")

    def concerns(self, pod: Pod) -> bool:
        return bool(namespace_annotation(self.evaluation.snapshot, pod.namespace, NODE_SELECTOR_ANNOTATION))

    def effect_on(self, pod: Pod) -> PluginEffect | None:
        annotation = namespace_annotation(self.evaluation.snapshot, pod.namespace, NODE_SELECTOR_ANNOTATION)
        if not annotation:
            return None
        selector = _parse_annotation(annotation)
        if selector is None:
            description = f"refuses all pods in {pod.namespace}, whose {NODE_SELECTOR_ANNOTATION} is not valid"
            return PluginEffect(pod, description, refusal=_invalid_selector_message(annotation))
        own = pod.spec.node_selector
        if selector.items() <= own.items():
            return None
        wanted = ",".join(f"{key}={value}" for key, value in selector.items())
        changed = replace(pod, spec=replace(pod.spec, node_selector={**own, **selector}))
        effect = PluginEffect(changed, f"adds the node selector {wanted} of the namespace {pod.namespace}")
        conflicts = ",".join(f"{key}={own[key]}" for key, value in selector.items() if own.get(key, value) != value)
        if not conflicts:
            return effect
        if not pod.spec.is_template:
            # The pod that this one replaces may have got its selector from an earlier value of the annotation.
            unknown = (
                f"whether the template of {pod.namespace}/{pod.workload} has the node selector {conflicts}. If it "
                f"does, {self.name} refuses its new pods, because their namespace now requires {wanted}"
            )
            return effect._replace(not_evaluated=unknown)
        description = f"refuses the node selector {conflicts}, as {pod.namespace} requires {wanted}"
        return PluginEffect(pod, description, refusal=_CONFLICT)

    def strict_and_lenient(self, unchanged: Pod, changed: Pod) -> tuple[Pod, Pod]:
        return changed, unchanged


def namespace_node_selector(snapshot: Snapshot, namespace: str) -> Labels:
    """Return the node selector in a namespace's annotation. It is empty if there is none, or if it is not valid."""
    return _parse_annotation(namespace_annotation(snapshot, namespace, NODE_SELECTOR_ANNOTATION)) or {}


def _parse_annotation(text: str) -> Labels | None:
    """Return the labels in text such as `pool=small, zone=a`, or None if the text has another form."""
    labels = {}
    for term in text.split(","):
        match = _TERM.fullmatch(term)
        if not match:
            return None
        labels[match["key"]] = match["value"]
    return labels


def _invalid_selector_message(annotation: str) -> str:
    """Return the API server's message, which shows the first bad term as Go prints a list."""
    term = next(term for term in annotation.split(",") if not _TERM.fullmatch(term))
    return f"invalid selector: [{term.replace('=', ' ')}]"


def _has_more_than_its_template(snapshot: Snapshot, pod: Pod) -> bool:
    """Return whether a pod has its namespace's node selector although its controller's template is known to lack it."""
    owner = pod.controller
    if owner is None or owner.full_kind not in WORKLOAD_KINDS:
        return False
    workload = snapshot.index(owner.full_kind).get(pod.namespace, owner.name)
    if workload is None or workload.template is None:
        return False
    return not namespace_node_selector(snapshot, pod.namespace).items() <= workload.template.spec.node_selector.items()
