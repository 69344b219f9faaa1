"""The demo's scheduler: a node of the workload's pool with room, or the reasons why there is none."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping

from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import CAELUS_CPU, KATALYST_CPU, MEASURED, RECLAIMED, share
from ullage.sources.demo.fleet import POOL
from ullage.sources.demo.workloads import Workload

_MOST_RECLAIMED = {KATALYST_CPU: 20_000 * UNIT, CAELUS_CPU: 12_000 * UNIT}


class Placement:
    def __init__(self, nodes: Mapping[str, Node], chance: random.Random) -> None:
        self._nodes, self._random = nodes, chance
        self._requested: dict[str, Counter[str]] = {name: Counter() for name in nodes}

    def bind(self, pod: Pod) -> None:
        self._requested[pod.node].update(pod.requests)

    def unbind(self, pod: Pod) -> None:
        self._requested[pod.node].subtract(pod.requests)

    def choose(self, workload: Workload, pod: Pod) -> str:
        def load(name: str) -> float:
            requested, allocatable = self._requested[name], self._nodes[name].allocatable
            if workload.offline:
                return max(requested[resource] / most for resource, most in _MOST_RECLAIMED.items())
            return max(share(requested[resource], allocatable[resource]) for resource in MEASURED)

        pool = (name for name, node in self._nodes.items() if node.labels[POOL] == workload.pool and not node.cordoned)
        fitting = [name for name in pool if not any(self._lacks(name, pod))]
        # Large pods spread evenly. Small ones land as if over weeks of rollouts, which leaves some nodes tight.
        if workload.kind == "StatefulSet" or workload.offline or not fitting:
            return min(fitting, key=load, default="")
        return self._random.choice(fitting)

    def reasons(self, workload: Workload, pod: Pod) -> list[str]:
        tolerated, reasons = {toleration.key for toleration in pod.spec.tolerations}, Counter[str]()
        for name, node in self._nodes.items():
            if node.cordoned:
                reasons["node(s) were unschedulable"] += 1
            elif any(taint.key not in tolerated for taint in node.taints):
                reasons["node(s) had untolerated taint(s)"] += 1
            elif node.labels[POOL] != workload.pool:
                reasons["node(s) didn't match Pod's node affinity/selector"] += 1
            else:
                reasons.update(f"Insufficient {resource}" for resource in self._lacks(name, pod))
        return sorted(f"{nodes} {reason}" for reason, nodes in reasons.items())

    def _lacks(self, node: str, pod: Pod) -> Iterator[str]:
        allocatable, requested = self._nodes[node].allocatable, self._requested[node]
        for resource, amount in pod.requests.items():
            if resource not in RECLAIMED and amount > allocatable.get(resource, 0) - requested[resource]:
                yield resource
