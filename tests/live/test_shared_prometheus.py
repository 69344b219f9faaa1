"""A real Prometheus that holds several clusters, or that scrapes rarely."""

import pytest

from tests.manifests import GI, decoded, node, pod, quota


@pytest.fixture
def nodes(plane, prometheus, ullage):
    plane.create(node("n"), pod("a/p", "n"))
    return lambda *options: ullage("nodes", "--prometheus", prometheus.url, *options)


def used(nodes, *options):
    return nodes("-o", "json", *options).rows("nodes")["n"]["used"]


def test_this_cluster_is_chosen_by_its_nodes_for_every_query(nodes, prometheus, ullage, follow):
    for cluster, node_name, size in (("ours", "n", 1), ("theirs", "other", 7)):
        prometheus.container("a/p", size, size * GI, cluster=cluster, node=node_name)
        labels = {"namespace": "a", "resourcequota": "q", "resource": "pods", "type": "used", "cluster": cluster}
        prometheus.gauge("kube_resourcequota", size, **labels)
    assert used(nodes) == {"cpu": 1, "memory": GI}
    assert 'series with cluster="ours"' in nodes().err
    assert 'cluster=\\"ours\\"' in ullage("doctor", "--prometheus", prometheus.url, "-o", "json").out
    assert follow(prometheus.url).quota_history(decoded(quota("a/q", {}))).series["pods"][-1] == 1000


def test_usage_is_unknown_if_the_nodes_do_not_tell(nodes, prometheus, ullage):
    prometheus.container("a/p", 1, GI, k8s_cluster="blue", node="n")
    prometheus.container("a/p", 7, GI, k8s_cluster="green", node="n")
    assert used(nodes) is None
    assert """--prometheus-matcher 'k8s_cluster="NAME"' (it has "blue", "green")""" in nodes().err
    assert ullage("throttles", "--cpu", "--prometheus", prometheus.url).status == 3
    assert used(nodes, "--prometheus-matcher", "k8s_cluster=blue")["cpu"] == 1


@pytest.mark.parametrize(("interval", "window"), [(240, 960), (600, 2400)])
def test_the_range_is_fitted_to_a_long_scrape_interval(nodes, prometheus, ullage, interval, window):
    labels = {"namespace": "a", "pod": "p", "container": "app", "instance": "n"}
    since = 7 * interval - 200  # The last sample before now is 200 seconds less than an interval old.
    prometheus.series("container_cpu_usage_seconds_total", lambda t: 1e6 + t / 2, since, interval, **labels)
    prometheus.series("container_memory_working_set_bytes", lambda _: GI, since, interval, **labels)
    assert used(nodes) == {"cpu": pytest.approx(0.5), "memory": GI}
    assert f"CPU usage is an average over {window // 60}m" in nodes().err
    assert ullage("throttles", "--cpu", "--prometheus", prometheus.url, "-o", "json").json["window_seconds"] == window


def test_a_first_scrape_is_not_taken_for_a_long_interval(nodes, prometheus):
    labels = {"namespace": "a", "pod": "p", "container": "app"}
    for metric in ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes"):
        prometheus.series(metric, lambda _: GI, 5, 600, **labels)
    assert used(nodes) == {"cpu": None, "memory": GI}
    assert "needs two recent samples" in nodes().err
