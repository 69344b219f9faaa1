"""Tells from its contents whether an object of a kind that Ullage does not model may lead to pods."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import msgspec

from ullage.sources.objects import RawObject


class PodSigns(Enum):
    """What speaks for or against an object making pods."""

    MAKES_NONE = auto()
    """Its kind is known to make no pods."""
    NO_SIGN = auto()
    """Its kind is not known, and nothing in it describes a pod."""
    MAY_MAKE_PODS = auto()


_KINDS_WITHOUT_PODS = {
    "argoproj.io": {
        *("AnalysisTemplate", "ClusterAnalysisTemplate", "AppProject"),
        *("WorkflowTemplate", "ClusterWorkflowTemplate"),
    },
    "keda.sh": {"TriggerAuthentication", "ClusterTriggerAuthentication"},
    "monitoring.coreos.com": {
        *("ServiceMonitor", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig", "AlertmanagerConfig"),
    },
}
_GROUPS_WITHOUT_PODS = {
    *("apiextensions.k8s.io", "admissionregistration.k8s.io", "autoscaling.k8s.io"),
    *("cert-manager.io", "trust.cert-manager.io", "external-secrets.io", "bitnami.com", "secrets-store.csi.x-k8s.io"),
    *("networking.istio.io", "security.istio.io", "telemetry.istio.io", "policy.linkerd.io", "linkerd.io"),
    *("traefik.io", "traefik.containo.us", "projectcontour.io", "configuration.konghq.com", "route.openshift.io"),
    *("cilium.io", "projectcalico.org", "crd.projectcalico.org", "metallb.io", "k8s.cni.cncf.io"),
    *("cloud.google.com", "networking.gke.io", "monitoring.googleapis.com", "elbv2.k8s.aws"),
    *("kyverno.io", "constraints.gatekeeper.sh", "templates.gatekeeper.sh", "source.toolkit.fluxcd.io"),
}
_KINDS_WITH_PODS = {
    "argoproj.io": {"Application", "ApplicationSet", "Workflow", "CronWorkflow", "EventBus", "EventSource", "Sensor"},
    "helm.cattle.io": {"HelmChart"},
    "helm.toolkit.fluxcd.io": {"HelmRelease"},
    "kubevirt.io": {"VirtualMachine", "VirtualMachineInstance", "VirtualMachineInstanceReplicaSet"},
    "kustomize.toolkit.fluxcd.io": {"Kustomization"},
    "monitoring.coreos.com": {"Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"},
    "operators.coreos.com": {"Subscription"},
    "pool.kubevirt.io": {"VirtualMachinePool"},
    "tekton.dev": {"PipelineRun", "TaskRun"},
}
"""Kinds that make pods even when nothing in them describes one."""
_FIELDS_ABOUT_PODS = {
    *("replicas", "replicaCount", "instances", "members", "nodeSets", "clusterSize"),
    *("image", "imageName", "container", "podTemplate", "podSpec", "nodeSelector", "tolerations", "affinity"),
    *("volumeClaimTemplate", "volumeClaimTemplates"),
}
"""The fields in which operators commonly let a user describe the pods that they run."""


def pod_signs(raw: RawObject) -> PodSigns:
    """Return whether applying the object may lead to pods."""
    group = raw.group or ""
    if group in _GROUPS_WITHOUT_PODS or raw.kind in _KINDS_WITHOUT_PODS.get(group, ()):
        return PodSigns.MAKES_NONE
    mappings = list(_mappings_in(msgspec.json.decode(raw.document)))
    if raw.kind in _KINDS_WITH_PODS.get(group, ()) or any(map(_is_pod_spec, mappings)):
        return PodSigns.MAY_MAKE_PODS
    is_built_in = "." not in group or group.endswith(".k8s.io")
    if is_built_in:
        return PodSigns.MAKES_NONE
    return PodSigns.MAY_MAKE_PODS if any(map(_describes_pods, mappings)) else PodSigns.NO_SIGN


def _mappings_in(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the mappings at any depth of an object, except in its metadata and its status."""
    pending: list[object] = [{key: value for key, value in document.items() if key not in ("metadata", "status")}]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _is_pod_spec(mapping: dict[str, Any]) -> bool:
    containers = mapping.get("containers")
    return isinstance(containers, list) and any(isinstance(container, dict) for container in containers)


def _describes_pods(mapping: dict[str, Any]) -> bool:
    resources = mapping.get("resources")
    has_requests = isinstance(resources, dict) and ("requests" in resources or "limits" in resources)
    return has_requests or not _FIELDS_ABOUT_PODS.isdisjoint(mapping)
