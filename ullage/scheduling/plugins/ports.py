"""NodePorts."""

from collections.abc import Iterator, Mapping

from ullage.model.placement import ContainerPort
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.state import ALL_PODS, ClusterState

_ANY_ADDRESS = {"", "0.0.0.0"}


class _Listeners(Record, frozen=True):
    port: ContainerPort

    shelves = (ALL_PODS,)

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return {"": 1} if any(_clash(self.port, port) for port in pod.spec.host_ports) else {}


def _clash(one: ContainerPort, other: ContainerPort) -> bool:
    addresses = {one.host_ip, other.host_ip}
    same = (one.host_port, one.protocol) == (other.host_port, other.protocol)
    return same and (len(addresses) == 1 or bool(addresses & _ANY_ADDRESS))


class HostPortInUse(FilterFailure, frozen=True):
    listeners: _Listeners
    state: ClusterState

    reason = "node(s) didn't have free ports for the requested pod ports"
    unresolvable = False

    @property
    def label(self) -> str:
        return f"with port {self.listeners.port.host_port} taken"

    def describe(self, node: int) -> str:
        port, holders = self.listeners.port, (pod.key for pod in self.state.pods_on(node) if self.listeners.weigh(pod))
        return f"port {port.host_port}/{port.protocol}: taken by {next(holders, 'another pod')}"


def ports(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    for listeners in map(_Listeners, pod.spec.host_ports):
        yield HostPortInUse(state.count(listeners) > 0, listeners, state)
