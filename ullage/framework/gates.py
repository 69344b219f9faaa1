"""kube-scheduler's SchedulingGates plugin, for the gates that no other check knows how to remove."""

from collections.abc import Collection, Container

from ullage.framework.check import PodCheck
from ullage.framework.status import SUCCESS, Code, ExtensionPoint, Status
from ullage.model.pod import Pod


class SchedulingGatesCheck(PodCheck):
    """Stops a pod that has a scheduling gate of a controller that Ullage does not model."""

    name = "SchedulingGates"
    title = "Gates"
    point = ExtensionPoint.PRE_ENQUEUE

    def __init__(self, modelled_gates: Container[str]) -> None:
        self._modelled_gates = modelled_gates

    def check(self, pod: Pod) -> Status:
        if gates := [gate for gate in pod.spec.gates if gate not in self._modelled_gates]:
            return Status(Code.GATED, f"waits for its scheduling gates: {', '.join(gates)}")
        return SUCCESS

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False
