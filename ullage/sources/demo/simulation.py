"""Plays the demo's controllers. Its pods go through the library's own admission, throttler and engine."""

import random
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from ullage.model.pod import Pod, Waiting
from ullage.model.record import Condition
from ullage.model.snapshot import Input
from ullage.quota.admission import Door, Ruling
from ullage.scheduling.profile import DEFAULT
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import State
from ullage.sources.decode.workloads import template_pod
from ullage.sources.demo import colocation, fleet, machines
from ullage.sources.demo.fleet import Manifest
from ullage.sources.demo.owners import events, owners
from ullage.sources.demo.placement import before_the_trouble, choose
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
        self.put(*fleet.nodes(start), *fleet.first_offers(), *policies(start))
        self.put(*colocation.agent_objects(len(store.snapshot().katalyst)))
        self._failures: dict[Workload, Condition] = {}
        self._reconcile(start)
        for workload in WORKLOADS:
            nodes = store.snapshot().nodes.items()
            homes = [name for name, node in nodes if workload.pool in ("", node.labels[fleet.POOL])]
            for node in homes if workload.kind == "DaemonSet" else [""] * workload.replicas:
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
        state = State(snapshot) if snapshot.pods else before_the_trouble(snapshot)
        self._scheduler = Scheduler(state, DEFAULT, ThrottleAudit(snapshot, now).plugged_in)
        for workload, pods in self.pods.items():
            self.put(*owners(workload, self._hashes[workload], pods, self._failures.get(workload)))
            if waiting := [pod for pod in pods if not (pod.node or pod.spec.gates)]:
                self._report(waiting, now)

    def _report(self, replicas: list[Pod], now: datetime) -> None:
        if message := self._scheduler.attempt(replicas[0]).message:
            failed = Condition("PodScheduled", "False", "Unschedulable", message, replicas[0].created)
            self._store.put(Input.PODS, [replace(pod, conditions=(failed,)) for pod in replicas])
            self.put(*events(min(replicas, key=lambda pod: (pod.created or now, pod.name)), message, now))

    def _create(self, workload: Workload, created: datetime, node: str = "") -> None:
        document = msgspec.json.encode(self._manifest(workload, created))
        pod = template_pod(document)
        waiting_since = max(created, self._start - timedelta(minutes=7 + len(workload.key) * 2))
        admission = self._doors[workload.namespace].create(pod)
        if admission.verdict is Ruling.FORBIDDEN and admission.refusal:
            message = f'pods "{pod.name}" is forbidden: {admission.refusal.message}'
            self._failures[workload] = Condition("ReplicaFailure", "True", "FailedCreate", message, waiting_since)
            return
        pod = self._schedule(workload, admission.pod, node)
        pod = pod if pod.phase == "Running" else replace(pod, created=waiting_since)
        self.pods[workload].append(pod)
        self.documents[pod.key] = document
        self._store.put(Input.PODS, [pod])

    def _schedule(self, workload: Workload, pod: Pod, node: str) -> Pod:
        at = self._scheduler.state.fleet.positions.get(node)
        if at is None and (pod.spec.gates or (at := choose(self._scheduler, workload, pod, self._random)) is None):
            return pod
        pod = self._scheduler.bind(pod, at)
        if workload.bad_image:
            pulling = f'Back-off pulling image "{pod.spec.containers[0].image}"'
            return replace(pod, waiting=(Waiting(workload.name, "ImagePullBackOff", pulling),))
        return replace(pod, phase="Running", started=pod.created)

    def _delete(self, pod: Pod) -> None:
        self._store.remove(Input.PODS, pod.namespace, pod.name)
        del self.documents[pod.key]
        self._scheduler.evict(pod)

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
        if workload.offline and workload.pool == "colo":
            metadata["annotations"] = {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
        metadata["ownerReferences"] = [{"kind": kind, "name": owner, "uid": owner, "controller": True}]
        return {"kind": "Pod", "metadata": metadata, "spec": pod_spec(workload)}

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices(_SUFFIX_LETTERS, k=length))
