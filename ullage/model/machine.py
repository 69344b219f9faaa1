"""KubeVirt's objects, as far as AAQ's VM calculator reads them."""

from enum import StrEnum

from ullage.model.quantity import Amount
from ullage.model.record import Object, Record
from ullage.model.resources import Amounts


class Feature(StrEnum):
    """What costs a launcher memory."""

    GRAPHICS = "graphics"
    PASSTHROUGH = "passthrough"
    DOWNWARD_METRICS = "downward metrics"
    ENCRYPTION = "encryption"
    TPM = "tpm"
    PINNED = "pinned"


class Size(Record, frozen=True):
    cpu: Amount | None
    memory: Amount | None


class Machine(Object, frozen=True):
    """A VirtualMachineInstance."""

    uid: str
    node: str
    requests: Amounts
    limits: Amounts
    guest: Size
    """The domain's topology and guest memory."""
    current: Size
    """The same from the status, which trails a hot plug."""
    features: frozenset[Feature]
    exec_probes: int
    bindings: frozenset[str]
    architecture: str


class Migration(Object, frozen=True):
    uid: str
    machine: str
    phase: str


class KubeVirt(Object, frozen=True):
    leaving: bool
    overhead_ratio: str
    binding_memory: Amounts
