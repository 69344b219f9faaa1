"""The demo's nodes, and the trouble that some of them are in."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ullage.model.quantity import UNIT
from ullage.model.resources import CAELUS_CPU, CAELUS_MEMORY, CPU, KATALYST_CPU, KATALYST_MEMORY, MEMORY, Amounts

Manifest = dict[str, Any]

GPU = "nvidia.com/gpu"
POOL = "pool"
NOT_READY, CORDONED, UNDER_MEMORY_PRESSURE = "general-b-07", "general-c-03", "highmem-a-01"
OVER_RECLAIMED, CAELUS_DISABLED = "colo-b-02", "mixer-c-01"


class DemoNodePool(NamedTuple):
    name: str
    nodes: int
    machine: str
    cores: int
    gibibytes: int
    gpus: int = 0
    taint: str = ""


POOLS = (
    DemoNodePool("control", 3, "m6i.2xlarge", 8, 32, taint="node-role.kubernetes.io/control-plane"),
    DemoNodePool("general", 27, "m6i.8xlarge", 32, 128),
    DemoNodePool("highmem", 6, "r6i.8xlarge", 32, 256),
    DemoNodePool("edge", 3, "c6i.4xlarge", 16, 32, taint="dedicated"),
    DemoNodePool("colo", 9, "m6i.16xlarge", 64, 256),
    DemoNodePool("mixer", 6, "m6i.12xlarge", 48, 192),
    DemoNodePool("a100", 4, "p4d.24xlarge", 96, 1152, gpus=8, taint=GPU),
    DemoNodePool("t4", 4, "g4dn.12xlarge", 48, 192, gpus=4, taint=GPU),
)


def node_manifests(start: datetime) -> Iterator[Manifest]:
    for number, (pool, index) in enumerate(((p, i) for p in POOLS for i in range(p.nodes)), start=10):
        zone, name = "abc"[index % 3], _name(pool, index)
        created = start - timedelta(days=9 + number * 7 % 40)
        allocatable = {
            "cpu": f"{pool.cores * 1000 - 150}m",
            "memory": f"{pool.gibibytes * 985 - 900}Mi",
            "pods": "110",
            "ephemeral-storage": "180Gi",
        }
        allocatable |= {CAELUS_CPU: "24000", CAELUS_MEMORY: "96Gi"} if pool.name == "mixer" else {}
        labels = {
            POOL: pool.name,
            "kubernetes.io/hostname": name,
            "node.kubernetes.io/instance-type": pool.machine,
            "topology.kubernetes.io/zone": f"eu-west-1{zone}",
        }
        yield {
            "kind": "Node",
            "metadata": {"name": name, "labels": labels, "creationTimestamp": created},
            "spec": {"unschedulable": name == CORDONED, "taints": _taints(pool, name)},
            "status": {
                "allocatable": allocatable | ({GPU: str(pool.gpus)} if pool.gpus else {}),
                "conditions": _conditions(name, start),
                "addresses": [{"type": "InternalIP", "address": f"127.0.1.{number}"}],
            },
        }


def initial_katalyst_offers() -> Iterator[Manifest]:
    """What Katalyst offered when the offline pods were placed."""
    pool = next(pool for pool in POOLS if pool.name == "colo")
    return (katalyst_offer(_name(pool, at), {CPU: 24 * UNIT, MEMORY: 96 * 2**30 * UNIT}) for at in range(pool.nodes))


def katalyst_offer(node: str, offered: Amounts) -> Manifest:
    def resources(share: float) -> Manifest:
        cpu, memory = int(offered[CPU] * share), int(offered[MEMORY] // UNIT * share)
        return {"resources": {"allocatable": {KATALYST_CPU: cpu, KATALYST_MEMORY: memory}}}

    numa = [{"type": "Numa", "name": str(at), **resources(share)} for at, share in enumerate((0.625, 0.375))]
    status = resources(1) | {"topologyZone": [{"type": "Socket", "name": "0", "children": numa}]}
    return {"kind": "CustomNodeResource", "metadata": {"name": node}, "status": status}


def _name(pool: DemoNodePool, index: int) -> str:
    return f"{pool.name}-{'abc'[index % 3]}-{index // 3 + 1:02}"


def _taints(pool: DemoNodePool, name: str) -> list[Manifest]:
    troubles = {NOT_READY: "node.kubernetes.io/unreachable", CORDONED: "node.kubernetes.io/unschedulable"}
    troubles[UNDER_MEMORY_PRESSURE] = "node.kubernetes.io/memory-pressure"
    return [{"key": key, "effect": "NoSchedule"} for key in (pool.taint, troubles.get(name)) if key]


def _conditions(name: str, start: datetime) -> list[Manifest]:
    if name == NOT_READY:
        lost = {"reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
        return [{"type": "Ready", "status": "Unknown", "lastTransitionTime": start - timedelta(minutes=4), **lost}]
    conditions: list[Manifest] = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
    if name == UNDER_MEMORY_PRESSURE:
        since = start - timedelta(minutes=12)
        conditions.append({"type": "MemoryPressure", "status": "True", "lastTransitionTime": since})
    return conditions
