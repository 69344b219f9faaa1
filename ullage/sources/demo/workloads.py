"""What runs in the demo: a shop, its data and ML teams, and batch work on reclaimed room."""

from typing import NamedTuple

from ullage.model.resources import CAELUS_CPU, CAELUS_MEMORY, KATALYST_CPU, KATALYST_MEMORY
from ullage.sources.demo.fleet import GPU, POOL, POOLS, Manifest

THROTTLER_SCHEDULER = "throttler-scheduler"
_THROTTLED = ("shop/api", "search/indexer", "ci/runner", "ml/notebook", "ml/sweep", "data/report")


class Workload(NamedTuple):
    key: str
    pool: str
    """Empty for a DaemonSet."""
    replicas: int
    cpu: float
    gibibytes: float
    busy: float = 0.5
    """The share of its CPU request that a pod uses."""
    swing: int = 0
    """How many replicas come and go."""
    cpu_limit: float = 0
    gpus: int = 0
    kind: str = "Deployment"
    meshed: bool = False
    offline: bool = False
    untolerating: bool = False
    bad_image: bool = False

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


WORKLOADS = (
    Workload("kube-system/kube-proxy", "", 0, 0.1, 0.125, 0.2, kind="DaemonSet"),
    Workload("kube-system/cilium", "", 0, 0.25, 0.5, 0.4, kind="DaemonSet"),
    Workload("monitoring/node-exporter", "", 0, 0.05, 0.0625, 0.3, kind="DaemonSet"),
    Workload("monitoring/fluent-bit", "", 0, 0.1, 0.25, 0.6, kind="DaemonSet"),
    Workload("kube-system/kube-apiserver", "control", 3, 2, 8, 0.7, kind="StatefulSet"),
    Workload("kube-system/etcd", "control", 3, 1, 4, 0.5, kind="StatefulSet"),
    Workload("ingress/envoy", "edge", 9, 3, 4, 0.65, swing=2, cpu_limit=4),
    Workload("data/postgres", "highmem", 6, 8, 96, 0.55, kind="StatefulSet"),
    Workload("data/kafka", "highmem", 9, 4, 40, 0.6, kind="StatefulSet"),
    Workload("monitoring/prometheus", "highmem", 2, 6, 64, 0.5, kind="StatefulSet"),
    Workload("shop/redis", "highmem", 12, 1, 16, 0.35, kind="StatefulSet"),
    Workload("data/warehouse", "highmem", 2, 24, 200, kind="StatefulSet"),
    Workload("ml/train", "a100", 6, 40, 400, 0.7, gpus=4, kind="Job"),
    Workload("ml/sweep", "a100", 1, 80, 800, gpus=8, kind="Job"),
    Workload("ml/notebook", "t4", 3, 4, 24, 0.15, gpus=1, kind="StatefulSet"),
    Workload("vision/inference", "t4", 9, 8, 28, 0.6, gpus=1),
    Workload("ml/embedder", "t4", 2, 4, 16, gpus=1, untolerating=True),
    Workload("search/elasticsearch", "general", 12, 6, 32, 0.55, kind="StatefulSet"),
    Workload("shop/api", "general", 34, 2, 4, 0.8, cpu_limit=2.5),
    Workload("shop/storefront", "general", 60, 1, 2, 0.55, swing=6, meshed=True),
    Workload("shop/cart", "general", 36, 0.5, 1, 0.5, swing=3, meshed=True),
    Workload("shop/catalog", "general", 30, 1.5, 6, 0.45, swing=2, meshed=True),
    Workload("payments/gateway", "general", 12, 1, 2, 0.93, cpu_limit=1, meshed=True),
    Workload("payments/ledger", "general", 16, 2, 8, 0.4, cpu_limit=4, meshed=True),
    Workload("payments/fraud", "general", 15, 4, 12, 0.5, cpu_limit=6),
    Workload("search/query", "general", 28, 2, 6, 0.6, swing=3, cpu_limit=3),
    Workload("search/indexer", "general", 10, 3, 8, 0.7, swing=2),
    Workload("identity/login", "general", 18, 0.5, 1, 0.3, swing=2, cpu_limit=1, meshed=True),
    Workload("identity/webhook", "general", 3, 0.1, 0.125, 0.12, cpu_limit=0.1),
    Workload("ci/runner", "general", 22, 2, 6, 0.85, swing=6, cpu_limit=4, kind="Job"),
    Workload("data/report", "general", 6, 2, 8, 0.6, swing=2, kind="Job"),
    Workload("vms/erp", "general", 2, 3, 24, 0.6, kind="VirtualMachineInstance"),
    Workload("vms/directory", "general", 1, 1, 8, 0.4, kind="VirtualMachineInstance"),
    Workload("vms/build-windows", "general", 1, 4, 32, 0.7, kind="VirtualMachineInstance"),
    Workload("kube-system/coredns", "general", 6, 0.25, 0.25, 0.4),
    Workload("monitoring/grafana", "general", 2, 0.5, 1, 0.2),
    Workload("shop/promo", "general", 2, 0.25, 0.5, bad_image=True),
    Workload("media/transcode-api", "colo", 44, 6, 20, 0.3, swing=3),
    Workload("ads/bidder", "colo", 50, 4, 12, 0.38, swing=4),
    Workload("ads/ranker", "mixer", 52, 4, 14, 0.35, swing=3),
    Workload("batch/spark-exec", "colo", 34, 4, 12, 0.8, swing=5, kind="Job", offline=True),
    Workload("batch/backfill", "mixer", 24, 2, 8, 0.8, swing=4, kind="Job", offline=True),
    Workload("katalyst-system/katalyst-agent", "colo", 9, 0.2, 0.25, 0.6, kind="DaemonSet"),
)


def pod_spec(workload: Workload) -> Manifest:
    memory, millicores = f"{round(workload.gibibytes * 1024)}Mi", round(workload.cpu * 1000)
    requests = {"cpu": f"{millicores}m", "memory": memory}
    limits = {"memory": memory} | ({"cpu": f"{workload.cpu_limit:g}"} if workload.cpu_limit else {})
    scheduler = THROTTLER_SCHEDULER if workload.key in _THROTTLED else "default-scheduler"
    if workload.offline:
        katalyst = workload.pool == "colo"
        names = (KATALYST_CPU, KATALYST_MEMORY) if katalyst else (CAELUS_CPU, CAELUS_MEMORY)
        requests = limits = dict(zip(names, (str(millicores), memory), strict=True))
        scheduler = "katalyst-scheduler" if katalyst else scheduler
    gpus = {GPU: str(workload.gpus)} if workload.gpus else {}
    resources = {"requests": requests | gpus, "limits": limits | gpus}
    sidecar = {"name": "mesh", "image": "registry.example/mesh", "restartPolicy": "Always"}
    taints = [pool.taint for pool in POOLS if pool.name == workload.pool and pool.taint] if workload.pool else [""]
    return {
        "containers": [{"name": workload.name, "image": f"registry.example/{workload.key}", "resources": resources}],
        "initContainers": [sidecar | {"resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}]
        if workload.meshed
        else [],
        "schedulerName": scheduler,
        "nodeSelector": {POOL: workload.pool} if workload.pool else {},
        "tolerations": [{"key": key, "operator": "Exists"} for key in taints if not workload.untolerating],
    }
