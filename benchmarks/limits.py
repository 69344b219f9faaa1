"""What 1,000 throttles and 1,000 quotas cost: the time to a complete Overview without and with them, in one run.

It leaves them in the cluster. Run as `python -m benchmarks.limits`.
"""

import statistics
import time

from benchmarks.harness import COMPLETE, appearance, connect, parser, running_cluster
from tests.live.plane import collection, definition, eventually
from tests.manifests import decoded, manifest, pod, quota, throttle
from tests.terminal import ULLAGE, Terminal
from ullage.model import clock
from ullage.quota.audit import QuotaCounter
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.registry import all_kinds, kinds_by_key
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.kinds import NAMESPACE, POD
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.usage import ThrottleCounter

RBAC = "rbac.authorization.k8s.io"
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
    for name in THROTTLE_KINDS:
        call("POST", collection(definition(name)), definition(name))
        eventually(lambda name=name: call("GET", kinds_by_key()[name].path()))
    for made in limits():
        call("POST", collection(made), made)
        call("PATCH", f"{collection(made)}/{made['metadata']['name']}/status", {"status": made["status"]})


def reader(call, name, *, sees_limits):
    """A user to run as. The two differ only in whether the throttles and quotas reach them."""
    hidden = () if sees_limits else (RESOURCE_QUOTA, *THROTTLE_KINDS)
    rules = [
        {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["list", "watch"]}
        for kind in all_kinds()
        if kind not in hidden
    ]
    role = manifest("ClusterRole", name, apiVersion=f"{RBAC}/v1", rules=rules)
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}],
    }
    for made in (role, manifest("ClusterRoleBinding", name, apiVersion=f"{RBAC}/v1", **binding)):
        call("POST", collection(made), made)
    return ["--as", name]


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
    source.load([POD, NAMESPACE, RESOURCE_QUOTA, *THROTTLE_KINDS])

    def count():
        snapshot = source.store.snapshot()
        (moved, first), (_, second) = (
            timed(lambda: throttles.update(snapshot)),
            timed(lambda: quotas(snapshot, clock.now())),
        )
        return f"{moved:,} throttle sums in {first:.1f} ms; {quotas.pods_charged:,} pods charged in {second:.1f} ms"

    yield "Recounting everything", count()
    source.store.put(POD, [decoded(pod("team-1/new", "node-00001", labels={"app": "app-1"}))])
    yield "Recounting after one pod", count()


def measure(kubeconfig, runs):
    command = [ULLAGE, "--kubeconfig", kubeconfig]
    call, tag = connect(kubeconfig), time.time_ns()
    users = [reader(call, f"benchmark-{tag}-{sees}".lower(), sees_limits=sees) for sees in (False, True)]
    if not call("GET", "/api/v1/resourcequotas?limit=1")["items"]:
        install(call)
    # In turns, since a machine's speed drifts by more than the difference.
    pairs = [[appearance([*command, *user], COMPLETE) for user in users] for _ in range(runs)]
    without, with_them = map(statistics.median, zip(*pairs, strict=True))
    yield "Complete Overview", f"{with_them:.2f} s = {with_them / without:.2f} × without them ({without:.2f} s)"
    for name, seconds in pane_seconds(command):
        yield f"First opening of {name}", f"{seconds:.2f} s"
    yield from recounts(kubeconfig)


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with running_cluster(arguments) as (path, _):
        for label, figure in measure(path, arguments.runs):
            print(f"{label:42}{figure}", flush=True)
