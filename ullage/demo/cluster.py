import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from ullage.demo import colocation, fleet
from ullage.demo.simulation import DemoControllers
from ullage.demo.usage import cfs_sample, pod_usage, quota_usage_history
from ullage.model import clock
from ullage.model.metrics import METRICS_SERVER, PROMETHEUS, CaelusSample, CfsSample, GaugeSample, Metrics, UsageHistory
from ullage.model.quantity import UNIT
from ullage.model.quota import Quota
from ullage.model.resources import (
    CAELUS_CPU,
    CAELUS_MEMORY,
    CPU,
    MEMORY,
    Amounts,
    total,
)
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.quota.kinds import AAQ_CLUSTER_QUOTA, AAQ_CONFIG
from ullage.registry import all_inputs
from ullage.sources.kinds import POD
from ullage.sources.node_usage import usage_by_node
from ullage.sources.source import Source

STEP = timedelta(seconds=2)
_STEPS_PER_READING = 3
_EARLIER_READINGS = 12


class Demo(Source):
    """With `at`, time passes only by `step`, so every run is the same."""

    def __init__(self, at: datetime | None = None, seed: int = 7) -> None:
        super().__init__("demo", "a built-in, simulated cluster")
        self.is_live, self._start, self._seed = at is None, at or clock.now(), seed
        self.kubectl = ("kubectl", "--context=ullage-demo")  # No such context: a pasted fix reaches no cluster.
        self._steps = 0
        self._simulation: DemoControllers | None = None
        self._stopped = threading.Event()

    def load(self, inputs: Collection[str] | None = None) -> Snapshot:
        if self._simulation is None:
            # Counting needs these. Until the nodes are reported too, the console shows nothing of it.
            self._report(AAQ_CONFIG, AAQ_CLUSTER_QUOTA, POD)
            self._simulation = DemoControllers(self.store, self._start, self._seed)
            for back in range(_EARLIER_READINGS, -1, -1):
                self._measure(self._simulation, self._start - back * timedelta(seconds=20))
            self._report(*all_inputs())
        return self.store.snapshot()

    def follow(self) -> None:
        threading.Thread(target=self._run, name="demo", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def now(self) -> datetime:
        return clock.now() if self.is_live else self._start + self._steps * STEP

    def last_heard(self) -> datetime:
        return self.now()

    def step(self) -> None:
        if self._simulation:
            self._steps += 1
            self._simulation.step(self.now())
            if self._steps % _STEPS_PER_READING == 0:
                self._measure(self._simulation, self.now())

    def history(self, node: str) -> UsageHistory | None:
        if self._simulation is None:
            return None
        pods = [(pod, workload) for workload, pods in self._simulation.pods.items() for pod in pods if pod.node == node]
        now, span = (self.now() - self._start).total_seconds(), timedelta(hours=1)
        readings = [
            {} if node == fleet.NOT_READY and seconds > -240 else total(pod_usage(*pod, seconds) for pod in pods)
            for seconds in (now - back for back in range(span.seconds, -1, -30))
        ]
        return UsageHistory(PROMETHEUS, span, {name: [used.get(name) for used in readings] for name in (CPU, MEMORY)})

    def quota_history(self, quota: Quota) -> UsageHistory | None:
        series = {key: quota_usage_history(quota.key, used) for key, used in quota.used.items()}
        return UsageHistory(PROMETHEUS, timedelta(hours=6), series) if quota.namespace else None

    def log(self, namespace: str, pod: str, container: str, span: timedelta) -> Iterator[bytes]:
        found = self.store.snapshot().pods.get(namespace, pod)
        return colocation.agent_log(found.node if found else "", self._start.replace(microsecond=0), span)

    def caelus_gauges(self, node: str) -> Sequence[GaugeSample]:
        snapshot = self.store.snapshot()
        if not (metrics := snapshot.metrics) or node not in metrics.caelus:
            return []
        pods = ((pod, metrics.pods[key]) for key, pod in snapshot.by_node.group(node).items() if key in metrics.pods)
        return list(colocation.caelus_gauges(metrics.caelus[node], pods))

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        documents = dict(self._simulation.documents) if self._simulation else {}
        return {key.partition("/")[2]: pod for key, pod in documents.items() if key.startswith(f"{namespace}/")}

    def _run(self) -> None:
        self.load()
        while self.is_live and not self._stopped.wait(STEP.total_seconds()):
            self.step()

    def _report(self, *inputs: str) -> None:
        for source in inputs:
            unused = source == METRICS_SERVER
            feed = (
                SyncStatus(SyncState.ABSENT, problem="not needed beside Prometheus")
                if unused
                else SyncStatus(SyncState.CURRENT)
            )
            self.store.set_sync_status(source, feed)

    def _measure(self, simulation: DemoControllers, now: datetime) -> None:
        seconds, usage = (now - self._start).total_seconds(), {}
        cfs: list[CfsSample] = []
        online: dict[str, list[Amounts]] = {}
        for workload, pods in simulation.pods.items():
            for pod in pods:
                if pod.phase == "Running" and pod.node != fleet.NOT_READY:
                    usage[pod.key] = used = pod_usage(pod, workload, seconds)
                    cfs += filter(None, [cfs_sample(pod, workload, used)])
                    online.setdefault(pod.node, []).append({} if workload.offline else used)
        snapshot, caelus = self.store.snapshot(), {}
        for name, node in snapshot.nodes.items():
            if node.labels[fleet.POOL] in ("colo", "mixer"):
                busy, kept = total(online[name]), 0.3 if name == fleet.OVER_RECLAIMED else 0.8
                offered = {r: int((node.allocatable[r] - busy[r]) * kept) // UNIT * UNIT for r in (CPU, MEMORY)}
                if node.labels[fleet.POOL] == "colo":
                    simulation.put(fleet.katalyst_offer(name, offered))
                else:
                    asked = total(pod.requests for pod in snapshot.by_node.group(name).values())
                    requested = {CPU: asked.get(CAELUS_CPU, 0) // UNIT, MEMORY: asked.get(CAELUS_MEMORY, 0)}
                    closed = name == fleet.CAELUS_DISABLED
                    offered |= {CPU: requested[CPU]} if closed else {}
                    caelus[name] = CaelusSample(offered, requested, closed, colocation.incidents(name))
        evictions = {name: colocation.evictions(name, self._start) for name in snapshot.katalyst}
        nodes = usage_by_node(snapshot, usage, now)
        self.store.set_metrics(Metrics(PROMETHEUS, now, usage, nodes, cfs, caelus, evictions=evictions))
