"""Plays the demo's controllers. Its pods go through the library's own admission and throttler."""

import random
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.model.record import Condition
from ullage.model.snapshot import Input
from ullage.quota.admission import Door, Outcome
from ullage.sources.decode.workloads import template_pod
from ullage.sources.demo import fleet, machines
from ullage.sources.demo.fleet import Manifest
from ullage.sources.demo.placement import Placement
from ullage.sources.demo.policies import policies
from ullage.sources.demo.workloads import WORKLOADS, Workload, pod_spec
from ullage.sources.kinds import KINDS
from ullage.sources.statuses import write_statuses
from ullage.sources.store import Store
from ullage.throttle.audit import ThrottleAudit
from ullage.triage.assumptions import NO_ASSUMPTIONS

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


class Simulation:
    def __init__(self, store: Store, start: datetime, seed: int) -> None:
        self._store, self._start = store, start
        self._random = random.Random(seed)
        self._hashes = {workload: self._suffix(9) for workload in WORKLOADS}
        self.pods: dict[Workload, list[Pod]] = {workload: [] for workload in WORKLOADS}
        self.documents: dict[str, bytes] = {}
        self.put(*fleet.nodes(start), *policies(start))
        self._nodes = store.snapshot().nodes
        self._placement = Placement(self._nodes, self._random)
        self._reconcile(start)
        for workload in WORKLOADS:
            for node in [""] * workload.replicas if workload.pool else self._nodes:
                hours = self._random.uniform(0.1, 3 if workload.kind == "Job" else 200)
                self._create(workload, start - timedelta(hours=hours), node)
            if workload.kind == Input.MACHINES:
                self.put(*machines.machine(workload, self.pods[workload]))
        self._reconcile(start)

    def step(self, now: datetime) -> None:
        for workload in self._random.sample([workload for workload in WORKLOADS if workload.swing], 3):
            pods = self.pods[workload]
            if len(pods) < workload.replicas + self._random.uniform(-workload.swing, workload.swing):
                self._create(workload, now)
            else:
                self._delete(pods.pop(self._random.randrange(len(pods))))
        self._reconcile(now)

    def put(self, *manifests: Manifest) -> None:
        for manifest in manifests:
            kind = KINDS[manifest["kind"]]
            self._store.put(kind.name, [kind.decode(msgspec.json.encode(manifest))])

    def _reconcile(self, now: datetime) -> None:
        write_statuses(self._store, now, NO_ASSUMPTIONS, overwrite=True)
        snapshot = self._store.snapshot()
        self._doors = {name: Door(snapshot, name, now) for name in snapshot.namespaces}
        self._throttles = ThrottleAudit(snapshot, now)

    def _create(self, workload: Workload, created: datetime, node: str = "") -> None:
        manifest = self._manifest(workload, created)
        document = msgspec.json.encode(manifest)
        pod = template_pod(document)
        waiting_since = max(created, self._start - timedelta(minutes=7 + len(workload.key) * 2))
        admission = self._doors[workload.namespace].create(pod)
        if admission.verdict is Outcome.FORBIDDEN and admission.refusal:
            self.put(self._starved_replica_set(workload, manifest, admission.refusal.message, waiting_since))
            return
        pod = self._schedule(workload, admission.pod, node, waiting_since)
        self.pods[workload].append(pod)
        self.documents[pod.key] = document
        self._store.put(Input.PODS, [pod])

    def _schedule(self, workload: Workload, pod: Pod, node: str, waiting_since: datetime) -> Pod:
        if pod.spec.gates:
            return replace(pod, created=waiting_since)
        plugins = self._throttles.plugins(pod.spec.scheduler)
        reasons = [reason for plugin in plugins for reason in plugin.pre_filter(pod).reasons]
        if node := node or ("" if reasons else self._placement.choose(workload, pod)):
            pod = replace(pod, node=node, phase="Running", started=pod.created)
            self._placement.bind(pod)
            for plugin in plugins:
                plugin.reserve(pod)
            return pod
        reasons = reasons or self._placement.reasons(workload, pod)
        message = f"0/{len(self._nodes)} nodes are available: {', '.join(reasons)}."
        unscheduled = Condition("PodScheduled", "False", "Unschedulable", message, waiting_since)
        return replace(pod, created=waiting_since, conditions=(unscheduled,))

    def _delete(self, pod: Pod) -> None:
        self._store.remove(Input.PODS, pod.namespace, pod.name)
        del self.documents[pod.key]
        if pod.node:
            self._placement.unbind(pod)

    def _manifest(self, workload: Workload, created: datetime) -> Manifest:
        kind, owner, ordinal = workload.kind, workload.name, len(self.pods[workload])
        metadata: Manifest = {"namespace": workload.namespace, "labels": {"app": owner}, "creationTimestamp": created}
        if kind == "Deployment":
            metadata["labels"]["pod-template-hash"] = self._hashes[workload]
            kind, owner = "ReplicaSet", f"{owner}-{self._hashes[workload]}"
        metadata["name"] = f"{owner}-{ordinal if kind == 'StatefulSet' else self._suffix(5)}"
        if kind == Input.MACHINES:
            metadata |= machines.launcher_metadata(workload, target=ordinal > 0)
            metadata["name"] = f"virt-launcher-{metadata['name']}"
        metadata["ownerReferences"] = [{"kind": kind, "name": owner, "uid": owner, "controller": True}]
        return {"kind": "Pod", "metadata": metadata, "spec": pod_spec(workload)}

    def _starved_replica_set(self, workload: Workload, pod: Manifest, cause: str, since: datetime) -> Manifest:
        message = f'pods "{pod["metadata"]["name"]}" is forbidden: {cause}'
        failure = Condition("ReplicaFailure", "True", "FailedCreate", message, since)
        return {
            "kind": "ReplicaSet",
            "metadata": {
                "namespace": workload.namespace,
                "name": pod["metadata"]["ownerReferences"][0]["name"],
                "ownerReferences": [{"kind": "Deployment", "name": workload.name}],
            },
            "spec": {"replicas": workload.replicas, "template": pod},
            "status": {"replicas": len(self.pods[workload]), "conditions": [failure]},
        }

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices(_SUFFIX_LETTERS, k=length))
