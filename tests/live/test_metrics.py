import base64
import math
import re
import time
from datetime import timedelta

import pytest

from tests.live.gateway import Gateway
from tests.live.plane import HOST, eventually
from tests.manifests import GI, container, decoded, manifest, node, pod, quota
from ullage.model.limits import LimitUsage
from ullage.model.metrics import PROMETHEUS
from ullage.model.sync_status import SyncState
from ullage.quota.kinds import AAQ_QUOTA
from ullage.quota.trend import time_until_full
from ullage.sources import metrics_poller

METRICS_API = "/apis/metrics.k8s.io/v1beta1"


@pytest.fixture
def one_pod(plane, prometheus):
    plane.create(node("n"), pod("a/p", "n", containers=[container(limits={"cpu": "1"})]))
    prometheus.container("a/p", 0.5, GI)


@pytest.fixture
def front(one_pod, prometheus, cleanup):
    """Stands before Prometheus, at `front.address`."""
    gateway = cleanup.enter_context(Gateway(prometheus.root))
    gateway.address = f"{gateway.url}/prom"
    return gateway


def nodes(ullage, address, *options):
    return ullage("nodes", "-o", "json", *(["--prometheus", address] if address else []), *options)


def used(outcome):
    return outcome.rows("nodes")["n"]["used"]


def test_each_container_counts_once_on_the_node_that_the_api_names(one_pod, plane, prometheus, ullage):
    plane.create(node("idle"), pod("b/p", "n"))
    prometheus.container("a/p", 0.5, GI, prometheus_replica="other", node="elsewhere", instance="127.0.0.9:10250")
    prometheus.container("a/p", 0.25, GI, container="sidecar")
    prometheus.container("a/p", 0.75, 2 * GI, container="")
    prometheus.container("a/p", 0.125, GI, container="POD")
    prometheus.container("b/p", 1, GI)
    prometheus.container("b/gone", 7, GI)
    answer = nodes(ullage, prometheus.url + "/")
    assert used(answer) == {"cpu": 1.75, "memory": 3 * GI}
    assert answer.rows("nodes")["idle"]["used"] is None
    assert (answer.json["usage"]["source"], answer.json["usage"]["unmatched"]) == ("prometheus", 1)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_nan_and_infinity_are_unknown(plane, prometheus, ullage, value):
    plane.create(node("n"), pod("a/p", "n"))
    prometheus.container("a/p", 0.5, value)
    assert used(nodes(ullage, prometheus.url)) == {"cpu": 0.5, "memory": None}


def test_a_pod_without_series_makes_its_node_s_usage_a_lower_bound(one_pod, plane, prometheus, ullage):
    plane.create(pod("a/unscraped", "n"))
    assert nodes(ullage, prometheus.url).rows("nodes")["n"]["used_is_partial"]


def test_the_matcher_is_on_every_metric_of_a_fixed_number_of_queries(front, plane, prometheus, ullage):
    prometheus.container("a/p", 2, GI, cluster="ours")
    prometheus.container("a/p", 3, GI, cluster="theirs")
    assert used(nodes(ullage, front.address, "--prometheus-matcher", "cluster=ours"))["cpu"] == 2
    queries = [query for _, query, _ in front.seen]
    selectors = [
        found for query in queries for found in re.findall(r"(?:container_[cm]|caelus_)\w+(\{.*?\})?", query["query"])
    ]
    assert all('cluster="ours"' in selector for selector in selectors)
    assert all(query["timeout"] == "15" for query in queries)
    plane.create(*(node(f"n{number}") for number in range(20)))
    nodes(ullage, front.address, "--prometheus-matcher", "cluster=ours")
    assert len(front.seen) == 2 * len(queries)


def test_a_prometheus_of_mostly_other_pods_is_called_out(one_pod, prometheus, ullage):
    for name in "xyz":
        prometheus.container(f"other/{name}", 1, GI)
    assert "3 of the 4 pods in Prometheus are not in this cluster" in nodes(ullage, prometheus.url).err


def test_cpu_throttling_comes_with_usage_and_limit(one_pod, prometheus, ullage):
    def ask():
        return ullage("throttles", "--cpu", "-o", "json", "--prometheus", prometheus.url)

    assert (ask().status, ask().json["containers"]) == (3, None)
    labels = {"namespace": "a", "pod": "p", "container": "app"}
    prometheus.counter("container_cpu_cfs_periods_total", 10, **labels)
    assert (ask().status, ask().json["containers"]) == (0, [])
    prometheus.counter("container_cpu_cfs_periods_total", 10, replica="b", **labels)
    prometheus.counter("container_cpu_cfs_throttled_periods_total", 2.5, **labels)
    prometheus.counter("container_cpu_cfs_throttled_periods_total", 2.5, replica="b", **labels)
    (row,) = ask().json["containers"]
    assert (row["pod"], row["ratio"], row["used"], row["limit"]) == ("a/p", pytest.approx(0.25), 0.5, 1)


