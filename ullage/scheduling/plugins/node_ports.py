"""The NodePorts plugin: two pods on one node cannot use the same host port."""

from collections.abc import Iterator, Mapping

from ullage.model.placement import ContainerPort
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.pod_counter import ALL_PODS, POD_COUNT
from ullage.scheduling.state import ClusterState

_ANY_ADDRESS = {"", "0.0.0.0"}


class _PortUsers(Record, frozen=True):
    """A `PodCounter` of the pods that have a host port that conflicts with this one."""

    port: ContainerPort

    index_keys = (ALL_PODS,)

    def contribution(self, pod: Pod) -> Mapping[str, int]:
        return {POD_COUNT: 1} if any(_conflict(self.port, port) for port in pod.spec.host_ports) else {}


def _conflict(first: ContainerPort, second: ContainerPort) -> bool:
    if first.host_port != second.host_port or first.protocol != second.protocol:
        return False
    return first.host_ip == second.host_ip or first.host_ip in _ANY_ADDRESS or second.host_ip in _ANY_ADDRESS


class HostPortInUse(FilterFailure, frozen=True):
    """Another pod on each of the nodes already uses a host port that the pod needs."""

    users: _PortUsers
    state: ClusterState

    reason = "node(s) didn't have free ports for the requested pod ports"
    unresolvable = False

    @property
    def label(self) -> str:
        return f"with port {self.users.port.host_port} taken"

    def describe(self, node: int) -> str:
        port = self.users.port
        pod_keys = (pod.key for pod in self.state.pods_on(node) if self.users.contribution(pod))
        return f"port {port.host_port}/{port.protocol}: taken by {next(pod_keys, 'another pod')}"

    def avoided_by_new_node(self, node: int) -> bool:
        return True


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    for port in pod.spec.host_ports:
        users = _PortUsers(port)
        yield HostPortInUse(state.count(users) > 0, users, state)


PLUGIN = SchedulerPlugin("NodePorts", filter=filter_nodes, reasons=(r"node\(s\) didn't have free ports.*",))
