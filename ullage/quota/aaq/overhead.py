"""The memory that KubeVirt adds to a guest's, as AAQ estimates it."""

import math
from contextlib import suppress

from ullage.model.machine import KubeVirt, VirtualMachineInstance, VmFeature
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY

_MI = 1024**2
_FIXED_MI, _PER_VCPU_MI, _ARM_MI, _PROBING_MI, _PER_PROBE_MI = 228, 8, 128, 100, 10
_FEATURE_MI = {
    VmFeature.GRAPHICS: 32,
    VmFeature.PASSTHROUGH: 1024,
    VmFeature.DOWNWARD_METRICS: 1,
    VmFeature.ENCRYPTION: 256,
    VmFeature.TPM: 53,
    VmFeature.PINNED: 100,
}


def memory_overhead(machine: VirtualMachineInstance, kubevirt: KubeVirt) -> int:
    """AAQ goes by its controller's architecture, which can't be read; this takes the machine's for it."""
    cpu = machine.guest.cpu
    if cpu is None:
        cpu = machine.limits.get(CPU, machine.requests.get(CPU, 0))
    mebibytes = _FIXED_MI + _PER_VCPU_MI * max(1, _up(cpu, UNIT)) + sum(_FEATURE_MI[one] for one in machine.features)
    mebibytes += _ARM_MI * (machine.architecture == "arm64")
    mebibytes += _PROBING_MI + _PER_PROBE_MI * machine.exec_probes if machine.exec_probes else 0
    page_tables = _up(machine.requests.get(MEMORY, 0), 1000 * UNIT) * 1000 // 512
    size = page_tables + mebibytes * _MI
    with suppress(ValueError, OverflowError):  # A ratio that is unset or unreadable changes nothing.
        size += math.trunc(_up(size, 1000) * (float(kubevirt.overhead_ratio) - 1)) * 1000
    return size * UNIT + sum(kubevirt.binding_memory.get(name, 0) for name in machine.bindings)


def _up(amount: int, unit: int) -> int:
    return -(-amount // unit)
