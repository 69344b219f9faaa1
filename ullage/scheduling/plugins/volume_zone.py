"""The VolumeZone plugin: a volume with a zone or region label can be used only by nodes in that zone or region."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ullage.model.placement import ZONE
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.columns import Mask
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.volume_claims import bound_volume, bound_volumes, pod_claims
from ullage.scheduling.state import ClusterState

_STABLE_LABEL_BY_BETA_LABEL = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_TOPOLOGY_LABELS = (*_STABLE_LABEL_BY_BETA_LABEL, *_STABLE_LABEL_BY_BETA_LABEL.values())
_ZONE_SEPARATOR = "__"
"""A volume that is replicated over several zones lists them all in one label value."""


class VolumeZoneConflict(FilterFailure, frozen=True):
    """The nodes are outside the zone or region of a claim's volume."""

    claim: str
    requirement: Requirement

    reason = "node(s) had no available volume zone"
    distance = Distance.VOLUME

    @property
    def label(self) -> str:
        return f"outside the zone of claim {self.claim}"

    def describe(self, node: int) -> str:
        return f"claim {self.claim}: its volume needs {self.requirement}"


def pre_filter(state: ClusterState, pod: Pod) -> str:
    """Reject a pod that has a claim that is bound to a volume that does not exist."""
    for claim in pod_claims(state, pod):
        if claim.bound and not bound_volume(state, claim):
            return f'persistentvolume "{claim.volume}" not found'
    return ""


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    for claim, volume in bound_volumes(state, pod):
        for key in _TOPOLOGY_LABELS:
            if key in volume.labels:
                requirement = Requirement(key, "In", tuple(volume.labels[key].split(_ZONE_SEPARATOR)))
                yield VolumeZoneConflict(_nodes_outside(state.node_table, requirement), claim.name, requirement)


def _nodes_outside(node_table: NodeTable, requirement: Requirement) -> Mask:
    """Return the nodes that fail the requirement.

    A node with no topology label at all passes. A node that lacks a beta label is tested by the stable label instead.
    """
    has_any_label: Mask = np.any([node_table.domains(key).labelled for key in _TOPOLOGY_LABELS], axis=0)
    stable_key = _STABLE_LABEL_BY_BETA_LABEL.get(requirement.key, requirement.key)
    matches = np.where(
        node_table.domains(requirement.key).labelled,
        node_table.matching_requirement(requirement),
        node_table.matching_requirement(replace(requirement, key=stable_key)),
    )
    return has_any_label & ~matches


PLUGIN = SchedulerPlugin(
    "VolumeZone",
    pre_filter=pre_filter,
    filter=filter_nodes,
    reasons=(r'persistentvolume "[^"]*" not found', r"node\(s\) had no available volume zone.*"),
)
