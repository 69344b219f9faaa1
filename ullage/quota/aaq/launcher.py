"""The calculator for KubeVirt's launcher pods. During a migration a machine has two, and pays for one."""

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

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class VmCalculatorMode(StrEnum):
    POD = "VmiPodUsage"
    VIRTUAL = "VirtualResources"
    DEDICATED = "DedicatedVirtualResources"
    EFFECTIVE = "GuestEffectiveResources"
    IGNORE = "IgnoreVmiCalculator"


def is_owned_by_vm(pod: Pod) -> bool:
    return bool(pod.owners) and pod.owners[0].kind == VMI


class LauncherCalculator:
    def __init__(self, snapshot: Snapshot, mode: VmCalculatorMode, now: datetime) -> None:
        self.name = f"vm ({mode})"
        self._snapshot, self._mode, self._now = snapshot, mode, now
        self._kubevirt = next((one for one in snapshot.index(KUBEVIRT) if not one.leaving), None)
        self._indexed: tuple[Collection[Pod], dict[str, list[Pod]]] = (), {}

    def __call__(self, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
        if not is_owned_by_vm(pod):
            return None
        machine = self._snapshot.index(VMI).get(pod.namespace, pod.owners[0].name)
        if machine is None:
            return None
        launchers = self._launchers(pods).get(machine.uid, [])
        if all(launcher.name != pod.name for launcher in launchers):
            raise NotALauncherError("can't detect pod as launcher pod")
        # With no launcher on the machine's node, upstream crashes. Here none is then the source.
        source = max((one for one in launchers if machine.node in ("", one.node)), key=_creation, default=None)
        as_source = self._usage(pod, machine, machine.current)
        if source and source.name == pod.name:
            return as_source
        if (migration := self._migration(machine)) and _is_target(pod, migration):
            return subtract(self._usage(pod, machine, VmSize(None, None)), as_source)
        return {}

    def _launchers(self, pods: Collection[Pod]) -> dict[str, list[Pod]]:
        if self._indexed[0] is not pods:
            self._indexed = pods, defaultdict(list)
            for pod in pods:
                if not pod.finished and pod.labels.get("kubevirt.io") == "virt-launcher":
                    for owner in pod.owners:
                        self._indexed[1][owner.uid].append(pod)
        return self._indexed[1]

    def _migration(self, machine: VirtualMachineInstance) -> VirtualMachineInstanceMigration | None:
        migrations: Collection[VirtualMachineInstanceMigration] = (
            self._snapshot.index(VMI_MIGRATION).group(machine.namespace).values()
        )
        own = (one for one in migrations if one.machine == machine.name and one.phase != "Failed")
        return max(own, key=_creation, default=None)

    def _usage(self, pod: Pod, machine: VirtualMachineInstance, current: VmSize) -> Amounts:
        def first(resource: str, *sizes: int | None) -> int:
            declared = (machine.requests.get(resource), machine.limits.get(resource), 0)
            return next(size for size in (*sizes, *declared) if size is not None)

        guest = {
            CPU: first(CPU, current.cpu, machine.guest.cpu),
            MEMORY: first(MEMORY, current.memory, machine.guest.memory),
        }
        match self._mode:
            case VmCalculatorMode.VIRTUAL:
                return {POD_COUNT_KEY: UNIT, **usage_by_quota_key(guest, guest)}
            case VmCalculatorMode.DEDICATED:
                sizes = {"instances": UNIT, **guest}
                return {f"{prefix}{name}/vmi": size for name, size in sizes.items() for prefix in ("", "requests.")}
            case VmCalculatorMode.EFFECTIVE:
                return self._effective(pod, machine)
        return pod_usage(pod, self._now)

    def _effective(self, pod: Pod, machine: VirtualMachineInstance) -> Amounts:
        compute = tuple(container for container in pod.spec.containers if container.name == "compute")
        spec = replace(pod.spec, containers=compute, init_containers=(), overhead={}, pod_requests={}, pod_limits={})
        overhead = memory_overhead(machine, self._kubevirt) if self._kubevirt else 0
        return subtract(
            pod_usage(replace(pod, spec=spec), self._now), {"requests.memory": overhead, "limits.memory": overhead}
        )


def _creation(record: Object) -> datetime:
    return record.created or _LONG_AGO


def _is_target(pod: Pod, migration: VirtualMachineInstanceMigration) -> bool:
    named = pod.labels.get("kubevirt.io/migrationJobUID"), pod.annotations.get("kubevirt.io/migrationJobName")
    return named == (migration.uid, migration.name)
