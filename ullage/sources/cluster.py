"""A live cluster and its metrics, as one source."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from ullage.errors import UllageError, safe_message
from ullage.model import clock
from ullage.model.kind import Kind
from ullage.model.metrics import METRICS_INPUTS, PROMETHEUS, GaugeSample, UsageHistory
from ullage.model.quota import Quota
from ullage.model.record import Object
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.workload import Event
from ullage.registry import all_inputs, first_kinds, kinds_by_key
from ullage.sources.access import Access
from ullage.sources.doctor.checks import DoctorCheck
from ullage.sources.doctor.probes import probe_cluster
from ullage.sources.intervals import DEFAULT_INTERVALS, Intervals
from ullage.sources.kinds import EVENT, NODE, POD
from ullage.sources.kube.client import ApiClient, http_status
from ullage.sources.kube.listing import list_batches
from ullage.sources.kube.login_programs import TerminalLender
from ullage.sources.kube.reflector import Reflector
from ullage.sources.kube.scheduler_configs import read_scheduler_configs
from ullage.sources.metrics_poller import MetricsPoller
from ullage.sources.prometheus import caelus, katalyst
from ullage.sources.prometheus.history import node_history, quota_history
from ullage.sources.source import NodeSampler, ReclaimPools, Source
from ullage.throttle.kinds import SCHEDULER_CONFIG


class Cluster(Source):
    """Reads the kubeconfig when it is made, and nothing from the network until `load` or `follow`."""

    def __init__(
        self, access: Access, terminal: TerminalLender | None = None, pace: Intervals = DEFAULT_INTERVALS
    ) -> None:
        context = access.resolve()
        super().__init__(context.name, context.cluster.address)
        self._pace, self._prometheus_settings = pace, access.prometheus
        self._api = ApiClient(context, terminal, writable=access.allow_writes)
        self.writable, self.moves = access.allow_writes, True
        self.namespace, self.kubectl = context.namespace, access.kubectl(context.name)
        self._reflectors: dict[str, Reflector] = {
            name: Reflector(self._api, self.store, kind, context.namespace, pace)
            for name, kind in kinds_by_key().items()
            if name != SCHEDULER_CONFIG
        }
        self._meter = MetricsPoller(self._api, self.store, access.prometheus, context.namespace)

    def load(self, inputs: Collection[str] | None = None) -> Snapshot:
        wanted, tasks = set(all_inputs() if inputs is None else inputs), dict[str, Callable[[], None]]()
        if wanted & {*METRICS_INPUTS}:
            wanted |= {NODE, POD}
            tasks[PROMETHEUS] = self._meter.poll
        tasks |= {kind: reflector.load for kind, reflector in self._reflectors.items() if kind in wanted}
        for thread in [self._start(source, task) for source, task in tasks.items()]:
            thread.join()
        if SCHEDULER_CONFIG in wanted:
            read_scheduler_configs(self._api, self.store)
        return self.store.snapshot()

    def follow(self) -> None:
        for kind in first_kinds():
            self._start(kind, self._reflectors[kind].follow)
        for place, key in enumerate(kind for kind in self._reflectors if kind not in first_kinds()):
            self._start(key, partial(self._follow_in_turn, key, place), after=first_kinds())
        self._start(PROMETHEUS, self._poll_metrics)
        self._start(SCHEDULER_CONFIG, self._poll_scheduler_configs, after=first_kinds())

    def stop(self) -> None:
        self._api.close()

    def checkup(self) -> Iterator[DoctorCheck]:
        return probe_cluster(self._api, self.namespace, self._prometheus_settings)

    def last_heard(self) -> datetime | None:
        return self._api.last_heard

    def notice(self) -> str:
        return self._api.notice

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        pods = POD
        documents = (item for batch in list_batches(self._api, pods.path(namespace)) for item in batch.items)
        return {pods.decode(document).name: bytes(document) for document in documents}

    def events(self, namespace: str, subject: str) -> list[Event]:
        """Asked for when needed: watching every event of a large cluster would cost more than its pods."""
        kind, name = EVENT, re.sub(r"([\\,=])", r"\\\1", subject)
        batches = list_batches(self._api, kind.path(namespace), {"fieldSelector": f"involvedObject.name={name}"})
        try:
            return [kind.decode(item) for batch in batches for item in batch.items]
        except ValueError as error:
            raise UllageError(f"an event of {subject} can't be read: {error}") from None

    def caelus_gauges(self, node: str) -> Sequence[GaugeSample]:
        metrics, prometheus = self.store.snapshot().metrics, self._meter.prometheus
        sample = metrics.caelus.get(node) if metrics else None
        return caelus.query_gauges(prometheus, sample.target) if prometheus and sample else []

    def log(self, namespace: str, pod: str, container: str, span: timedelta) -> Iterator[bytes]:
        query = {"container": container, "sinceSeconds": str(int(span.total_seconds())), "timestamps": "true"}
        try:
            with self._api.stream(f"{POD.path(namespace, pod)}/log", query) as chunks:
                yield from chunks
        except UllageError as error:
            raise UllageError("forbidden: needs get on pods/log") if http_status(error) == 403 else error from None

    def reclaim_pools(self, span: timedelta, step: int, choose: NodeSampler) -> ReclaimPools:
        if not (prometheus := self._meter.find_prometheus()):
            raise UllageError(self.store.snapshot().sync_status(PROMETHEUS).problem)
        return katalyst.reclaim_pools(prometheus, self.store.snapshot().nodes, self.now(), span, step, choose)

    def require_writes(self) -> None:
        if not self.writable:
            raise UllageError("Ullage is read-only unless it is started with --allow-writes")

    def document(self, kind: Kind[Object], namespace: str, name: str) -> bytes:
        return self._api.get(kind.path(namespace, name))

    def patch(self, kind: Kind[Object], namespace: str, name: str, operations: bytes, *, dry_run: bool) -> None:
        self._api.patch(kind.path(namespace, name), operations, dry_run=dry_run)

    def quota_history(self, quota: Quota) -> UsageHistory | None:
        prometheus = self._meter.prometheus
        return quota_history(prometheus, quota, self.now()) if prometheus else None

    def history(self, node: str) -> UsageHistory | None:
        snapshot, prometheus = self.store.snapshot(), self._meter.prometheus
        if prometheus and snapshot.metrics and snapshot.metrics.source == PROMETHEUS:
            whole = snapshot.sync_status(POD).is_cluster_wide
            return node_history(prometheus, snapshot.by_node.group(node).values(), self.now()) if whole else None
        return super().history(node)

    def _follow_in_turn(self, kind: str, place: int) -> None:
        self._api.closed.wait(place * self._pace.stagger)
        self._reflectors[kind].follow()

    def _poll_scheduler_configs(self) -> None:
        while not self._api.closed.is_set():
            # Until there is a throttle, looking costs nothing.
            settled = read_scheduler_configs(self._api, self.store) and any(self.store.snapshot().throttles)
            self._api.closed.wait(self._pace.recheck * (10 if settled else 1))

    def _poll_metrics(self) -> None:
        while not self._api.closed.is_set():
            self._meter.poll()
            self._api.closed.wait(self._pace.metrics_interval(len(self.store.snapshot().pods)))

    def _start(self, source: str, task: Callable[[], None], after: Collection[str] = ()) -> threading.Thread:
        def guarded() -> None:
            try:
                self.store.wait_for(after)
                task()
            except Exception as error:  # A thread that died unseen would leave old figures looking live.
                if not self._api.closed.is_set():
                    problem = f"reading {source} stopped on {safe_message(error)}"
                    self.store.set_sync_status(source, SyncStatus(SyncState.FAILED, clock.now(), problem))
            if self._api.closed.is_set() and self.store.snapshot().sync_status(source).state is SyncState.LOADING:
                self.store.set_sync_status(
                    source, SyncStatus(SyncState.FAILED, clock.now(), "stopped")
                )  # Other threads wait for it.

        thread = threading.Thread(target=guarded, name=source, daemon=True)
        thread.start()
        return thread
