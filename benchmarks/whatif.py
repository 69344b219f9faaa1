"""Times what-ifs on a large cluster, and then the real kube-scheduler on the same 5,000 pods.

It adds pods to the cluster, which the scheduler then binds. Run as `python -m benchmarks.whatif`.
"""

import json
import statistics
import subprocess
import time

from benchmarks.harness import argument_parser, connect, running_cluster
from tests.live import programs
from tests.manifests import deployment, pod
from ullage.headroom.rooms import node_rooms
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.prometheus.settings import PrometheusSettings
from ullage.whatif.answer import answer
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Change

NAMESPACE = "default"
WORKLOADS = 10
REPLICAS = 500
SIZE = {"cpu": "100m", "memory": "128Mi"}


def timed(runs, function):
    """Return the median seconds that the function takes."""

    def once():
        began = time.monotonic()
        function()
        return time.monotonic() - began

    return statistics.median(once() for _ in range(runs))


def kube_scheduler_seconds(kubeconfig, home):
    """Return the seconds from kube-scheduler's first binding to its last. The pods exist before it starts."""
    call = connect(kubeconfig)
    path = f"/api/v1/namespaces/{NAMESPACE}/pods"
    for number in range(WORKLOADS * REPLICAS):
        call("POST", path, pod(f"{NAMESPACE}/new-{number:04}", labels={"benchmark": "whatif"}, **SIZE))
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["clientConnection"] = {"kubeconfig": str(kubeconfig), "qps": 10_000, "burst": 10_000}
    file = home / "scheduler.json"
    file.write_text(json.dumps(config | {"leaderElection": {"leaderElect": False}}))
    command = [programs.find("kube-scheduler"), f"--config={file}", "--secure-port=0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            while not call("GET", f"{path}/new-0000")["spec"].get("nodeName"):
                time.sleep(0.1)
            began = time.monotonic()
            while not call("GET", f"{path}/new-{WORKLOADS * REPLICAS - 1}")["spec"].get("nodeName"):
                time.sleep(0.2)
            while call("GET", f"{path}?limit=1&fieldSelector=spec.nodeName=")["items"]:
                time.sleep(1)
            return time.monotonic() - began
        finally:
            scheduler.kill()
            call("DELETE", f"{path}?labelSelector=benchmark")


def main():
    arguments = argument_parser(__doc__).parse_args()
    with running_cluster(arguments) as (kubeconfig, home):
        source = Cluster(Access(kubeconfig, prometheus=PrometheusSettings("none")))
        snapshot = source.load()
        runs = arguments.runs
        items = [deployment(f"{NAMESPACE}/new-{number}", REPLICAS, **SIZE) for number in range(WORKLOADS)]
        file = home / "new.json"
        file.write_text(json.dumps({"kind": "List", "items": items}))

        def fork():
            return Fork(source.store.snapshot(), source.now())

        warm = fork()
        drain = [Change("drain", "node-00007")]
        answer(warm, [Change("drain", "node-00008")])
        print(f"Floor, summing every pod's requests: {timed(runs, lambda: node_rooms(snapshot)):.3f} s")
        print(f"Fork: {timed(runs, lambda: fork().plan([])):.3f} s")
        print(f"Drain, on a fork that has answered before: {timed(1, lambda: answer(warm, drain)):.3f} s")
        for change in (*drain, Change("lose", "zone=zone-1"), Change("survive", "node"), Change("add", str(file))):
            ours = timed(runs, lambda change=change: answer(fork(), [change]))
            print(f"{change.verb}, on a new fork: {ours:.3f} s")
        assert len(answer(fork(), [change]).outcome.placed) >= WORKLOADS * REPLICAS
        theirs = kube_scheduler_seconds(kubeconfig, home)
        print(f"kube-scheduler: {theirs:.1f} s; ours is {theirs / ours:.0f} times as fast")


if __name__ == "__main__":
    main()
