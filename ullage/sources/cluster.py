"""A live cluster and its metrics, as one source."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import cast

from ullage.errors import UllageError, described
from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.model.metrics import Gauge, History
from ullage.model.quota import Quota
from ullage.model.snapshot import FIRST_INPUTS, METRICS_INPUTS, Input, Snapshot
from ullage.model.workload import Event
from ullage.sources.access import Access
from ullage.sources.checkup.checks import Check
from ullage.sources.checkup.probes import probe
from ullage.sources.kinds import KINDS, Kind
from ullage.sources.kube.client import ApiClient, status_of
from ullage.sources.kube.listing import list_batches
from ullage.sources.kube.programs import Terminal
from ullage.sources.kube.reflector import Reflector
from ullage.sources.kube.scheduler_configs import read_scheduler_configs
from ullage.sources.meter import Meter
from ullage.sources.pace import DEFAULT_PACE, Pace
from ullage.sources.prometheus import caelus, katalyst
from ullage.sources.prometheus.history import node_history, quota_history
from ullage.sources.source import Chooser, Pools, Source


class Cluster(Source):
    """Reads the kubeconfig when it is made, and nothing from the network until `load` or `follow`."""

    def __init__(self, access: Access, terminal: Terminal | None = None, pace: Pace = DEFAULT_PACE) -> None:
        context = access.resolve()
        super().__init__(context.name, context.cluster.address)
        self._pace, self._prometheus_settings = pace, access.prometheus
        self._api = ApiClient(context, terminal, writable=access.allow_writes)
        self.writable, self.moves = access.allow_writes, True
        self.namespace, self.kubectl = context.namespace, access.kubectl(context.name)
        self._reflectors: dict[Input, Reflector] = {
            name: Reflector(self._api, self.store, kind, context.namespace, pace)
            for name, kind in KINDS.items()
            if name is not Input.SCHEDULER_CONFIGS
        }
        self._meter = Meter(self._api, self.store, access.prometheus, context.namespace)

    def load(self, inputs: Collection[Input] = tuple(Input)) -> Snapshot:
        wanted, tasks = set(inputs), {}
        if wanted & {*METRICS_INPUTS}:
            wanted |= {Input.NODES, Input.PODS}
            tasks[Input.PROMETHEUS] = self._meter.poll
        tasks |= {kind: reflector.load for kind, reflector in self._reflectors.items() if kind in wanted}
        for thread in [self._start(source, task) for source, task in tasks.items()]:
            thread.join()
        if Input.SCHEDULER_CONFIGS in wanted:
            read_scheduler_configs(self._api, self.store)
        return self.store.snapshot()

    def follow(self) -> None:
        for kind in FIRST_INPUTS:
            self._start(kind, self._reflectors[kind].follow)
        for place, kind in enumerate(kind for kind in self._reflectors if kind not in FIRST_INPUTS):
            self._start(kind, partial(self._follow_in_turn, kind, place), after=FIRST_INPUTS)
        self._start(Input.PROMETHEUS, self._poll_metrics)
        self._start(Input.SCHEDULER_CONFIGS, self._poll_scheduler_configs, after=FIRST_INPUTS)

    def stop(self) -> None:
        self._api.close()

    def checkup(self) -> Iterator[Check]:
        return probe(self._api, self.namespace, self._prometheus_settings)

    def last_heard(self) -> datetime | None:
        return self._api.last_heard

    def notice(self) -> str:
        return self._api.notice

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        pods = KINDS[Input.PODS]
        documents = (item for batch in list_batches(self._api, pods.path(namespace)) for item in batch.items)
        return {pods.decode(document).name: bytes(document) for document in documents}

    def events(self, namespace: str, subject: str) -> list[Event]:
        """Asked for when needed: watching every event of a large cluster would cost more than its pods."""
        kind, name = KINDS[Input.EVENTS], re.sub(r"([\\,=])", r"\\\1", subject)
        batches = list_batches(self._api, kind.path(namespace), {"fieldSelector": f"involvedObject.name={name}"})
        try:
            return [cast(Event, kind.decode(item)) for batch in batches for item in batch.items]
        except ValueError as error:
            raise UllageError(f"an event of {subject} can't be read: {error}") from None

    def caelus_gauges(self, node: str) -> Sequence[Gauge]:
        metrics, prometheus = self.store.snapshot().metrics, self._meter.prometheus
        sample = metrics.caelus.get(node) if metrics else None
        return caelus.gauges(prometheus, sample.target) if prometheus and sample else []

    def log(self, namespace: str, pod: str, container: str, span: timedelta) -> Iterator[bytes]:
        query = {"container": container, "sinceSeconds": str(int(span.total_seconds())), "timestamps": "true"}
        try:
            with self._api.stream(f"{KINDS[Input.PODS].path(namespace, pod)}/log", query) as chunks:
                yield from chunks
        except UllageError as error:
            raise UllageError("forbidden: needs get on pods/log") if status_of(error) == 403 else error from None

    def reclaim_pools(self, span: timedelta, step: int, choose: Chooser) -> Pools:
        if not (prometheus := self._meter.find()):
            raise UllageError(self.store.snapshot().feed(Input.PROMETHEUS).problem)
        return katalyst.reclaim_pools(prometheus, self.store.snapshot().nodes, self.now(), span, step, choose)

    def require_writes(self) -> None:
        if not self.writable:
            raise UllageError("Ullage is read-only unless it is started with --allow-writes")

    def document(self, kind: Kind, namespace: str, name: str) -> bytes:
        return self._api.get(kind.path(namespace, name))

    def patch(self, kind: Kind, namespace: str, name: str, operations: bytes, *, dry_run: bool) -> None:
        self._api.patch(kind.path(namespace, name), operations, dry_run=dry_run)

    def quota_history(self, quota: Quota) -> History | None:
        prometheus = self._meter.prometheus
        return quota_history(prometheus, quota, self.now()) if prometheus else None

    def history(self, node: str) -> History | None:
        snapshot, prometheus = self.store.snapshot(), self._meter.prometheus
        if prometheus and snapshot.metrics and snapshot.metrics.source == Input.PROMETHEUS:
            whole = snapshot.feed(Input.PODS).whole
            return node_history(prometheus, snapshot.by_node.group(node).values(), self.now()) if whole else None
        return super().history(node)

    def _follow_in_turn(self, kind: Input, place: int) -> None:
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
            self._api.closed.wait(self._pace.metrics_for(len(self.store.snapshot().pods)))

    def _start(self, source: Input, task: Callable[[], None], after: Collection[Input] = ()) -> threading.Thread:
        def guarded() -> None:
            try:
                self.store.wait_for(after)
                task()
            except Exception as error:  # A thread that died unseen would leave old figures looking live.
                if not self._api.closed.is_set():
                    problem = f"reading {source} stopped on {described(error)}"
                    self.store.set_feed(source, Feed(State.FAILED, clock.now(), problem))
            if self._api.closed.is_set() and self.store.snapshot().feed(source).state is State.LOADING:
                self.store.set_feed(source, Feed(State.FAILED, clock.now(), "stopped"))  # Other threads wait for it.

        thread = threading.Thread(target=guarded, name=source, daemon=True)
        thread.start()
        return thread
