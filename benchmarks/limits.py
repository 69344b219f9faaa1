"""What 1,000 throttles and 1,000 quotas cost: the time to a complete Overview without and with them, in one run.

It leaves them in the cluster. Run as `python -m benchmarks.limits`.
"""

import statistics
import time

from benchmarks.harness import COMPLETE, appearance, connect, parser, running_cluster
from tests.live.plane import collection, definition, eventually
from tests.manifests import decoded, pod, quota, throttle
from tests.terminal import ULLAGE, Terminal
from ullage.model import clock
from ullage.model.snapshot import THROTTLE_INPUTS, Input
from ullage.quota.audit import QuotaCounter
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.kinds import KINDS
from ullage.throttle.usage import ThrottleCounter

COUNT, NAMESPACES = 1000, 200


def limits():
    """One throttle in five is cluster-wide. Each selects one app; every pod is under five quotas."""
    for number in range(COUNT):
        space, terms = f"team-{number % NAMESPACES}", [{"podSelector": {"matchLabels": {"app": f"app-{number}"}}}]
        key = f"{space}/t{number}" if number % 5 else f"t{number}"
        yield throttle(key, {"cpu": "20", "pods": 9}, {"cpu": "6", "pods": 6}, terms=terms)
        hard = {"requests.cpu": "900", "requests.memory": "4Ti", "pods": "500"}
        yield quota(f"{space}/q{number}", hard, {"requests.cpu": "200", "requests.memory": "1Ti", "pods": "150"})


def install(call):
    for name in THROTTLE_INPUTS:
        call("POST", collection(definition(name)), definition(name))
        eventually(lambda kind=KINDS[name]: call("GET", kind.path()))
    for made in limits():
        call("POST", collection(made), made)
        call("PATCH", f"{collection(made)}/{made['metadata']['name']}/status", {"status": made["status"]})


def overview_seconds(command, runs):
    time.sleep(10)  # For the server to settle.
    return statistics.median(appearance(command, COMPLETE) for _ in range(runs))


def pane_seconds(command):
    with Terminal(command) as terminal:
        terminal.wait_for(COMPLETE, 600)
        terminal.read(5)
        for key, name in (("3", "Throttles"), ("4", "Quotas")):
            began = time.monotonic()
            terminal.type(key)
            yield name, terminal.wait_for(r"threshold|hard") - began


def timed(work):
    began = time.perf_counter()
    return work(), (time.perf_counter() - began) * 1000


def recounts(kubeconfig):
    source, throttles, quotas = Cluster(Access(kubeconfig)), ThrottleCounter(), QuotaCounter()
    source.load([Input.PODS, Input.NAMESPACES, Input.QUOTAS, *THROTTLE_INPUTS])

    def count():
        snapshot = source.store.snapshot()
        (moved, first), (_, second) = (
            timed(lambda: throttles.update(snapshot)),
            timed(lambda: quotas(snapshot, clock.now())),
        )
        return f"{moved:,} throttle sums in {first:.1f} ms; {quotas.pods_charged:,} pods charged in {second:.1f} ms"

    yield "Recounting everything", count()
    source.store.put(Input.PODS, [decoded(pod("team-1/new", "node-00001", labels={"app": "app-1"}))])
    yield "Recounting after one pod", count()


def measure(kubeconfig, runs):
    command = [ULLAGE, "--kubeconfig", kubeconfig]
    without = overview_seconds(command, runs)
    install(connect(kubeconfig))
    with_them = overview_seconds(command, runs)
    yield "Complete Overview", f"{with_them:.2f} s = {with_them / without:.2f} × without them ({without:.2f} s)"
    for name, seconds in pane_seconds(command):
        yield f"First opening of {name}", f"{seconds:.2f} s"
    yield from recounts(kubeconfig)


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with running_cluster(arguments) as (path, _):
        for label, figure in measure(path, arguments.runs):
            print(f"{label:42}{figure}", flush=True)
