"""KubeVirt's objects, as far as AAQ's VM calculator reads them."""

from enum import StrEnum

from ullage.model.quantity import Amount
from ullage.model.record import Object, Record
from ullage.model.resources import Amounts


class VmFeature(StrEnum):
    """What costs a launcher memory."""

    GRAPHICS = "graphics"
    PASSTHROUGH = "passthrough"
    DOWNWARD_METRICS = "downward metrics"
    ENCRYPTION = "encryption"
    TPM = "tpm"
    PINNED = "pinned"


class VmSize(Record, frozen=True):
    cpu: Amount | None
    memory: Amount | None


class VirtualMachineInstance(Object, frozen=True):
    """A VirtualMachineInstance."""

    uid: str
    node: str
    requests: Amounts
    limits: Amounts
    guest: VmSize
    """The domain's topology and guest memory."""
    current: VmSize
    """The same from the status, which trails a hot plug."""
    features: frozenset[VmFeature]
    exec_probes: int
    bindings: frozenset[str]
    architecture: str


class VirtualMachineInstanceMigration(Object, frozen=True):
    uid: str
    machine: str
    phase: str


class KubeVirt(Object, frozen=True):
    leaving: bool
    overhead_ratio: str
    binding_memory: Amounts


# Names from the first release.
Feature = VmFeature
Machine = VirtualMachineInstance
Migration = VirtualMachineInstanceMigration
Size = VmSize
