"""The VolumeRestrictions plugin: only one pod at a time can use a ReadWriteOncePod claim.

This module also has `ATTACHMENT_PLUGIN`, a similar check for ReadWriteOnce claims that kube-scheduler does not make.
"""

from collections.abc import Iterator, Mapping, Sequence

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.volume_claims import find_claim, pod_claims
from ullage.scheduling.pod_counter import IndexKey, in_namespace
from ullage.scheduling.state import ClusterState


class _ClaimUsers(Record, frozen=True):
    """A `PodCounter` of the pods that use each claim of a namespace, with a column for each claim name."""

    namespace: str

    @property
    def index_keys(self) -> Sequence[IndexKey]:
        return [in_namespace(self.namespace)]

    def contribution(self, pod: Pod) -> Mapping[str, int]:
        return dict.fromkeys(pod.spec.volume_claims, 1)


class ReadWriteOncePodConflict(FilterFailure, frozen=True):
    """Another pod uses one of the pod's ReadWriteOncePod claims. Every node fails."""

    claim: str

    reason = (
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod"
    )
    unresolvable = False

    @property
    def label(self) -> str:
        return f"blocked while another pod uses claim {self.claim}"


class VolumeAttachedElsewhere(ReadWriteOncePodConflict, frozen=True):
    """A pod on another node uses one of the pod's ReadWriteOnce claims, so the volume cannot attach to these nodes."""

    distance = Distance.VOLUME


def pre_filter(state: ClusterState, pod: Pod) -> str:
    """Reject a pod that names a claim that does not exist."""
    for name in pod.spec.volume_claims:
        if not find_claim(state, pod.namespace, name):
            return f'persistentvolumeclaim "{name}" not found'
    return ""


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    for claim in pod_claims(state, pod):
        if "ReadWriteOncePod" in claim.access_modes and state.count(_ClaimUsers(pod.namespace), claim.name).any():
            yield ReadWriteOncePodConflict(state.node_table.all, claim.name)


def attachment_conflicts(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    """Fail the nodes to which one of the pod's ReadWriteOnce volumes cannot attach, because it is in use elsewhere."""
    for claim in pod_claims(state, pod):
        if claim.access_modes != {"ReadWriteOnce"}:
            continue
        users = state.count(_ClaimUsers(pod.namespace), claim.name)
        if users.any():
            yield VolumeAttachedElsewhere(users == 0, claim.name)


ATTACHMENT_PLUGIN = SchedulerPlugin("VolumeAttachment", filter=attachment_conflicts)
"""Not one of kube-scheduler's plugins. The scheduler binds such a pod, which then never starts (Multi-Attach error).

Add this to a profile to ask whether a pod would run, and not only whether it would be scheduled.
"""

PLUGIN = SchedulerPlugin(
    "VolumeRestrictions",
    pre_filter=pre_filter,
    filter=filter_nodes,
    reasons=(r'.*persistentvolumeclaim ".*', r"node\(s\) unavailable due.*"),
)
