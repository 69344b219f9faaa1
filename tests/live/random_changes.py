"""Small random clusters of real workloads, each with one random change to predict and then make."""

import random
from typing import NamedTuple

from tests.live.random_clusters import HOSTNAME, ZONE
from tests.manifests import (
    affinity_terms,
    container,
    deployment,
    manifest,
    required_affinity,
    spread,
    workload,
    zoned_node,
)
from ullage.whatif.scenario import Change

OWNER_LABEL = "trial"
"""Its value is the namespace whose pods may use the node. So several trials can share one control plane."""
_MILLICORES = (300, 500, 800, 1000, 1500)
_EVICTED_SOON = {
    "key": "node.kubernetes.io/unreachable",
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 1,
}


class RandomCluster:
    """The nodes and workloads of one seed. Its limits and its change depend on how many of its pods came to run."""

    def __init__(self, seed):
        self.seed = seed
        self.namespace = f"trial-{seed}"
        self._chance = chance = random.Random(seed)
        zones = [f"{self.namespace}-{letter}" for letter in "abc"[: chance.randint(2, 3)]]
        self.nodes = [self._node(number, zones[number % len(zones)]) for number in range(chance.randint(3, 6))]
        self.daemon_sets = []
        if chance.random() < 0.3:
            options = {"cpu": "200m", "memory": "64Mi", "priorityClassName": "high"}
            selector = {OWNER_LABEL: self.namespace}
            self.daemon_sets.append(workload("DaemonSet", f"{self.namespace}/log", 0, nodeSelector=selector, **options))
        self.workloads = [self._workload(name) for name in ("web", "api", "db", "cache")[: chance.randint(2, 4)]]

    def limits(self, replicas):
        """Return budgets, and perhaps a quota with little room, for the workloads' numbers of replicas by name."""
        chance = self._chance
        objects = []
        for document in self.workloads:
            name = document["metadata"]["name"]
            if document["kind"] != "Job" and chance.random() < 0.35:
                rule = chance.choice(
                    [{"maxUnavailable": 1}, {"maxUnavailable": "30%"}, {"minAvailable": chance.randint(1, 3)}]
                )
                spec = rule | {"selector": {"matchLabels": {"app": name}}}
                objects.append(manifest("PodDisruptionBudget", f"{self.namespace}/{name}", spec=spec))
        if chance.random() < 0.3:
            daemons = len(self.daemon_sets) * len(self.nodes)
            pods = sum(replicas.values()) + daemons + chance.randint(0, 3)
            millicores = sum(_millicores(each) * replicas[each["metadata"]["name"]] for each in self.workloads)
            millicores += 200 * daemons + chance.choice([0, 1000, 3000])
            hard = chance.choice([{"pods": str(pods)}, {"count/pods": str(pods)}, {"requests.cpu": f"{millicores}m"}])
            objects.append(manifest("ResourceQuota", f"{self.namespace}/quota", spec={"hard": hard}))
        return objects

    def change(self, replicas):
        """Return a drain, an outage, a scale-up or a rollout. The seeds take them in turn."""
        chance = self._chance
        verb = ("drain", "lose", "scale", "requests")[self.seed % 4]
        if verb in ("drain", "lose"):
            zone = chance.choice(self.nodes)["metadata"]["labels"][ZONE]
            nodes = [node for node in self.nodes if node["metadata"]["labels"][ZONE] == zone]
            if chance.random() < 0.6:
                nodes = [chance.choice(nodes)]
            names = [node["metadata"]["name"] for node in nodes]
            return RandomChange(Change(verb, ",".join(names)), nodes=names)
        candidates = [each for each in self.workloads if each["kind"] != "Job" and replicas[each["metadata"]["name"]]]
        target = chance.choice(candidates or self.workloads[:1])
        name = target["metadata"]["name"]
        subject = f"{target['kind']}/{self.namespace}/{name}"
        if verb == "scale":
            number = replicas[name] + chance.randint(1, 5)
            return RandomChange(Change(verb, f"{subject}={number}"), workload=target, replicas=number)
        cpu = f"{_millicores(target) + chance.choice([-100, 200, 500, 1000])}m"
        return RandomChange(Change(verb, f"{subject}:cpu={cpu}"), workload=target, cpu=cpu)

    def _node(self, number, zone):
        labels = {OWNER_LABEL: self.namespace, "disk": self._chance.choice(["ssd", "ssd", "hdd"])}
        return zoned_node(f"{self.namespace}-n{number}", zone, labels, cpu=str(self._chance.randint(2, 5)))

    def _workload(self, name):
        chance = self._chance
        key = f"{self.namespace}/{name}"
        options = {
            "containers": [container(cpu=f"{chance.choice(_MILLICORES)}m", memory="256Mi")],
            "nodeSelector": {OWNER_LABEL: self.namespace},
            "tolerations": [_EVICTED_SOON],
            "terminationGracePeriodSeconds": chance.choice([0, 1, 1, 1]),
            "priorityClassName": chance.choice(["", "", "", "mid"]),
        }
        options |= self._placement_rule(name)
        replicas = chance.randint(1, 5)
        kind = "Deployment" if name == "web" else chance.choice(["Deployment"] * 4 + ["StatefulSet", "Job"])
        if kind == "Deployment":
            surge, unavailable = chance.choice([("25%", "25%"), ("25%", "25%"), (1, 0), (0, 1), (2, 1)])
            strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
            return deployment(key, replicas, strategy, **options)
        document = workload(kind, key, replicas, **options)
        if kind == "Job":
            policy = chance.choice(["Failed", "TerminatingOrFailed"])
            document["spec"] |= {"backoffLimit": 100, "podReplacementPolicy": policy}
        else:
            document["spec"]["podManagementPolicy"] = chance.choice(["Parallel", "OrderedReady"])
        return document

    def _placement_rule(self, name):
        rules = [
            {"topologySpreadConstraints": spread(ZONE, name)},
            {"topologySpreadConstraints": spread(ZONE, name, nodeTaintsPolicy="Honor")},
            {"topologySpreadConstraints": spread(HOSTNAME, name, maxSkew=2)},
            {"affinity": required_affinity("podAntiAffinity", affinity_terms(name))},
            {"affinity": required_affinity("podAntiAffinity", affinity_terms(name, ZONE))},
            {"affinity": required_affinity("podAffinity", affinity_terms("web", ZONE))},
            {"nodeSelector": {OWNER_LABEL: self.namespace, "disk": "ssd"}},
            {"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]},
        ]
        return self._chance.choice(rules) if self._chance.random() < 0.55 else {}


class RandomChange(NamedTuple):
    """A change as Ullage is given it, with the parts that are needed to make it."""

    change: Change
    nodes: list[str] | tuple[()] = ()
    workload: dict | None = None
    replicas: int = 0
    cpu: str = ""


def _millicores(document):
    cpu = document["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"]
    return int(cpu.removesuffix("m"))
