"""kube-scheduler's own filters and scores, under the plugin names that Simon's scheduler configs use.

Simon is built on Kubernetes 1.20, where LeastAllocated and MostAllocated were still plugins of their own.
"""

from ullage.scheduling.plugin import SchedulerPlugin, Score
from ullage.scheduling.plugins import (
    image_locality,
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_balanced_allocation,
    node_resources_fit,
    node_unschedulable,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

SCORES: dict[str, Score] = {
    "NodeResourcesBalancedAllocation": node_resources_balanced_allocation.score_nodes,
    "NodeResourcesLeastAllocated": node_resources_fit.ScoringStrategy(),
    "NodeResourcesMostAllocated": node_resources_fit.ScoringStrategy(most_allocated=True),
    "ImageLocality": image_locality.score_nodes,
    "InterPodAffinity": inter_pod_affinity.score_nodes,
    "NodeAffinity": node_affinity.score_nodes,
    "TaintToleration": taint_toleration.score_nodes,
    "PodTopologySpread": pod_topology_spread.score_nodes,
}

FILTERS: dict[str, list[SchedulerPlugin]] = {
    "NodeName": [node_name.PLUGIN],
    "NodeUnschedulable": [node_unschedulable.PLUGIN],
    "TaintToleration": [taint_toleration.PLUGIN],
    "NodeAffinity": [node_affinity.PLUGIN],
    "NodePorts": [node_ports.PLUGIN],
    "NodeResourcesFit": [node_resources_fit.PLUGIN],
    "VolumeBinding": [volume_restrictions.PLUGIN, volume_binding.PLUGIN, volume_zone.PLUGIN],
    "PodTopologySpread": [pod_topology_spread.PLUGIN],
    "InterPodAffinity": [inter_pod_affinity.PLUGIN],
}
"""For each filter that a config can disable, the plugins whose filters that turns off."""
