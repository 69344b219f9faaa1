"""NodePorts."""

from collections.abc import Iterator, Mapping

from ullage.model.placement import Port
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.scheduling.objection import Objection
from ullage.scheduling.state import EVERY_POD, State

_ANY_ADDRESS = {"", "0.0.0.0"}


class _Listeners(Record, frozen=True):
    port: Port

    shelves = (EVERY_POD,)

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return {"": 1} if any(_clash(self.port, port) for port in pod.spec.host_ports) else {}


def _clash(one: Port, other: Port) -> bool:
    addresses = {one.host_ip, other.host_ip}
    same = (one.host_port, one.protocol) == (other.host_port, other.protocol)
    return same and (len(addresses) == 1 or bool(addresses & _ANY_ADDRESS))


class PortTaken(Objection, frozen=True):
    listeners: _Listeners
    state: State

    reason = "node(s) didn't have free ports for the requested pod ports"
    beyond_preemption = False

    @property
    def label(self) -> str:
        return f"with port {self.listeners.port.host_port} taken"

    def describe(self, node: int) -> str:
        port, holders = self.listeners.port, (pod.key for pod in self.state.pods_on(node) if self.listeners.weigh(pod))
        return f"port {port.host_port}/{port.protocol}: taken by {next(holders, 'another pod')}"


def ports(state: State, pod: Pod) -> Iterator[Objection]:
    for listeners in map(_Listeners, pod.spec.host_ports):
        yield PortTaken(state.count(listeners) > 0, listeners, state)
