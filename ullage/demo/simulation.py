"""Plays the demo's controllers. Its pods go through the library's own admission, throttler and engine."""

import random
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from ullage.demo import colocation, fleet, machines
from ullage.demo.fleet import Manifest
from ullage.demo.owners import event_manifests, owner_manifests
from ullage.demo.placement import choose_node, scheduler_with_healthy_nodes
from ullage.demo.policies import policy_manifests
from ullage.demo.workloads import WORKLOADS, DemoWorkload, pod_spec
from ullage.framework.evaluation import Evaluation
from ullage.framework.explain import pod_statuses, pre_filter_message
from ullage.framework.pipeline import Pipeline
from ullage.model.assumptions import NO_ASSUMPTIONS
from ullage.model.pod import ContainerWaiting, Pod
from ullage.model.record import Condition
from ullage.quota.kinds import VMI
from ullage.registry import kinds_by_key
from ullage.sources.decode.workloads import decode_pod_document
from ullage.sources.kinds import POD
from ullage.sources.statuses import write_statuses
from ullage.sources.store import Store

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


class DemoControllers:
    def __init__(self, store: Store, start: datetime, seed: int) -> None:
        self._store, self._start = store, start
        self._random = random.Random(seed)
        self._hashes = {workload: self._suffix(9) for workload in WORKLOADS}
        self.pods: dict[DemoWorkload, list[Pod]] = {workload: [] for workload in WORKLOADS}
        self.documents: dict[str, bytes] = {}
        self.put(*fleet.node_manifests(start), *fleet.initial_katalyst_offers(), *policy_manifests(start))
        self.put(*colocation.agent_manifests(len(store.snapshot().katalyst)))
        self._failures: dict[DemoWorkload, Condition] = {}
        self._reconcile(start)
        for workload in WORKLOADS:
            nodes = store.snapshot().nodes.items()
            homes = [name for name, node in nodes if workload.pool in ("", node.labels[fleet.POOL])]
            for node in homes if workload.kind == "DaemonSet" else [""] * workload.replicas:
                hours = self._random.uniform(0.1, 3 if workload.kind == "Job" else 200)
                self._create(workload, start - timedelta(hours=hours), node)
            if workload.kind == VMI:
                self.put(*machines.vmi_manifests(workload, self.pods[workload]))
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
            kind = kinds_by_key()[manifest["kind"]]
            self._store.put(kind, [kind.decode(msgspec.json.encode(manifest))])

    def _reconcile(self, now: datetime) -> None:
        write_statuses(self._store, now, NO_ASSUMPTIONS, overwrite=True)
        snapshot = self._store.snapshot()
        self._pipeline = Pipeline(Evaluation(snapshot, now))
        if not snapshot.pods:
            self._pipeline.scheduler = scheduler_with_healthy_nodes(snapshot)
        for workload, pods in self.pods.items():
            self.put(*owner_manifests(workload, self._hashes[workload], pods, self._failures.get(workload)))
            if waiting := [pod for pod in pods if not (pod.node or pod.spec.gates)]:
                self._report(waiting, now)

    def _report(self, replicas: list[Pod], now: datetime) -> None:
        statuses = pod_statuses(self._pipeline, self._pipeline.enqueue(replicas[0]))
        if message := self._pipeline.scheduler.evaluate(replicas[0], pre_filter_message(statuses)).message:
            failed = Condition("PodScheduled", "False", "Unschedulable", message, replicas[0].created)
            self._store.put(POD, [replace(pod, conditions=(failed,)) for pod in replicas])
            self.put(*event_manifests(min(replicas, key=lambda pod: (pod.created or now, pod.name)), message, now))

    def _create(self, workload: DemoWorkload, created: datetime, node: str = "") -> None:
        document = msgspec.json.encode(self._manifest(workload, created))
        pod = decode_pod_document(document)
        waiting_since = max(created, self._start - timedelta(minutes=7 + len(workload.key) * 2))
        checked = self._pipeline.admit(pod, pod.name)
        if checked.is_forbidden:
            message = f'pods "{pod.name}" is forbidden: {checked.statuses[-1].message}'
            self._failures[workload] = Condition("ReplicaFailure", "True", "FailedCreate", message, waiting_since)
            return
        pod = self._schedule(workload, checked.pod, node)
        pod = pod if pod.phase == "Running" else replace(pod, created=waiting_since)
        self.pods[workload].append(pod)
        self.documents[pod.key] = document
        self._store.put(POD, [pod])

    def _schedule(self, workload: DemoWorkload, pod: Pod, node: str) -> Pod:
        at = self._pipeline.scheduler.state.node_table.positions.get(node)
        if at is None and (pod.spec.gates or (at := choose_node(self._pipeline, workload, pod, self._random)) is None):
            return pod
        pod = self._pipeline.bind(pod, at)
        if workload.bad_image:
            pulling = f'Back-off pulling image "{pod.spec.containers[0].image}"'
            return replace(pod, waiting=(ContainerWaiting(workload.name, "ImagePullBackOff", pulling),))
        return replace(pod, phase="Running", started=pod.created)

    def _delete(self, pod: Pod) -> None:
        self._store.remove(POD, pod.namespace, pod.name)
        del self.documents[pod.key]
        self._pipeline.delete(pod)

    def _manifest(self, workload: DemoWorkload, created: datetime) -> Manifest:
        kind, owner, ordinal = workload.kind, workload.name, len(self.pods[workload])
        metadata: Manifest = {"namespace": workload.namespace, "labels": {"app": owner}, "creationTimestamp": created}
        if kind == "Deployment":
            metadata["labels"]["pod-template-hash"] = self._hashes[workload]
            kind, owner = "ReplicaSet", f"{owner}-{self._hashes[workload]}"
        metadata["name"] = f"{owner}-{ordinal if kind == 'StatefulSet' else self._suffix(5)}"
        if kind == VMI:
            metadata |= machines.launcher_metadata(workload, target=ordinal > 0)
            metadata["name"] = f"virt-launcher-{metadata['name']}"
        if workload.offline and workload.pool == "colo":
            metadata["annotations"] = {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
        metadata["ownerReferences"] = [{"kind": kind, "name": owner, "uid": owner, "controller": True}]
        return {"kind": "Pod", "metadata": metadata, "spec": pod_spec(workload)}

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices(_SUFFIX_LETTERS, k=length))
