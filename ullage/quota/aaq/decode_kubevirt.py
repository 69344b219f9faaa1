"""Decodes KubeVirt's virtual machine instances, migrations and settings. The classes mirror their JSON."""

import math

from msgspec import field

from ullage.model.machine import KubeVirt, VirtualMachineInstance, VirtualMachineInstanceMigration, VmFeature, VmSize
from ullage.model.quantity import UNIT, parse_quantity
from ullage.model.resources import CPU, MEMORY, Amounts
from ullage.model.wire import NameReference, ObjectMeta, ResourceRequirements, WireStruct, object_fields, parse_amounts


class _Topology(WireStruct):
    cores: int = 0
    sockets: int = 0
    threads: int = 0
    dedicated_cpu_placement: bool = False


class _Memory(WireStruct):
    guest: str | int | None = None
    guest_requested: str | int | None = None


class _Interface(WireStruct):
    sriov: WireStruct | None = None
    binding: NameReference | None = None


class _Tpm(WireStruct):
    enabled: bool = True


class _Devices(WireStruct):
    autoattach_graphics_device: bool = True
    gpus: tuple[WireStruct, ...] = ()
    host_devices: tuple[WireStruct, ...] = ()
    interfaces: tuple[_Interface, ...] = ()
    tpm: _Tpm | None = None


class _Security(WireStruct):
    sev: WireStruct | None = None
    snp: WireStruct | None = None


class _Domain(WireStruct):
    resources: ResourceRequirements = field(default_factory=ResourceRequirements)
    cpu: _Topology | None = None
    memory: _Memory = field(default_factory=_Memory)
    devices: _Devices = field(default_factory=_Devices)
    launch_security: _Security = field(default_factory=_Security)


class _Probe(WireStruct):
    exec: WireStruct | None = None


class _Volume(WireStruct):
    downward_metrics: WireStruct | None = None


class _VmSpec(WireStruct):
    domain: _Domain = field(default_factory=_Domain)
    volumes: tuple[_Volume, ...] = ()
    liveness_probe: _Probe = field(default_factory=_Probe)
    readiness_probe: _Probe = field(default_factory=_Probe)
    architecture: str = ""


class _VmStatus(WireStruct):
    node_name: str = ""
    memory: _Memory = field(default_factory=_Memory)
    topology: _Topology | None = field(name="currentCPUTopology", default=None)


class WireVirtualMachineInstance(WireStruct):
    """A VirtualMachineInstance as the API server sends it."""

    metadata: ObjectMeta
    spec: _VmSpec = field(default_factory=_VmSpec)
    status: _VmStatus = field(default_factory=_VmStatus)


def decode_vmi(wire: WireVirtualMachineInstance) -> VirtualMachineInstance:
    spec = wire.spec
    domain = spec.domain
    requests = parse_amounts(domain.resources.requests)
    limits = parse_amounts(domain.resources.limits)
    return VirtualMachineInstance(
        *object_fields(wire.metadata, namespaced=True),
        uid=wire.metadata.uid,
        node=wire.status.node_name,
        requests=requests,
        limits=limits,
        guest=_decode_size(domain.cpu, domain.memory.guest),
        current=_decode_size(wire.status.topology, wire.status.memory.guest_requested),
        features=_features(spec, requests, limits),
        exec_probes=sum(probe.exec is not None for probe in (spec.liveness_probe, spec.readiness_probe)),
        bindings=frozenset(interface.binding.name for interface in domain.devices.interfaces if interface.binding),
        architecture=spec.architecture,
    )


def _features(spec: _VmSpec, requests: Amounts, limits: Amounts) -> frozenset[VmFeature]:
    """Return the VM's features that add to its memory overhead."""
    domain = spec.domain
    devices = domain.devices
    has_sriov = any(interface.sriov for interface in devices.interfaces)
    is_guaranteed = all(requests.get(name) and requests[name] == limits.get(name) for name in (CPU, MEMORY))
    features = {
        VmFeature.GRAPHICS: devices.autoattach_graphics_device,
        VmFeature.PASSTHROUGH: devices.gpus or devices.host_devices or has_sriov,
        VmFeature.DOWNWARD_METRICS: any(volume.downward_metrics for volume in spec.volumes),
        VmFeature.ENCRYPTION: domain.launch_security.sev or domain.launch_security.snp,
        VmFeature.TPM: devices.tpm and devices.tpm.enabled,
        VmFeature.PINNED: is_guaranteed or (domain.cpu and domain.cpu.dedicated_cpu_placement),
    }
    return frozenset(feature for feature, present in features.items() if present)


def _decode_size(topology: _Topology | None, memory: str | int | None) -> VmSize:
    cpu = None
    if topology:
        factors = [count for count in (topology.cores, topology.sockets, topology.threads) if count]
        cpu = math.prod(factors) * UNIT if factors else 0
    return VmSize(cpu, None if memory is None else parse_quantity(memory))


class _MigrationSpec(WireStruct):
    vmi_name: str = ""


class _MigrationStatus(WireStruct):
    phase: str = ""


class WireMigration(WireStruct):
    """A VirtualMachineInstanceMigration as the API server sends it."""

    metadata: ObjectMeta
    spec: _MigrationSpec = field(default_factory=_MigrationSpec)
    status: _MigrationStatus = field(default_factory=_MigrationStatus)


def decode_migration(wire: WireMigration) -> VirtualMachineInstanceMigration:
    return VirtualMachineInstanceMigration(
        *object_fields(wire.metadata, namespaced=True), wire.metadata.uid, wire.spec.vmi_name, wire.status.phase
    )


class _Binding(WireStruct):
    compute_resource_overhead: ResourceRequirements = field(default_factory=ResourceRequirements)


class _Network(WireStruct):
    binding: dict[str, _Binding] = {}


class _Configuration(WireStruct):
    additional_guest_memory_overhead_ratio: str = ""
    network: _Network = field(default_factory=_Network)


class _KubeVirtSpec(WireStruct):
    configuration: _Configuration = field(default_factory=_Configuration)


class WireKubeVirt(WireStruct):
    """The `KubeVirt` object as the API server sends it."""

    metadata: ObjectMeta
    spec: _KubeVirtSpec = field(default_factory=_KubeVirtSpec)


def decode_kubevirt(wire: WireKubeVirt) -> KubeVirt:
    settings = wire.spec.configuration
    return KubeVirt(
        *object_fields(wire.metadata, namespaced=True),
        leaving=wire.metadata.deletion_timestamp is not None,
        overhead_ratio=settings.additional_guest_memory_overhead_ratio,
        binding_memory={
            name: parse_amounts(binding.compute_resource_overhead.requests).get(MEMORY, 0)
            for name, binding in settings.network.binding.items()
        },
    )
