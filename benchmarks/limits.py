"""Measures what 1,000 throttles and 1,000 quotas add to the time until the Overview is complete.

It leaves them in the cluster. Run as `python -m benchmarks.limits`.
"""

import statistics
import time

from benchmarks.harness import FULLY_LOADED, argument_parser, connect, running_cluster, seconds_until_shown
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
COUNT = 1000
NAMESPACES = 200


def throttles_and_quotas():
    """Yield the throttles and quotas. Each throttle selects one app, and every pod is under five quotas."""
    for number in range(COUNT):
        namespace = f"team-{number % NAMESPACES}"
        terms = [{"podSelector": {"matchLabels": {"app": f"app-{number}"}}}]
        key = f"{namespace}/t{number}" if number % 5 else f"t{number}"  # One in five is a ClusterThrottle.
        yield throttle(key, {"cpu": "20", "pods": 9}, {"cpu": "6", "pods": 6}, terms=terms)
        hard = {"requests.cpu": "900", "requests.memory": "4Ti", "pods": "500"}
        yield quota(f"{namespace}/q{number}", hard, {"requests.cpu": "200", "requests.memory": "1Ti", "pods": "150"})


def install(call):
    """Create kube-throttler's CRDs, and then the throttles and quotas with their statuses."""
    for name in THROTTLE_KINDS:
        call("POST", collection(definition(name)), definition(name))
        eventually(lambda name=name: call("GET", kinds_by_key()[name].path()))
    for document in throttles_and_quotas():
        call("POST", collection(document), document)
        call("PATCH", f"{collection(document)}/{document['metadata']['name']}/status", {"status": document["status"]})


def create_user(call, name, *, sees_limits):
    """Create a user who can read everything, or all but throttles and quotas. Return the flags to run as that user."""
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
    for document in (role, manifest("ClusterRoleBinding", name, apiVersion=f"{RBAC}/v1", **binding)):
        call("POST", collection(document), document)
    return ["--as", name]


def pane_seconds(command):
    """Yield the name of each of the two panes, with the seconds that it takes to open for the first time."""
    with Terminal(command) as terminal:
        terminal.wait_for(FULLY_LOADED, 600)
        terminal.read(5)
        for key, name in (("3", "Throttles"), ("4", "Quotas")):
            began = time.monotonic()
            terminal.type(key)
            yield name, terminal.wait_for(r"threshold|hard") - began


def timed(function):
    """Return the function's result and the milliseconds that it took."""
    began = time.perf_counter()
    return function(), (time.perf_counter() - began) * 1000


def recounts(kubeconfig):
    """Yield the time to count all usage, and then the time to count again after one new pod."""
    source = Cluster(Access(kubeconfig))
    throttles = ThrottleCounter()
    quotas = QuotaCounter()
    source.load([POD, NAMESPACE, RESOURCE_QUOTA, *THROTTLE_KINDS])

    def count():
        snapshot = source.store.snapshot()
        sums, throttle_ms = timed(lambda: throttles.update(snapshot))
        _, quota_ms = timed(lambda: quotas(snapshot, clock.now()))
        charged = quotas.pods_charged
        return f"{sums:,} throttle sums in {throttle_ms:.1f} ms; {charged:,} pods charged in {quota_ms:.1f} ms"

    yield "Recounting everything", count()
    source.store.put(POD, [decoded(pod("team-1/new", "node-00001", labels={"app": "app-1"}))])
    yield "Recounting after one pod", count()


def measure(kubeconfig, runs):
    """Yield a label and a result for each measurement."""
    command = [ULLAGE, "--kubeconfig", kubeconfig]
    call = connect(kubeconfig)
    tag = time.time_ns()
    users = [create_user(call, f"benchmark-{tag}-{sees}".lower(), sees_limits=sees) for sees in (False, True)]
    if not call("GET", "/api/v1/resourcequotas?limit=1")["items"]:
        install(call)
    # The users take turns, because a machine's speed drifts by more than the difference between them.
    pairs = [[seconds_until_shown([*command, *user], FULLY_LOADED) for user in users] for _ in range(runs)]
    without, with_them = map(statistics.median, zip(*pairs, strict=True))
    yield "Complete Overview", f"{with_them:.2f} s = {with_them / without:.2f} × without them ({without:.2f} s)"
    for name, seconds in pane_seconds(command):
        yield f"First opening of {name}", f"{seconds:.2f} s"
    yield from recounts(kubeconfig)


if __name__ == "__main__":
    arguments = argument_parser(__doc__).parse_args()
    with running_cluster(arguments) as (path, _):
        for label, figure in measure(path, arguments.runs):
            print(f"{label:42}{figure}", flush=True)
