"""What AAQ charges for a virtual machine's launcher pods, and its estimate of their memory overhead."""

import pytest

from tests.manifests import GI, NOW, container, decoded, manifest, pod, snapshot_of
from ullage.quota.aaq.overhead import memory_overhead
from ullage.quota.aaq.setup import aaq_evaluator

MI = 1024**2
KUBEVIRT = manifest("KubeVirt", "kubevirt/kubevirt")
BASE_OVERHEAD = (228 + 8 + 32) * MI


def vm(status=None, domain=None, **spec):
    spec["domain"] = domain or {}
    return manifest("VirtualMachineInstance", "a/vm", metadata={"uid": "vm"}, spec=spec, status=status or {})


def launcher(name, on, migration=None):
    document = pod(f"a/{name}", on, containers=[container("compute", cpu="1", memory="2Gi"), container("log", cpu="1")])
    document["metadata"] |= {
        "ownerReferences": [{"kind": "VirtualMachineInstance", "name": "vm", "uid": "vm"}],
        "labels": {"kubevirt.io": "virt-launcher", "kubevirt.io/migrationJobUID": migration or ""},
        "annotations": {"kubevirt.io/migrationJobName": migration or ""},
    }
    return document


def migration(name, hour, phase="Running"):
    metadata = {"uid": name, "creationTimestamp": f"2026-01-15T{hour}:00:00Z"}
    return manifest(
        "VirtualMachineInstanceMigration",
        f"a/{name}",
        metadata=metadata,
        spec={"vmiName": "vm"},
        status={"phase": phase},
    )


def charges(mode, key, on="old"):
    """Return what the source, the target and a leftover launcher are charged under one quota key.

    Their VM is growing from two cores to six by migrating. The leftover launcher is from a migration that failed.
    """
    settings = manifest("AAQ", "aaq", spec={"configuration": {"vmiCalculatorConfiguration": {"configName": mode}}})
    growing = vm({"nodeName": on, "currentCPUTopology": {"cores": 2}}, {"cpu": {"cores": 3, "sockets": 2}})
    pods = [launcher("source", "old"), launcher("target", "new", "second"), launcher("stray", "new", "failed")]
    migrations = [migration("first", 10, "Succeeded"), migration("second", 11), migration("failed", 12, "Failed")]
    evaluator = aaq_evaluator(snapshot_of(settings, KUBEVIRT, growing, *pods, *migrations), NOW)
    return [evaluator.usage(decoded(document)).amounts.get(key, 0) // 1000 for document in pods]


@pytest.mark.parametrize(
    ("mode", "key", "expected"),
    [
        ("VmiPodUsage", "cpu", [2, 0, 0]),
        ("misspelt", "cpu", [2, 0, 0]),
        ("VirtualResources", "limits.cpu", [2, 4, 0]),
        ("DedicatedVirtualResources", "requests.cpu/vmi", [2, 4, 0]),
        ("DedicatedVirtualResources", "pods", [0, 0, 0]),
        ("GuestEffectiveResources", "cpu", [1, 0, 0]),
        ("GuestEffectiveResources", "memory", [2 * GI, 0, 0]),
        ("GuestEffectiveResources", "requests.memory", [2 * GI - BASE_OVERHEAD - 5 * 8 * MI, 0, 0]),
        ("IgnoreVmiCalculator", "cpu", [2, 2, 2]),
    ],
)
def test_the_charges_of_each_mode_during_a_migration(mode, key, expected):
    assert charges(mode, key) == expected


def test_a_vm_with_no_launcher_on_its_node_does_not_crash():
    assert charges("VirtualResources", "cpu", on="elsewhere") == [0, 4, 0]


@pytest.mark.parametrize(
    ("document", "extra_bytes"),
    [
        (vm(), 0),
        (vm(domain={"resources": {"requests": {"memory": "1Gi"}}}), 1_073_742_000 // 512),
        (vm(domain={"resources": {"requests": {"cpu": "9"}, "limits": {"cpu": "1500m"}}}), 8 * MI),
        (vm(domain={"devices": {"autoattachGraphicsDevice": False}}), -32 * MI),
        (vm(domain={"devices": {"gpus": [{}], "interfaces": [{"sriov": {}}]}}), 1024 * MI),
        (vm(domain={"devices": {"tpm": {}}, "launchSecurity": {"snp": {}}}), (53 + 256) * MI),
        (vm(domain={"cpu": {"dedicatedCpuPlacement": True}}, volumes=[{"downwardMetrics": {}}]), 101 * MI),
        (vm(livenessProbe={"exec": {}}, readinessProbe={"exec": {}}, architecture="arm64"), 248 * MI),
    ],
)
def test_each_feature_of_a_vm_changes_its_overhead(document, extra_bytes):
    assert memory_overhead(decoded(document), decoded(KUBEVIRT)) == (BASE_OVERHEAD + extra_bytes) * 1000


def test_the_ratio_scales_the_overhead_but_not_the_memory_of_a_binding_plugin():
    binding = {"passt": {"computeResourceOverhead": {"requests": {"memory": "500Mi"}}}}
    settings = {"additionalGuestMemoryOverheadRatio": "1.5", "network": {"binding": binding}}
    document = vm(domain={"devices": {"interfaces": [{"binding": {"name": "passt"}}] * 2}})
    overhead = memory_overhead(decoded(document), decoded(KUBEVIRT | {"spec": {"configuration": settings}}))
    assert overhead == (BASE_OVERHEAD + 140_509_000 + 500 * MI) * 1000
