"""Records of KubeVirt's objects, with the fields that decide how much quota a virtual machine (VM) is charged."""

from enum import StrEnum

from ullage.model.quantity import Amount
from ullage.model.record import Object, Record
from ullage.model.resources import Amounts


class VmFeature(StrEnum):
    """A feature of a VM for which KubeVirt gives the VM's pod extra memory."""

    GRAPHICS = "graphics"
    PASSTHROUGH = "passthrough"
    DOWNWARD_METRICS = "downward metrics"
    ENCRYPTION = "encryption"
    TPM = "tpm"
    PINNED = "pinned"


class VmSize(Record, frozen=True):
    """The CPU and memory of a VM's guest. Each is None if it is not stated."""

    cpu: Amount | None
    memory: Amount | None


class VirtualMachineInstance(Object, frozen=True):
    """A running VM. KubeVirt runs it inside a pod, which is called its launcher."""

    uid: str
    node: str
    requests: Amounts
    limits: Amounts
    guest: VmSize
    """The size that the spec asks for: the domain's CPU topology and guest memory."""
    current: VmSize
    """The size that the status reports. It differs from `guest` while CPU or memory is being hot-plugged."""
    features: frozenset[VmFeature]
    exec_probes: int
    """The number of probes that run a command in the guest."""
    bindings: frozenset[str]
    """The names of the network binding plugins that the VM uses."""
    architecture: str


class VirtualMachineInstanceMigration(Object, frozen=True):
    """The live migration of a VM to another node."""

    uid: str
    machine: str
    """The name of the VirtualMachineInstance."""
    phase: str


class KubeVirt(Object, frozen=True):
    """The `KubeVirt` object, which holds the settings of a KubeVirt installation."""

    leaving: bool
    """Whether the installation is being deleted."""
    overhead_ratio: str
    """The factor by which each VM's memory overhead is multiplied, as written."""
    binding_memory: Amounts
    """The extra memory that each network binding plugin needs, by the plugin's name."""


# Names from the first release.
Feature = VmFeature
Machine = VirtualMachineInstance
Migration = VirtualMachineInstanceMigration
Size = VmSize
