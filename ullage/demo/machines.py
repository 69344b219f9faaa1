"""The demo's KubeVirt virtual machines. One is migrating to get more cores, so it has two launcher pods."""

from collections.abc import Iterator, Sequence

from ullage.demo.node_pools import Manifest
from ullage.demo.workloads import DemoWorkload
from ullage.model.pod import Pod

_MIGRATION_NAME = "grow"
_ADDED_CORES = 2


def launcher_metadata(workload: DemoWorkload, *, target: bool) -> Manifest:
    """Return the labels and annotations of a launcher pod. `target` says that a migration moves the VM into it."""
    labels = {"kubevirt.io": "virt-launcher", "app": workload.name}
    annotations = {}
    if target:
        labels["kubevirt.io/migrationJobUID"] = _MIGRATION_NAME
        annotations["kubevirt.io/migrationJobName"] = _MIGRATION_NAME
    return {"labels": labels, "annotations": annotations}


def vmi_manifests(workload: DemoWorkload, launchers: Sequence[Pod]) -> Iterator[Manifest]:
    """Yield a VirtualMachineInstance, and its migration if it has two launchers."""
    is_migrating = len(launchers) > 1
    current_cores = round(workload.cpu * 2)
    wanted_cores = current_cores + _ADDED_CORES if is_migrating else current_cores
    yield {
        "kind": "VirtualMachineInstance",
        "metadata": {"namespace": workload.namespace, "name": workload.name, "uid": workload.name},
        "spec": {"domain": {"cpu": {"cores": wanted_cores}, "memory": {"guest": f"{int(workload.gibibytes)}Gi"}}},
        "status": {"nodeName": launchers[0].node, "currentCPUTopology": {"cores": current_cores}},
    }
    if is_migrating:
        yield {
            "kind": "VirtualMachineInstanceMigration",
            "metadata": {"namespace": workload.namespace, "name": _MIGRATION_NAME, "uid": _MIGRATION_NAME},
            "spec": {"vmiName": workload.name},
            "status": {"phase": "Running"},
        }
