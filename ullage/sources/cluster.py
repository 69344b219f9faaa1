"""A live cluster and its metrics, as one source."""

import threading
from collections.abc import Callable, Collection
from datetime import datetime

from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.model.metrics import History
from ullage.model.snapshot import METRICS_INPUTS, Input, Snapshot
from ullage.sources.access import Access
from ullage.sources.kinds import KINDS
from ullage.sources.kube.client import ApiClient
from ullage.sources.kube.programs import Terminal
from ullage.sources.kube.reflector import Reflector
from ullage.sources.meter import Meter
from ullage.sources.pace import DEFAULT_PACE, Pace
from ullage.sources.prometheus import queries
from ullage.sources.source import Source


class Cluster(Source):
    """Reads the kubeconfig when it is made, and nothing from the network until `load` or `follow`."""

    def __init__(self, access: Access, terminal: Terminal | None = None, pace: Pace = DEFAULT_PACE) -> None:
        context = access.resolve()
        super().__init__(context.name, context.cluster.address)
        self._pace = pace
        self._api = ApiClient(context, terminal)
        self._reflectors = {
            name: Reflector(self._api, self.store, kind, context.namespace, pace) for name, kind in KINDS.items()
        }
        self._meter = Meter(self._api, self.store, access.prometheus, context.namespace)

    def load(self, inputs: Collection[Input] = tuple(Input)) -> Snapshot:
        tasks = {kind: reflector.load for kind, reflector in self._reflectors.items() if kind in inputs}
        if any(source in inputs for source in METRICS_INPUTS):
            tasks |= {kind: self._reflectors[kind].load for kind in (Input.NODES, Input.PODS)}
            tasks[Input.PROMETHEUS] = self._meter.poll
        for thread in [self._start(source, task) for source, task in tasks.items()]:
            thread.join()
        return self.store.snapshot()

    def follow(self) -> None:
        for kind, reflector in self._reflectors.items():
            self._start(kind, reflector.follow)
        self._start(Input.PROMETHEUS, self._poll_metrics)

    def stop(self) -> None:
        self._api.close()

    def last_heard(self) -> datetime | None:
        return self._api.last_heard

    def history(self, node: str) -> History | None:
        snapshot = self.store.snapshot()
        if self._meter.prometheus and snapshot.metrics and snapshot.metrics.source == Input.PROMETHEUS:
            if not snapshot.feed(Input.PODS).whole:
                return None
            return queries.history(self._meter.prometheus, snapshot.by_node.group(node).values(), self.now())
        return super().history(node)

    def _poll_metrics(self) -> None:
        while not self._api.closed.is_set():
            self._meter.poll()
            self._api.closed.wait(self._pace.metrics)

    def _start(self, source: Input, task: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                task()
            except Exception as error:  # A thread that died unseen would leave old figures looking live.
                if not self._api.closed.is_set():
                    problem = f"reading {source} stopped on an unexpected {type(error).__name__}; please report it"
                    self.store.set_feed(source, Feed(State.FAILED, clock.now(), problem))

        thread = threading.Thread(target=guarded, name=source, daemon=True)
        thread.start()
        return thread
