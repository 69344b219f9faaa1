"""The memory that KubeVirt gives a virtual machine's pod on top of the guest's, as AAQ estimates it."""

import math
from contextlib import suppress

from ullage.model.machine import KubeVirt, VirtualMachineInstance, VmFeature
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, divide_up

_MIB = 1024**2
_KILOBYTE = 1000
_BYTES_PER_PAGE_TABLE_BYTE = 512

_BASE_MIB = 228
_PER_VCPU_MIB = 8
_ARM64_MIB = 128
_ANY_EXEC_PROBE_MIB = 100
_PER_EXEC_PROBE_MIB = 10
_MIB_BY_FEATURE = {
    VmFeature.GRAPHICS: 32,
    VmFeature.PASSTHROUGH: 1024,
    VmFeature.DOWNWARD_METRICS: 1,
    VmFeature.ENCRYPTION: 256,
    VmFeature.TPM: 53,
    VmFeature.PINNED: 100,
}


def memory_overhead(vm: VirtualMachineInstance, kubevirt: KubeVirt) -> int:
    """Return the VM's memory overhead, in thousandths of a byte. As in KubeVirt, two steps round up to kilobytes."""
    requested_bytes = divide_up(vm.requests.get(MEMORY, 0), _KILOBYTE * UNIT) * _KILOBYTE
    overhead_bytes = requested_bytes // _BYTES_PER_PAGE_TABLE_BYTE + _fixed_overhead_mib(vm) * _MIB
    with suppress(ValueError, OverflowError):  # A ratio that is not set, or is not a number, changes nothing.
        extra_share = float(kubevirt.overhead_ratio) - 1
        overhead_bytes += math.trunc(divide_up(overhead_bytes, _KILOBYTE) * extra_share) * _KILOBYTE
    network_bindings = sum(kubevirt.binding_memory.get(binding, 0) for binding in vm.bindings)
    return overhead_bytes * UNIT + network_bindings


def _fixed_overhead_mib(vm: VirtualMachineInstance) -> int:
    """Return the part of the overhead that does not depend on the guest's memory."""
    cpu = vm.guest.cpu
    if cpu is None:
        cpu = vm.limits.get(CPU, vm.requests.get(CPU, 0))
    vcpus = max(1, divide_up(cpu, UNIT))
    mebibytes = _BASE_MIB + _PER_VCPU_MIB * vcpus + sum(_MIB_BY_FEATURE[feature] for feature in vm.features)
    # AAQ uses the architecture of its own controller. Ullage can't read that, and assumes that it is the VM's.
    if vm.architecture == "arm64":
        mebibytes += _ARM64_MIB
    if vm.exec_probes:
        mebibytes += _ANY_EXEC_PROBE_MIB + _PER_EXEC_PROBE_MIB * vm.exec_probes
    return mebibytes
