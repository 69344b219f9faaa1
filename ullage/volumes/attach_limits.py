"""The NodeVolumeLimits plugin: each CSI driver can attach only so many volumes to a node, as its CSINode says."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState
from ullage.model.unread import why_unread
from ullage.scheduling.columns import Column, column, positions
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.pod_counter import ALL_PODS, POD_COUNT
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import CSI_DRIVER, PERSISTENT_VOLUME_CLAIM
from ullage.volumes.disks import attachments_by_node, count_volumes, node_disks, pod_disks
from ullage.volumes.kinds import CSI_NODE, VOLUME_ATTACHMENT

_NAME = "NodeVolumeLimits"
_NO_LIMIT = 2**31


class _Volumes(Record, frozen=True):
    """A `PodCounter` of the pods' volumes. It counts a shared volume several times, so it is only an upper bound."""

    index_keys = (ALL_PODS,)

    def contribution(self, pod: Pod) -> Mapping[str, int]:
        volumes = count_volumes(pod)
        return {POD_COUNT: volumes} if volumes else {}


class _Attachments(NamedTuple):
    """One driver's attachments on one node."""

    limit: int
    of_pods: int
    left_attached: int
    wanted: int
    """How many more the pod needs. A disk that another pod on the node uses needs none."""


class AttachLimitReached(FilterFailure, frozen=True):
    """A CSI driver can't attach the pod's volumes to the nodes, because they would have more than its limit."""

    driver: str
    by_node: Mapping[int, _Attachments]

    reason = "node(s) exceed max volume count"
    report_group = _NAME
    distance = Distance.FULL_STORAGE
    unresolvable = False

    @property
    def label(self) -> str:
        return f"at the attach limit of {self.driver}"

    def describe(self, node: int) -> str:
        limit, of_pods, left_attached, wanted = self.by_node[node]
        text = f"{self.driver} volumes: wants {wanted}, {of_pods + left_attached} of {limit} attached"
        if left_attached:
            text += f", {left_attached} of them for no pod"
        return text

    def avoided_by_new_node(self, node: int) -> bool:
        return self.by_node[node].wanted <= self.by_node[node].limit


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not count_volumes(pod) or not state.snapshot.index(CSI_NODE).groups:
        return
    for driver, handles in pod_disks(state.snapshot, [pod]).items():
        limits = _limits(state, driver)
        upper_bound = state.count(_Volumes()) + _attachment_counts(state) + len(handles)
        over_limit = {}
        for node in positions(upper_bound > limits):
            disks = node_disks(state, node)
            in_use = disks.of_pods.get(driver, set())
            left_attached = len(disks.left_attached.get(driver, ()))
            wanted = len(handles - in_use)
            if wanted and len(in_use) + left_attached + wanted > limits[node]:
                over_limit[node] = _Attachments(int(limits[node]), len(in_use), left_attached, wanted)
        nodes = state.node_table.none.copy()
        nodes[list(over_limit)] = True
        yield AttachLimitReached(nodes, driver, over_limit)


def _limits(state: ClusterState, driver: str) -> Column:
    """Return the driver's limit on each node. A node that a simulation adds has the limit of its original."""

    def find() -> Column:
        by_name = state.snapshot.index(CSI_NODE).group("")
        csi_nodes = (by_name.get(node.copy_of or node.name) for node in state.node_table.nodes)
        return column(node.attach_limits.get(driver, _NO_LIMIT) if node else _NO_LIMIT for node in csi_nodes)

    return state.memoize((_NAME, driver, state.node_table), find)


def _attachment_counts(state: ClusterState) -> Column:
    def count() -> Column:
        attachments = attachments_by_node(state)
        return column(len(attachments.get(node.name, ())) for node in state.node_table.nodes)

    return state.memoize((_NAME, state.node_table), count)


def not_evaluated(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Report what is missing to count the pod's disks. A pod without such a disk needs none of it."""
    if not count_volumes(pod):
        return
    for driver in pod_disks(snapshot, [pod]):
        for why in _why_limit_is_unknown(snapshot, driver):
            yield f"the attach limit of {driver}: {why}"


def _why_limit_is_unknown(snapshot: Snapshot, driver: str) -> Iterator[str]:
    status = snapshot.sync_status(CSI_NODE)
    if status.has_data:
        if any(driver in node.attach_limits for node in snapshot.index(CSI_NODE)):
            yield from why_unread(snapshot, [VOLUME_ATTACHMENT, PERSISTENT_VOLUME_CLAIM])
    elif status.state is not SyncState.ABSENT:
        yield from why_unread(snapshot, [CSI_NODE])
    elif _may_have_limit(snapshot, driver):
        yield f"{status.problem}; dump csinodes and volumeattachments too"


def _may_have_limit(snapshot: Snapshot, driver: str) -> bool:
    """Return False for a driver that attaches nothing, as one for a network file system does."""
    record = snapshot.index(CSI_DRIVER).get("", driver)
    return record is None or record.needs_attachment is not False


PLUGIN = SchedulerPlugin(
    _NAME,
    filter=filter_nodes,
    not_evaluated=not_evaluated,
    reasons=(r"node\(s\) exceed max volume count",),
    kinds=(CSI_NODE,),
    runs_after="VolumeRestrictions",
)
