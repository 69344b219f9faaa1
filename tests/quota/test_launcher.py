import pytest

from tests.manifests import GI, NOW, container, decoded, manifest, pod, snapshot_of
from ullage.quota.aaq.overhead import memory_overhead
from ullage.quota.aaq.setup import aaq_evaluator

MI = 1024**2
KUBEVIRT = manifest("KubeVirt", "kubevirt/kubevirt")
BASE = (228 + 8 + 32) * MI


def machine(status=None, domain=None, **spec):
    spec["domain"] = domain or {}
    return manifest("VirtualMachineInstance", "a/vm", metadata={"uid": "vm"}, spec=spec, status=status or {})


def launcher(name, on, migration=None):
    made = pod(f"a/{name}", on, containers=[container("compute", cpu="1", memory="2Gi"), container("log", cpu="1")])
    made["metadata"] |= {
        "ownerReferences": [{"kind": "VirtualMachineInstance", "name": "vm", "uid": "vm"}],
        "labels": {"kubevirt.io": "virt-launcher", "kubevirt.io/migrationJobUID": migration or ""},
        "annotations": {"kubevirt.io/migrationJobName": migration or ""},
    }
    return made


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
    """A machine that grows from two cores to six by migrating, with a launcher left from a failed try."""
    settings = manifest("AAQ", "aaq", spec={"configuration": {"vmiCalculatorConfiguration": {"configName": mode}}})
    growing = machine({"nodeName": on, "currentCPUTopology": {"cores": 2}}, {"cpu": {"cores": 3, "sockets": 2}})
    pods = [launcher("source", "old"), launcher("target", "new", "second"), launcher("stray", "new", "failed")]
    migrations = [migration("first", 10, "Succeeded"), migration("second", 11), migration("failed", 12, "Failed")]
    evaluator = aaq_evaluator(snapshot_of(settings, KUBEVIRT, growing, *pods, *migrations), NOW)
    return [evaluator.usage(decoded(one)).amounts.get(key, 0) // 1000 for one in pods]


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
        ("GuestEffectiveResources", "requests.memory", [2 * GI - BASE - 5 * 8 * MI, 0, 0]),
        ("IgnoreVmiCalculator", "cpu", [2, 2, 2]),
    ],
)
def test_each_mode_during_a_migration(mode, key, expected):
    assert charges(mode, key) == expected


def test_a_machine_with_no_launcher_on_its_node_does_not_crash():
    assert charges("VirtualResources", "cpu", on="elsewhere") == [0, 4, 0]


@pytest.mark.parametrize(
    ("made", "more"),
    [
        (machine(), 0),
        (machine(domain={"resources": {"requests": {"memory": "1Gi"}}}), 1_073_742_000 // 512),
        (machine(domain={"resources": {"requests": {"cpu": "9"}, "limits": {"cpu": "1500m"}}}), 8 * MI),
        (machine(domain={"devices": {"autoattachGraphicsDevice": False}}), -32 * MI),
        (machine(domain={"devices": {"gpus": [{}], "interfaces": [{"sriov": {}}]}}), 1024 * MI),
        (machine(domain={"devices": {"tpm": {}}, "launchSecurity": {"snp": {}}}), (53 + 256) * MI),
        (machine(domain={"cpu": {"dedicatedCpuPlacement": True}}, volumes=[{"downwardMetrics": {}}]), 101 * MI),
        (machine(livenessProbe={"exec": {}}, readinessProbe={"exec": {}}, architecture="arm64"), 248 * MI),
    ],
)
def test_the_overhead(made, more):
    assert memory_overhead(decoded(made), decoded(KUBEVIRT)) == (BASE + more) * 1000


def test_the_ratio_scales_the_overhead_but_not_a_binding_plugin_s_memory():
    binding = {"passt": {"computeResourceOverhead": {"requests": {"memory": "500Mi"}}}}
    settings = {"additionalGuestMemoryOverheadRatio": "1.5", "network": {"binding": binding}}
    made = machine(domain={"devices": {"interfaces": [{"binding": {"name": "passt"}}] * 2}})
    overhead = memory_overhead(decoded(made), decoded(KUBEVIRT | {"spec": {"configuration": settings}}))
    assert overhead == (BASE + 140_509_000 + 500 * MI) * 1000
