"""AAQ's built-in calculator for virtual machines (VMs).

KubeVirt runs each VM in a "launcher" pod. During a live migration a VM has two of them. The source pod pays for the VM,
and the target pod pays only for what it needs beyond that.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from enum import StrEnum

from msgspec.structs import replace

from ullage.model.machine import VirtualMachineInstance, VirtualMachineInstanceMigration, VmSize
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Object
from ullage.model.resources import CPU, MEMORY, Amounts, subtract
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.overhead import memory_overhead
from ullage.quota.aaq.registry import NotALauncherError
from ullage.quota.kinds import KUBEVIRT, VMI, VMI_MIGRATION
from ullage.quota.usage import POD_COUNT_KEY, pod_usage, usage_by_quota_key

_EARLIEST_TIME = datetime.min.replace(tzinfo=UTC)
_UNKNOWN_SIZE = VmSize(cpu=None, memory=None)


class VmCalculatorMode(StrEnum):
    """What a VM is charged for. The values are those of AAQ's configuration."""

    POD = "VmiPodUsage"
    """The requests and limits of its launcher pod."""
    VIRTUAL = "VirtualResources"
    """The guest's CPU and memory, under the ordinary quota keys."""
    DEDICATED = "DedicatedVirtualResources"
    """The guest's CPU and memory, under separate keys such as `requests.cpu/vmi`."""
    EFFECTIVE = "GuestEffectiveResources"
    """The launcher's `compute` container, without KubeVirt's memory overhead."""
    IGNORE = "IgnoreVmiCalculator"
    """This calculator is not used, and a launcher is charged like any other pod."""


def is_owned_by_vm(pod: Pod) -> bool:
    """Return whether the pod's first owner is a VirtualMachineInstance. AAQ looks at no other owner."""
    return bool(pod.owners) and pod.owners[0].kind == VMI


class LauncherCalculator:
    """The `Calculator` that charges launcher pods for their VMs."""

    def __init__(self, snapshot: Snapshot, mode: VmCalculatorMode, now: datetime) -> None:
        self.name = f"vm ({mode})"
        self._snapshot = snapshot
        self._mode = mode
        self._now = now
        self._kubevirt = next((kubevirt for kubevirt in snapshot.index(KUBEVIRT) if not kubevirt.leaving), None)
        self._indexed_pods: Collection[Pod] = ()
        self._launchers_by_owner: dict[str, list[Pod]] = {}

    def __call__(self, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
        if not is_owned_by_vm(pod):
            return None
        vm = self._snapshot.index(VMI).get(pod.namespace, pod.owners[0].name)
        if vm is None:
            return None
        launchers = self._launchers(vm, pods)
        if all(launcher.name != pod.name for launcher in launchers):
            raise NotALauncherError("can't detect pod as launcher pod")
        source = _source_launcher(vm, launchers)
        source_usage = self._usage(pod, vm, vm.current)
        if source and source.name == pod.name:
            return source_usage
        migration = self._latest_migration(vm)
        if migration and _is_migration_target(pod, migration):
            # The target gets the size in the VM's spec, which is larger than the current size during a hot plug.
            return subtract(self._usage(pod, vm, _UNKNOWN_SIZE), source_usage)
        return {}

    def _launchers(self, vm: VirtualMachineInstance, pods: Collection[Pod]) -> list[Pod]:
        """Return the VM's unfinished launcher pods. `pods` is indexed once, because each call passes the same one."""
        if self._indexed_pods is not pods:
            self._indexed_pods = pods
            self._launchers_by_owner = defaultdict(list)
            for pod in pods:
                if not pod.finished and pod.labels.get("kubevirt.io") == "virt-launcher":
                    for owner in pod.owners:
                        self._launchers_by_owner[owner.uid].append(pod)
        return self._launchers_by_owner.get(vm.uid, [])

    def _latest_migration(self, vm: VirtualMachineInstance) -> VirtualMachineInstanceMigration | None:
        migrations = [
            migration
            for migration in self._snapshot.index(VMI_MIGRATION).group(vm.namespace).values()
            if migration.machine == vm.name and migration.phase != "Failed"
        ]
        return max(migrations, key=_creation_time, default=None)

    def _usage(self, pod: Pod, vm: VirtualMachineInstance, current: VmSize) -> Amounts:
        """Return the VM's charge in the configured mode. Where `current` gives a size, it overrides the VM's spec."""
        guest = {
            CPU: _first_known(current.cpu, vm.guest.cpu, vm.requests.get(CPU), vm.limits.get(CPU)),
            MEMORY: _first_known(current.memory, vm.guest.memory, vm.requests.get(MEMORY), vm.limits.get(MEMORY)),
        }
        match self._mode:
            case VmCalculatorMode.VIRTUAL:
                return {POD_COUNT_KEY: UNIT, **usage_by_quota_key(requests=guest, limits=guest)}
            case VmCalculatorMode.DEDICATED:
                sizes = {"instances": UNIT, **guest}
                return {f"{prefix}{name}/vmi": size for name, size in sizes.items() for prefix in ("", "requests.")}
            case VmCalculatorMode.EFFECTIVE:
                return self._effective_usage(pod, vm)
        return pod_usage(pod, self._now)

    def _effective_usage(self, pod: Pod, vm: VirtualMachineInstance) -> Amounts:
        compute = tuple(container for container in pod.spec.containers if container.name == "compute")
        spec = replace(pod.spec, containers=compute, init_containers=(), overhead={}, pod_requests={}, pod_limits={})
        usage = pod_usage(replace(pod, spec=spec), self._now)
        overhead = memory_overhead(vm, self._kubevirt) if self._kubevirt else 0
        return subtract(usage, {"requests.memory": overhead, "limits.memory": overhead})


def _source_launcher(vm: VirtualMachineInstance, launchers: list[Pod]) -> Pod | None:
    """Return the newest launcher on the VM's node, or the newest of all if the VM has no node yet.

    If no launcher is on the VM's node, AAQ itself crashes. Here the VM then has no source pod.
    """
    candidates = [launcher for launcher in launchers if vm.node in ("", launcher.node)]
    return max(candidates, key=_creation_time, default=None)


def _is_migration_target(pod: Pod, migration: VirtualMachineInstanceMigration) -> bool:
    return (
        pod.labels.get("kubevirt.io/migrationJobUID") == migration.uid
        and pod.annotations.get("kubevirt.io/migrationJobName") == migration.name
    )


def _first_known(*amounts: int | None) -> int:
    return next((amount for amount in amounts if amount is not None), 0)


def _creation_time(record: Object) -> datetime:
    return record.created or _EARLIEST_TIME