def test_caelus_s_series_find_their_nodes_however_they_are_labelled(plane, prometheus, ullage):
    labelled = {
        "plain": {"node": "127.0.1.0"},
        "renamed": {"node": "renamed", "exported_node": "0.0.0.0"},
        "default-bind": {"node": "127.0.0.1", "instance": "127.0.1.2:10030"},
        "default-bind-too": {"node": "127.0.0.1", "instance": "127.0.1.3:10030"},
        "exported": {"node": "scraper", "exported_node": "127.0.1.4"},
    }
    plane.create(node("bystander", address="127.0.0.1"))
    for number, (name, labels) in enumerate(labelled.items()):
        plane.create(node(name, address=f"127.0.1.{number}"))
        for replica in "ab":
            for kind, cores, gibibytes in (("offline_capacity", 28.5 + number, 10.5), ("offline_allocated", 20, 4)):
                prometheus.gauge("caelus_node_resource", cores, resource="cpu", type=kind, replica=replica, **labels)
                prometheus.gauge(
                    "caelus_node_resource", gibibytes, resource="memory", type=kind, replica=replica, **labels
                )
        prometheus.gauge("caelus_node_schedule_disabled", number % 2, **labels)
    rows = nodes(ullage, prometheus.url).rows("nodes")
    assert rows["bystander"]["reclaimable"] is None
    for number, name in enumerate(labelled):
        offered, requested = {"cpu": 28.5 + number, "memory": 10.5 * GI}, {"cpu": 20, "memory": 4 * GI}
        expected = {"source": "caelus", "offered": offered, "requested": requested, "closed": bool(number % 2)}
        assert rows[name]["reclaimable"] == expected


def test_token_basic_auth_and_headers(front, ullage, tmp_path, monkeypatch):
    def sent(address, *options):
        outcome = nodes(ullage, address, *options)
        assert used(outcome)["cpu"] == 0.5
        assert "hunter2" not in outcome.out + outcome.err
        return front.seen[-1][2]

    basic = f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    (tmp_path / "token").write_text("hunter2\n")
    headers = sent(
        front.address, "--prometheus-token-file", tmp_path / "token", "--prometheus-header", "X-Scope-OrgID: 7"
    )
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer hunter2", "7")
    assert sent(front.address.replace("://", "://me:hunter2@"))["Authorization"] == basic
    monkeypatch.setenv("ULLAGE_PROMETHEUS_PASSWORD", "hunter2")
    assert sent(front.address, "--prometheus-user", "me")["Authorization"] == basic


def test_a_private_authority(one_pod, plane, prometheus, cleanup, ullage):
    front = cleanup.enter_context(Gateway(prometheus.root, certificate=plane.authority.issue_cert(HOST)))
    assert "certificate" in nodes(ullage, f"{front.url}/prom").err
    assert used(nodes(ullage, f"{front.url}/prom", "--prometheus-ca", plane.ca_file))["cpu"] == 0.5


