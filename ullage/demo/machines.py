"""The demo's virtual machines. One has two launchers, as it is migrating to grow."""

from collections.abc import Iterator, Sequence

from ullage.demo.fleet import Manifest
from ullage.demo.workloads import DemoWorkload
from ullage.model.pod import Pod

_MIGRATION = "grow"


def launcher_metadata(workload: DemoWorkload, *, target: bool) -> Manifest:
    migrating = {"kubevirt.io/migrationJobUID": _MIGRATION} if target else {}
    return {
        "labels": {"kubevirt.io": "virt-launcher", "app": workload.name, **migrating},
        "annotations": {"kubevirt.io/migrationJobName": _MIGRATION} if target else {},
    }


def vmi_manifests(workload: DemoWorkload, launchers: Sequence[Pod]) -> Iterator[Manifest]:
    cores, memory, migrating = round(workload.cpu * 2), f"{int(workload.gibibytes)}Gi", len(launchers) > 1
    yield {
        "kind": "VirtualMachineInstance",
        "metadata": {"namespace": workload.namespace, "name": workload.name, "uid": workload.name},
        "spec": {"domain": {"cpu": {"cores": cores + 2 * migrating}, "memory": {"guest": memory}}},
        "status": {"nodeName": launchers[0].node, "currentCPUTopology": {"cores": cores}},
    }
    if migrating:
        yield {
            "kind": "VirtualMachineInstanceMigration",
            "metadata": {"namespace": workload.namespace, "name": _MIGRATION, "uid": _MIGRATION},
            "spec": {"vmiName": workload.name},
            "status": {"phase": "Running"},
        }
