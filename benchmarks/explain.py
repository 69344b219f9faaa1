"""Times the explanation of pending pods on a large cluster.

The baseline is the simplest pass over the cluster's pods: adding up their requests. The pending pods are added to the
snapshot, and not to the cluster. Run as `python -m benchmarks.explain`.
"""

import statistics
import time
from functools import partial

from benchmarks.harness import argument_parser, running_cluster
from tests.manifests import affinity_terms, decoded, deployment, namespace, pod, required_affinity, spread
from ullage.headroom.rooms import node_rooms
from ullage.model import clock
from ullage.model.metrics import METRICS_INPUTS
from ullage.registry import all_inputs
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.kinds import DEPLOYMENT, POD
from ullage.triage.describe import explanation_lines
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.search import find_fixes
from ullage.triage.pending import group_pending_pods, pending_workloads

NAMESPACE = "waiting"
WORKLOADS = 20
SHAPES = 6


def shape(number, app):
    """Return the options of `pod` for a workload. Each of the six shapes stays pending for another reason."""
    return [
        {"cpu": "64"},  # Too large for any node.
        {"cpu": "63"},  # Too large for the room that is left.
        {"nodeSelector": {"disk": "ssd"}},  # Matches no node.
        {"cpu": "63", "topologySpreadConstraints": spread("topology.kubernetes.io/zone", app)},
        {"cpu": "63", "affinity": required_affinity("podAntiAffinity", affinity_terms(app))},
        {"cpu": "63", "priority": 10},  # May preempt.
    ][number % SHAPES]


def add_pending_pods(store, replicas):
    """Add the pending workloads to the store, and return its snapshot."""
    store.put("Namespace", [decoded(namespace(NAMESPACE))])
    for number in range(WORKLOADS):
        app = f"app-{number}"
        key = f"{NAMESPACE}/{app}"
        store.put(DEPLOYMENT, [decoded(deployment(key, replicas, **shape(number, app)))])
        for replica in range(replicas):
            document = pod(f"{key}-{replica}", labels={"app": app, "pod-template-hash": "1"}, **shape(number, app))
            document["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"{app}-1", "controller": True}]
            store.put(POD, [decoded(document)])
    return store.snapshot()


def explain(snapshot, only=None, fixes=False):
    """Explain the pending pods with empty caches, and put every reason on every node into words.

    `only` is the number of the one workload to explain. With `fixes`, also search for fixes.
    """
    explainer = Explainer(snapshot, clock.now())
    if only is None:
        workloads = pending_workloads(explainer, NAMESPACE)
    else:
        workloads = group_pending_pods(explainer, [snapshot.pods.get(NAMESPACE, f"app-{only}-0")])
    for workload in workloads:
        ranking = workload.explanation.nodes.ranking
        assert list(explanation_lines(workload.explanation))
        assert all(map(ranking.reasons, ranking.order))
        if fixes:
            assert find_fixes(explainer, workload).found


def medians(runs, *functions):
    """Return the median milliseconds of each function. They run in turns, so that drift affects all of them alike."""
    times = [[] for _ in functions]
    for _ in range(runs):
        for milliseconds, function in zip(times, functions, strict=True):
            began = time.perf_counter()
            function()
            milliseconds.append(1000 * (time.perf_counter() - began))
    return map(statistics.median, times)


def main():
    arguments = argument_parser(__doc__).parse_args()
    with running_cluster(arguments) as (kubeconfig, _):
        cluster = Cluster(Access(kubeconfig))
        cluster.load([kind for kind in all_inputs() if kind not in METRICS_INPUTS])
        cluster.stop()
    few = add_pending_pods(cluster.store, 1)
    many = add_pending_pods(cluster.store, 100)
    for number in range(SHAPES):
        baseline, alone, with_fixes = medians(
            arguments.runs, lambda: node_rooms(few), partial(explain, few, number), partial(explain, few, number, True)
        )
        label = ", ".join(shape(number, ""))
        print(f"{label}: explain {alone:.0f} ms, with fixes {with_fixes:.0f} ms; floor {baseline:.0f} ms")
    for fixes in (False, True):
        small, large = medians(arguments.runs, partial(explain, few, fixes=fixes), partial(explain, many, fixes=fixes))
        print(f"Fixes {fixes}: 20 pods {small:.0f} ms, 2,000 pods {large:.0f} ms, {large / small:.2f} ×")


if __name__ == "__main__":
    main()