def trickle(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    for _ in range(100):
        request.wfile.write(b" ")
        time.sleep(0.1)
    return True


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda request: request.reply(200, b"<html>Sign in</html>"), "is it a login page?"),
        (lambda request: request.reply(302, b"", Location="http://127.0.0.1:1/in?s=hunter2"), "is a login needed?"),
        (lambda request: request.reply(401, b"no"), "needs a token or a login"),
        (lambda request: request.reply(404, b"no"), "is the path prefix right?"),
        (lambda request: request.reply(503, b"store is down"), "503: store is down"),
        (lambda request: request.reply(422, {"status": "error", "error": "too many samples"}), "too many samples"),
        (lambda request: time.sleep(3), "no answer in time"),
        (trickle, "no answer in time"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_rest(front, ullage, fault, cause):
    front.intercept = fault
    answer = nodes(ullage, front.address.replace("://", "://me:hunter2@"), "--prometheus-timeout", "1")
    assert (answer.status, used(answer), answer.rows("nodes")["n"]["free"]["pods"]) == (0, None, 109)
    assert cause in answer.err
    assert "hunter2" not in answer.out + answer.err
    assert len(front.seen) == 1


def test_usage_survives_the_failure_of_another_query(front, ullage):
    front.intercept = lambda r: "cfs" in r.query["query"] and r.reply(422, {"status": "error", "error": "too many"})
    answer = nodes(ullage, front.address)
    assert (used(answer)["cpu"], "no CPU throttling" in answer.err) == (0.5, True)


def test_a_quota_s_trend_and_the_time_until_it_is_full(plane, prometheus, follow):
    labels = {"resourcequota": "q", "resource": "pods", "type": "used"}
    prometheus.series("kube_resourcequota", lambda seconds: seconds / 60, namespace="a", **labels)
    prometheus.gauge("kube_resourcequota", 999, namespace="a", exported_namespace="b", **labels)
    prometheus.gauge("kube_application_aware_resourcequota", 3, namespace="aaq", exported_namespace="a", **labels)
    cluster = follow(prometheus.url)
    history = cluster.quota_history(decoded(quota("a/q", {})))
    left = time_until_full(history.series["pods"], history.span, LimitUsage("pods", 20_000, 80_000))
    assert left.total_seconds() == pytest.approx(3600, rel=0.02)
    assert cluster.quota_history(decoded(quota("a/q", {}, kind=AAQ_QUOTA))).series["pods"][-1] == 3000
    assert cluster.quota_history(decoded(quota("a/other", {}))) is None


def test_warnings_mark_the_answer_as_partial(front, prometheus, ullage):
    front.intercept = lambda r: r.forward(
        prometheus.root, r.path, lambda reply: reply | {"warnings": ["a store is down"]}
    )
    assert nodes(ullage, front.address).json["not_evaluated"] == ["Prometheus's answer is partial: a store is down"]


def test_a_reading_goes_stale_then_unknown_then_comes_back(front, follow, monkeypatch):
    snapshot = follow(front.address).store.snapshot

    def seen():
        return snapshot().sync_status(PROMETHEUS).state, snapshot().metrics is not None

    eventually(lambda: seen() == (SyncState.CURRENT, True))
    front.intercept = lambda request: request.reply(503, b"")
    eventually(lambda: seen() == (SyncState.STALE, True))
    monkeypatch.setattr(metrics_poller, "MAX_STALE_AGE", timedelta(0))
    eventually(lambda: seen() == (SyncState.FAILED, False))
    front.intercept = lambda request: False
    eventually(lambda: seen() == (SyncState.CURRENT, True))


def test_a_node_s_history_has_its_own_pods_and_gaps_before_them(one_pod, plane, prometheus, follow):
    plane.create(pod("a/dot.ted", "n"), pod("b/p", "other"))
    for key in ("a/dot.ted", "a/dotxted", "b/p"):
        prometheus.container(key, 1, GI)
    cluster = follow(prometheus.url)
    eventually(lambda: cluster.store.snapshot().metrics)
    series = cluster.history("n").series
    assert (series["cpu"][0], series["cpu"][-1], series["memory"][-20]) == (None, 1500, 2 * GI * 1000)


@pytest.fixture
def service_proxy(one_pod, gateway, prometheus):
    """The real API server won't proxy to a loopback address, so the gateway does that part."""

    def proxy(request):
        service, proxied, rest = request.path.partition("/proxy")
        if proxied and service == "/api/v1/namespaces/a/services/prometheus:9090":
            return request.forward(prometheus.url, "/prom" + rest.removeprefix("/prom"))
        return proxied and request.reply(503, {"kind": "Status", "message": "no endpoints available"})

    gateway.intercept = proxy
    return gateway


def test_through_the_service_proxy_with_the_cluster_s_credentials_alone(service_proxy, plane, ullage, monkeypatch):
    monkeypatch.setenv("ULLAGE_PROMETHEUS_TOKEN", "hunter2")
    assert used(nodes(ullage, "service/a/prometheus:9090/prom"))["cpu"] == 0.5
    assert {headers["Authorization"] for *_, headers in service_proxy.seen} == {f"Bearer {plane.tokens['admin']}"}
    assert "no endpoints available" in nodes(ullage, "service/a/other:80").err


def test_discovery_passes_over_what_is_not_a_working_prometheus(service_proxy, plane, ullage):
    ports = [{"name": "reloader", "port": 8080}, {"name": "web", "port": 9090}]
    for name in ("alertmanager", "dead", "prometheus"):
        labels = {"app.kubernetes.io/name": "prometheus"}
        plane.create(manifest("Service", f"a/{name}", labels, spec={"clusterIP": "None", "ports": ports}))
    assert used(nodes(ullage, None))["cpu"] == 0.5
    assert not any("alertmanager" in route for route, *_ in service_proxy.seen)
    assert used(nodes(ullage, "none")) is None


@pytest.mark.parametrize("address", [None, "http://127.0.0.1:1"])
def test_metrics_server_where_there_is_no_working_prometheus(plane, gateway, ullage, address):
    """A stand-in, since metrics-server needs kubelets."""
    replies = {
        f"{METRICS_API}/nodes": {
            "items": [{"metadata": {"name": "n"}, "usage": {"cpu": "249999999n", "memory": "1Gi"}}]
        },
        f"{METRICS_API}/pods": {"items": []},
    }
    gateway.intercept = lambda request: request.route in replies and request.reply(200, replies[request.route])
    plane.create(node("n"))
    answer = nodes(ullage, address)
    assert (used(answer), answer.json["usage"]["source"]) == ({"cpu": 0.25, "memory": GI}, "metrics-server")
