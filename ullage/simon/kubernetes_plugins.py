"""Kubernetes' own plugins, by the names that they have in Simon's profiles."""

from ullage.scheduling.plugins import affinity, images, ports, resources, selection, spread, taints, volumes
from ullage.scheduling.profile import Filter, Score

SCORES: dict[str, Score] = {
    "NodeResourcesBalancedAllocation": resources.balance,
    "NodeResourcesLeastAllocated": resources.ScoringStrategy(),
    "NodeResourcesMostAllocated": resources.ScoringStrategy(most_allocated=True),
    "ImageLocality": images.score,
    "InterPodAffinity": affinity.score,
    "NodeAffinity": selection.score,
    "TaintToleration": taints.score,
    "PodTopologySpread": spread.score,
}
FILTERS: dict[str, Filter] = {
    "NodeName": selection.node_name,
    "NodeUnschedulable": taints.cordon,
    "TaintToleration": taints.taints,
    "NodeAffinity": selection.affinity,
    "NodePorts": ports.ports,
    "NodeResourcesFit": resources.fit,
    "VolumeBinding": volumes.volumes,
    "PodTopologySpread": spread.spread,
    "InterPodAffinity": affinity.affinity,
}
