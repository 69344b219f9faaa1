import math

from msgspec import field

from ullage.model.machine import Feature, KubeVirt, Machine, Migration, Size
from ullage.model.quantity import UNIT, parse_quantity
from ullage.model.resources import CPU, MEMORY
from ullage.sources.decode.wire import Metadata, Named, Resources, Wire, amounts, identity


class _Topology(Wire):
    cores: int = 0
    sockets: int = 0
    threads: int = 0
    dedicated_cpu_placement: bool = False


class _Memory(Wire):
    guest: str | int | None = None
    guest_requested: str | int | None = None


class _Interface(Wire):
    sriov: Wire | None = None
    binding: Named | None = None


class _Tpm(Wire):
    enabled: bool = True


class _Devices(Wire):
    autoattach_graphics_device: bool = True
    gpus: tuple[Wire, ...] = ()
    host_devices: tuple[Wire, ...] = ()
    interfaces: tuple[_Interface, ...] = ()
    tpm: _Tpm | None = None


class _Security(Wire):
    sev: Wire | None = None
    snp: Wire | None = None


class _Domain(Wire):
    resources: Resources = field(default_factory=Resources)
    cpu: _Topology | None = None
    memory: _Memory = field(default_factory=_Memory)
    devices: _Devices = field(default_factory=_Devices)
    launch_security: _Security = field(default_factory=_Security)


class _Probe(Wire):
    exec: Wire | None = None


class _Volume(Wire):
    downward_metrics: Wire | None = None


class _MachineSpec(Wire):
    domain: _Domain = field(default_factory=_Domain)
    volumes: tuple[_Volume, ...] = ()
    liveness_probe: _Probe = field(default_factory=_Probe)
    readiness_probe: _Probe = field(default_factory=_Probe)
    architecture: str = ""


class _MachineStatus(Wire):
    node_name: str = ""
    memory: _Memory = field(default_factory=_Memory)
    topology: _Topology | None = field(name="currentCPUTopology", default=None)


class WireMachine(Wire):
    metadata: Metadata
    spec: _MachineSpec = field(default_factory=_MachineSpec)
    status: _MachineStatus = field(default_factory=_MachineStatus)


def machine(wire: WireMachine) -> Machine:
    spec, domain, devices = wire.spec, wire.spec.domain, wire.spec.domain.devices
    requests, limits = amounts(domain.resources.requests), amounts(domain.resources.limits)
    guaranteed = all(requests.get(name) and requests[name] == limits.get(name) for name in (CPU, MEMORY))
    features = {
        Feature.GRAPHICS: devices.autoattach_graphics_device,
        Feature.PASSTHROUGH: devices.gpus or devices.host_devices or any(i.sriov for i in devices.interfaces),
        Feature.DOWNWARD_METRICS: any(volume.downward_metrics for volume in spec.volumes),
        Feature.ENCRYPTION: domain.launch_security.sev or domain.launch_security.snp,
        Feature.TPM: devices.tpm and devices.tpm.enabled,
        Feature.PINNED: guaranteed or (domain.cpu and domain.cpu.dedicated_cpu_placement),
    }
    return Machine(
        *identity(wire.metadata, namespaced=True),
        uid=wire.metadata.uid,
        node=wire.status.node_name,
        requests=requests,
        limits=limits,
        guest=_size(domain.cpu, domain.memory.guest),
        current=_size(wire.status.topology, wire.status.memory.guest_requested),
        features=frozenset(feature for feature, present in features.items() if present),
        exec_probes=sum(probe.exec is not None for probe in (spec.liveness_probe, spec.readiness_probe)),
        bindings=frozenset(interface.binding.name for interface in devices.interfaces if interface.binding),
        architecture=spec.architecture,
    )


def _size(topology: _Topology | None, memory: str | int | None) -> Size:
    cpu = None
    if topology:
        factors = [count for count in (topology.cores, topology.sockets, topology.threads) if count]
        cpu = math.prod(factors) * UNIT if factors else 0
    return Size(cpu, None if memory is None else parse_quantity(memory))


class _MigrationSpec(Wire):
    vmi_name: str = ""


class _MigrationStatus(Wire):
    phase: str = ""


class WireMigration(Wire):
    metadata: Metadata
    spec: _MigrationSpec = field(default_factory=_MigrationSpec)
    status: _MigrationStatus = field(default_factory=_MigrationStatus)


def migration(wire: WireMigration) -> Migration:
    return Migration(
        *identity(wire.metadata, namespaced=True), wire.metadata.uid, wire.spec.vmi_name, wire.status.phase
    )


class _Binding(Wire):
    compute_resource_overhead: Resources = field(default_factory=Resources)


class _Network(Wire):
    binding: dict[str, _Binding] = {}


class _Configuration(Wire):
    additional_guest_memory_overhead_ratio: str = ""
    network: _Network = field(default_factory=_Network)


class _KubeVirtSpec(Wire):
    configuration: _Configuration = field(default_factory=_Configuration)


class WireKubeVirt(Wire):
    metadata: Metadata
    spec: _KubeVirtSpec = field(default_factory=_KubeVirtSpec)


def kubevirt(wire: WireKubeVirt) -> KubeVirt:
    settings = wire.spec.configuration
    return KubeVirt(
        *identity(wire.metadata, namespaced=True),
        leaving=wire.metadata.deletion_timestamp is not None,
        overhead_ratio=settings.additional_guest_memory_overhead_ratio,
        binding_memory={
            name: amounts(binding.compute_resource_overhead.requests).get(MEMORY, 0)
            for name, binding in settings.network.binding.items()
        },
    )
