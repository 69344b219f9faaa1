"""What explaining costs on a large cluster, beside the plainest pass over its pods: summing their requests.

Run as `python -m benchmarks.explain`. The waiting pods are added to the snapshot, not to the cluster.
"""

import statistics
import time
from functools import partial

from benchmarks.harness import parser, running_cluster
from tests.manifests import decoded, deployment, namespace, peers, pod, requiring, spread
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

NAMESPACE, WORKLOADS = "waiting", 20


def shape(number, app):
    """Too large for any node, for those with room, misdirected, spread, one to a node, and able to preempt."""
    return [
        {"cpu": "64"},
        {"cpu": "63"},
        {"nodeSelector": {"disk": "ssd"}},
        {"cpu": "63", "topologySpreadConstraints": spread("topology.kubernetes.io/zone", app)},
        {"cpu": "63", "affinity": requiring("podAntiAffinity", peers(app))},
        {"cpu": "63", "priority": 10},
    ][number % 6]


def with_waiting(store, replicas):
    store.put("Namespace", [decoded(namespace(NAMESPACE))])
    for number in range(WORKLOADS):
        app, key = f"app-{number}", f"{NAMESPACE}/app-{number}"
        store.put(DEPLOYMENT, [decoded(deployment(key, replicas, **shape(number, app)))])
        for at in range(replicas):
            made = pod(f"{key}-{at}", labels={"app": app, "pod-template-hash": "1"}, **shape(number, app))
            made["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"{app}-1", "controller": True}]
            store.put(POD, [decoded(made)])
    return store.snapshot()


def explain(snapshot, only=None, fixes=False):
    """From a cold start: the columns are built, and every reason on every node is put into words."""
    judge = Explainer(snapshot, clock.now())
    found = (
        pending_workloads(judge, NAMESPACE)
        if only is None
        else group_pending_pods(judge, [snapshot.pods.get(NAMESPACE, f"app-{only}-0")])
    )
    for wait in found:
        misses = wait.explanation.nodes.ranking
        assert list(explanation_lines(wait.explanation)) and all(map(misses.reasons, misses.order))
        assert not fixes or find_fixes(judge, wait).found


def medians(runs, *works):
    """In milliseconds, taken in turns."""
    times = [[] for _ in works]
    for _ in range(runs):
        for taken, work in zip(times, works, strict=True):
            began = time.perf_counter()
            work()
            taken.append(1000 * (time.perf_counter() - began))
    return map(statistics.median, times)


def main():
    arguments = parser(__doc__).parse_args()
    with running_cluster(arguments) as (kubeconfig, _):
        cluster = Cluster(Access(kubeconfig))
        cluster.load([kind for kind in all_inputs() if kind not in METRICS_INPUTS])
        cluster.stop()
    few, many = with_waiting(cluster.store, 1), with_waiting(cluster.store, 100)
    for number in range(6):
        floor, alone, fixed = medians(
            arguments.runs, lambda: node_rooms(few), partial(explain, few, number), partial(explain, few, number, True)
        )
        print(
            f"{', '.join(shape(number, ''))}: explain {alone:.0f} ms, with fixes {fixed:.0f} ms; floor {floor:.0f} ms"
        )
    for fixes in (False, True):
        small, large = medians(arguments.runs, partial(explain, few, fixes=fixes), partial(explain, many, fixes=fixes))
        print(f"Fixes {fixes}: 20 pods {small:.0f} ms, 2,000 pods {large:.0f} ms, {large / small:.2f} ×")


if __name__ == "__main__":
    main()
