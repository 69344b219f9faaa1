"""Plays the demo's controllers and scheduler: keeps each workload near its size, and finds its pods a node."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Object
from ullage.model.resources import CAELUS_CPU, CPU, KATALYST_CPU, MEMORY, RECLAIMED, share, total
from ullage.model.snapshot import Input
from ullage.sources.decode.wire import amounts
from ullage.sources.demo import fleet, policies
from ullage.sources.demo.fleet import Manifest
from ullage.sources.demo.workloads import WORKLOADS, Workload, pod_spec
from ullage.sources.kinds import KINDS
from ullage.sources.store import Store
from ullage.throttle.status import NEVER_FITS

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_MOST_RECLAIMED = {KATALYST_CPU: 20_000 * UNIT, CAELUS_CPU: 12_000 * UNIT}


def decoded(manifest: Manifest) -> Object:
    return KINDS[manifest["kind"]].decode(msgspec.json.encode(manifest))


class Simulation:
    def __init__(self, store: Store, start: datetime, seed: int) -> None:
        self._store, self._start = store, start
        self._random = random.Random(seed)
        self._hashes = {workload: self._suffix(9) for workload in WORKLOADS}
        self.pods: dict[Workload, list[Pod]] = {workload: [] for workload in WORKLOADS}
        self.put(*fleet.nodes(start))
        self._nodes = store.snapshot().nodes
        self._requested: dict[str, dict[str, int]] = {name: {} for name in self._nodes}
        for workload in WORKLOADS:
            for node in [""] * workload.replicas if workload.pool else self._nodes:
                hours = self._random.uniform(0.1, 3 if workload.kind == "Job" else 200)
                self._create(workload, start - timedelta(hours=hours), node)
        self._write_statuses()

    def step(self, now: datetime) -> None:
        for workload in self._random.sample([workload for workload in WORKLOADS if workload.swing], 3):
            pods = self.pods[workload]
            if len(pods) < workload.replicas + self._random.uniform(-workload.swing, workload.swing):
                self._create(workload, now)
            else:
                self._delete(pods.pop(self._random.randrange(len(pods))))
        self._write_statuses()

    def put(self, *manifests: Manifest) -> None:
        for manifest in manifests:
            self._store.put(Input(manifest["kind"]), [decoded(manifest)])

    def _write_statuses(self) -> None:
        pods = [pod for pods in self.pods.values() for pod in pods]
        self.put(*policies.throttles(pods, self._start), *policies.quotas(pods, self._start))

    def _create(self, workload: Workload, created: datetime, node: str = "") -> None:
        manifest = self._manifest(workload, created)
        wish = decoded(manifest)
        assert isinstance(wish, Pod)
        refusal = "" if node else self._throttled(wish)
        node = node or ("" if refusal else self._place(workload, wish))
        if node:
            manifest["spec"]["nodeName"] = node
            manifest["status"] = {"phase": "Running", "qosClass": "Burstable", "startTime": created}
            self._requested[node] = total([self._requested[node], wish.requests])
        else:
            since = max(created, self._start - timedelta(minutes=7 + len(workload.key) * 2))
            message = f"0/{len(self._nodes)} nodes are available: {refusal or self._shortage(workload, wish)}."
            condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
            manifest["metadata"]["creationTimestamp"] = since
            manifest["status"] = {"phase": "Pending", "conditions": [condition | {"lastTransitionTime": since}]}
        pod = decoded(manifest)
        assert isinstance(pod, Pod)
        self.pods[workload].append(pod)
        self._store.put(Input.PODS, [pod])

    def _delete(self, pod: Pod) -> None:
        self._store.remove(Input.PODS, pod.namespace, pod.name)
        for resource, amount in pod.requests.items() if pod.node else ():
            self._requested[pod.node][resource] -= amount

    def _manifest(self, workload: Workload, created: datetime) -> Manifest:
        labels, kind, owner = {"app": workload.name}, workload.kind, workload.name
        if kind == "Deployment":
            labels["pod-template-hash"] = self._hashes[workload]
            kind, owner = "ReplicaSet", f"{owner}-{self._hashes[workload]}"
        metadata = {
            "namespace": workload.namespace,
            "name": f"{owner}-{len(self.pods[workload]) if kind == 'StatefulSet' else self._suffix(5)}",
            "labels": labels,
            "creationTimestamp": created,
            "ownerReferences": [{"kind": kind, "name": owner, "controller": True}],
        }
        return {"kind": "Pod", "metadata": metadata, "spec": pod_spec(workload)}

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices(_SUFFIX_LETTERS, k=length))

    def _throttled(self, pod: Pod) -> str:
        for limit in policies.THROTTLES:
            if pod.labels["app"] in limit.apps:
                peers = (peer for workload in WORKLOADS if workload.name in limit.apps for peer in self.pods[workload])
                used, kind = policies.throttle_usage(limit, peers), "cluster" * limit.key.startswith("/") + "throttle"
                for resource, most in amounts(limit.threshold).items():
                    if pod.requests[resource] + used.get(resource, 0) > most:
                        return f"{kind}[{NEVER_FITS if pod.requests[resource] > most else 'active'}]={limit.key}"
        return ""

    def _place(self, workload: Workload, pod: Pod) -> str:
        def load(name: str) -> float:
            requested, allocatable = self._requested[name], self._nodes[name].allocatable
            if workload.offline:
                return max(requested.get(resource, 0) / most for resource, most in _MOST_RECLAIMED.items())
            return max(share(requested.get(resource, 0), allocatable[resource]) for resource in (CPU, MEMORY))

        fitting = [name for name in self._pool(workload) if not any(self._lacks(name, pod))]
        # Large pods spread evenly. Small ones land as if over weeks of rollouts, which leaves some nodes tight.
        even = workload.kind == "StatefulSet" or workload.offline
        return min(self._random.sample(fitting, len(fitting) if even else min(1, len(fitting))), key=load, default="")

    def _pool(self, workload: Workload) -> list[str]:

        return [n for n, node in self._nodes.items() if node.labels[fleet.POOL] == workload.pool and not node.cordoned]

    def _lacks(self, node: str, pod: Pod) -> Iterator[str]:
        for resource, amount in pod.requests.items():
            free = self._nodes[node].allocatable.get(resource, 0) - self._requested[node].get(resource, 0)
            if resource not in RECLAIMED and amount > free:
                yield resource

    def _shortage(self, workload: Workload, pod: Pod) -> str:
        reasons: dict[str, int] = {}
        for name, node in self._nodes.items():
            tolerated = {toleration.key for toleration in pod.spec.tolerations}
            if node.cordoned:
                found = ["node(s) were unschedulable"]
            elif any(taint.key not in tolerated for taint in node.taints):
                found = ["node(s) had untolerated taint(s)"]
            elif node.labels[fleet.POOL] != workload.pool:
                found = ["node(s) didn't match Pod's node affinity/selector"]
            else:
                found = [f"Insufficient {resource}" for resource in self._lacks(name, pod)]
            reasons = total([reasons, dict.fromkeys(found, 1)])
        return ", ".join(sorted(f"{nodes} {reason}" for reason, nodes in reasons.items()))
