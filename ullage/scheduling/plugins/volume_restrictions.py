"""The VolumeRestrictions plugin: only one pod at a time can use a ReadWriteOncePod claim.

Nor can two pods on one node write to the same disk, if they name it without a claim.

This module also has `ATTACHMENT_PLUGIN`, a similar check for ReadWriteOnce claims that kube-scheduler does not make.
"""

from collections.abc import Iterator, Mapping, Sequence

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.storage import InlineDisk
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.volume_claims import find_claim, pod_claims
from ullage.scheduling.pod_counter import ALL_PODS, POD_COUNT, IndexKey, in_namespace
from ullage.scheduling.state import ClusterState


class _ClaimUsers(Record, frozen=True):
    """A `PodCounter` of the pods that use each claim of a namespace, with a column for each claim name."""

    namespace: str

    @property
    def index_keys(self) -> Sequence[IndexKey]:
        return [in_namespace(self.namespace)]

    def contribution(self, pod: Pod) -> Mapping[str, int]:
        return dict.fromkeys(pod.spec.volume_claims, 1)


class _DiskUsers(Record, frozen=True):
    """A `PodCounter` of the pods whose use of a disk conflicts with this one."""

    wanted: InlineDisk

    index_keys = (ALL_PODS,)

    def contribution(self, pod: Pod) -> Mapping[str, int]:
        for used in pod.spec.inline_disks or ():
            both_only_read = used.read_only and self.wanted.read_only
            if not both_only_read and set(used.lock_names).intersection(self.wanted.lock_names):
                return {POD_COUNT: 1}
        return {}


class DiskConflict(FilterFailure, frozen=True):
    """Another pod on each of the nodes uses a disk that the pod names."""

    disk: str

    reason = "node(s) had no available disk"
    unresolvable = False

    @property
    def label(self) -> str:
        return f"with disk {self.disk} in use by another pod"

    def describe(self, node: int) -> str:
        return f"disk {self.disk}: another pod on the node uses it"

    def avoided_by_new_node(self, node: int) -> bool:
        return True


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
    for inline in pod.spec.inline_disks or ():
        if inline.lock_names:
            yield DiskConflict(state.count(_DiskUsers(inline)) > 0, inline.disk.handle)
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
    reasons=(
        r'persistentvolumeclaim "[^"]*" not found',
        r"node\(s\) unavailable due to PersistentVolumeClaim with ReadWriteOncePod .*",
        r"node\(s\) had no available disk",
    ),
)
