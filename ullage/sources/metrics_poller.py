"""Polls for usage: Prometheus where there is one, else metrics-server."""

import time
from datetime import timedelta

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.headroom.usage import usage_by_node
from ullage.model import clock
from ullage.model.metrics import METRICS_SERVER, PROMETHEUS, Metrics
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.kinds import NODE, POD
from ullage.sources.kube.client import ApiClient, http_status
from ullage.sources.kube.metrics_server import read_metrics_server
from ullage.sources.prometheus.caelus import caelus_by_node
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.discovery import discover_prometheus
from ullage.sources.prometheus.katalyst import evictions_by_node
from ullage.sources.prometheus.queries import UsageQueryResults, query_usage
from ullage.sources.prometheus.settings import PrometheusSettings
from ullage.sources.store import Store

MAX_STALE_AGE = timedelta(minutes=5)
"""A reading is shown, marked stale, for this long after its source fails. Then usage is unknown."""
_REDISCOVER_SECONDS = 300
_NOT_INSTALLED = "metrics-server is not installed"


class MetricsPoller:
    def __init__(self, api: ApiClient, store: Store, settings: PrometheusSettings, own_namespace: str) -> None:
        self._api, self._store, self._settings, self._own_namespace = api, store, settings, own_namespace
        self._discover_at = 0.0
        self.prometheus = None
        if settings.target == "none":
            self._report(PROMETHEUS, SyncState.ABSENT, "turned off with --prometheus none")
        elif settings.target:
            self.prometheus = PrometheusClient(settings.target, settings, api)

    def find_prometheus(self) -> PrometheusClient | None:
        if self.prometheus is None and self._settings.target is None:
            self._discover()
        return self.prometheus

    def poll(self) -> None:
        metrics = None
        if prometheus := self.find_prometheus():
            try:
                metrics = self._publish(query_usage(prometheus), prometheus.address)
            except UllageError as error:
                metrics = self._report_failure(PROMETHEUS, str(error))
                if metrics is None and self._settings.target is None:
                    self.prometheus = None  # It may have moved.
        if metrics and metrics.pods:
            self._report(METRICS_SERVER, SyncState.ABSENT, "not needed beside Prometheus")
        else:
            self._fall_back(metrics)

    def _discover(self) -> None:
        self._await_objects()
        if time.monotonic() < self._discover_at:
            return
        try:
            self.prometheus = discover_prometheus(self._api, self._settings)
        except UllageError as error:
            if self._store.snapshot().sync_status(POD).state is not SyncState.FAILED:
                self._discover_at = time.monotonic() + _REDISCOVER_SECONDS
            self._report(PROMETHEUS, SyncState.ABSENT, f"{error}; give its address with --prometheus")

    def _await_objects(self) -> None:
        """Series mean nothing until there are pods and nodes to match them to."""
        self._store.wait_for((NODE, POD))

    def _publish(self, reading: UsageQueryResults, address: str) -> Metrics:
        self._await_objects()
        snapshot, now = self._store.snapshot(), clock.now()
        whole = snapshot.sync_status(POD).is_cluster_wide
        strangers = sum(snapshot.pods.get(*key.split("/", 1)) is None for key in reading.pods) if whole else 0
        caelus, astray = caelus_by_node(reading.caelus, reading.incidents, snapshot.nodes)
        nodes = usage_by_node(snapshot, reading.pods, now)
        evictions = evictions_by_node(reading.agents, reading.kills, snapshot.nodes)
        metrics = Metrics(
            PROMETHEUS, now, reading.pods, nodes, reading.cfs, caelus, strangers + astray, address, evictions
        )
        if reading.pods:
            self._store.set_metrics(metrics)

        problem = ""
        if reading.warnings:
            problem = f"Prometheus's answer is partial: {reading.warnings[0]}"
        elif not reading.pods:
            problem = "Prometheus has no cAdvisor series" + (" for the matcher" if self._settings.matcher else "")
        elif 2 * strangers > len(reading.pods):
            problem = (
                f"{strangers:,} of the {len(reading.pods):,} pods in Prometheus are not in this cluster; "
                "if it serves several, give --prometheus-matcher"
            )
        self._report(PROMETHEUS, SyncState.CURRENT, problem)
        return metrics

    def _fall_back(self, partial: Metrics | None) -> None:
        """`partial` is what a Prometheus without container metrics still knows."""
        try:
            metrics = read_metrics_server(self._api, self._own_namespace)
        except UllageError as error:
            status = http_status(error)
            if status in (403, 404):
                self._store.set_metrics(partial)
                if status == 404:
                    self._report(METRICS_SERVER, SyncState.ABSENT, _NOT_INSTALLED)
                else:
                    needs = "forbidden: needs list on nodes.metrics.k8s.io and pods.metrics.k8s.io"
                    self._report(METRICS_SERVER, SyncState.FORBIDDEN, needs)
            elif self._store.snapshot().sync_status(METRICS_SERVER).problem == _NOT_INSTALLED:
                self._store.set_metrics(partial)  # It is the API server that fails.
            else:
                problem = f"metrics-server: {error}" if status else str(error)
                self._store.set_metrics(self._report_failure(METRICS_SERVER, problem) or partial)
            return
        self._store.set_metrics(
            replace(metrics, caelus=partial.caelus, cfs=partial.cfs, evictions=partial.evictions)
            if partial
            else metrics
        )
        self._report(METRICS_SERVER, SyncState.CURRENT)

    def _report_failure(self, source: str, problem: str) -> Metrics | None:
        """Gives the source's last reading, while that is recent enough to show."""
        last = self._store.snapshot().metrics
        if last and last.source == source and clock.now() - last.taken < MAX_STALE_AGE:
            self._store.set_sync_status(source, SyncStatus(SyncState.STALE, last.taken, problem))
            return last
        self._report(source, SyncState.FAILED, problem)
        return None

    def _report(self, source: str, state: SyncState, problem: str = "") -> None:
        self._store.set_sync_status(source, SyncStatus(state, clock.now(), problem))
