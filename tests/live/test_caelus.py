"""`ullage colocation` reads Caelus's metrics from a real Prometheus."""

import pytest

from tests.manifests import GI, node, pod

DAEMON_LABELS = {"instance": "127.0.0.5:10030", "node": "n", "exported_node": "0.0.0.0"}
SIZE_BY_TYPE = {"total": 64, "buffer": 1, "online_predict": 30.5, "offline_predict": 32.5, "offline_conflict": 28.5}
SIZE_BY_TYPE |= {"offline_disks": 0, "offline_format": 28.5, "offline_capacity": 28.5, "offline_allocated": 20}
SPAN = 5400


@pytest.fixture
def colocation(plane, prometheus, ullage):
    plane.create(node("n"), pod("a/p", "n"))
    prometheus.container("a/p", 1, GI)

    def colocation(scraped=lambda seconds: True):
        for kind, size in SIZE_BY_TYPE.items():
            for resource in ("cpu", "memory"):
                for replica in "ab":
                    labels = {"resource": resource, "type": kind, "replica": replica, **DAEMON_LABELS}
                    prometheus.series(
                        "caelus_node_resource", lambda t, size=size: size if scraped(t) else None, SPAN, **labels
                    )
        answer = ullage("colocation", "n", "--prometheus", prometheus.url, "-o", "json").json
        return answer, {figure["name"]: (figure["value"], figure["unit"]) for figure in answer["figures"]}

    return colocation


def test_the_breakdown_and_every_metric_are_in_base_units(prometheus, colocation):
    pod_labels = {"namespace": "kube-system", "exported_namespace": "a", "pod": "caelus-x", "exported_pod": "p"}
    app = pod_labels | {"container": "caelus", "exported_container": "c"}
    for metric, value, labels in (
        ("node_memory_usage", 1.5, {"kind": "total"}),
        ("node_disk_io_usage", 2, {"disk": "sda", "flag": "readKiBps"}),
        ("node_disk_io_usage", 50, {"disk": "sda", "flag": "util"}),
        ("node_network_usage", 8, {"iface": "eth0", "flag": "recvkbps"}),
        ("node_appclass_usage", 0.25, {"resource": "mem", "appclass": "online", "percent": "true"}),
        ("node_appclass_usage", 3, {"resource": "cpu", "appclass": "online", "percent": "false"}),
        ("container_memory_usage", 2, app | {"kind": "rss", "appclass": "offline"}),
        ("pod_volume_used", 7, pod_labels | {"volume": "emptyDir", "name": "t", "mode": "shared", "type": "inodes"}),
        ("online_job", 9, {"jobname": "web", "metrics": "slo"}),
        ("node_schedule_disabled", 1, {}),
    ):
        prometheus.gauge(f"caelus_{metric}", value, **labels, **DAEMON_LABELS)
    prometheus.gauge("caelus_container_perf_data", 1.2, event="cpi", instance=DAEMON_LABELS["instance"], **app)
    prometheus.gauge(
        "caelus_container_rdt_data", 5, event="llc", cores="0-3", instance=DAEMON_LABELS["instance"], **app
    )
    prometheus.gauge("caelus_node_cpu_load", 99, duration="1min", instance="127.0.0.6:10030")
    answer, figures = colocation()
    sizes = SIZE_BY_TYPE | {"cut": 4, "free": 8.5}
    assert {row["name"]: (row["cpu"], row["memory"] / GI) for row in answer["room"]} == {
        k: (v, v) for k, v in sizes.items()
    }
    assert {name: figure for name, figure in figures.items() if "in the last" not in name} == {
        "schedule disabled": (1, ""),
        "web slo": (9, "in the job's unit"),
        "memory used, total": (1.5 * GI, "bytes"),
        "disk sda read": (2048, "bytes per second"),
        "disk sda util": (0.5, "fraction"),
        "network eth0 recv": (8000, "bits per second"),
        "mem used by online work, of the machine": (0.25, "fraction"),
        "cpu used by online work": (3, "cores"),
        "a/p c (offline) memory, working set": (2 * GI, "bytes"),
        "a/p c cpi": (1.2, "unit unverified"),
        "a/p c llc on cores 0-3": (5, "unit unverified"),
        "a/p emptyDir t (shared) inodes used": (7, "inodes"),
    }


def test_the_first_increment_of_a_counter_is_counted_but_not_those_before_the_last_hour(prometheus, colocation):
    counters = {
        "new": lambda t: 1 if t > 4000 else None,
        "growing": lambda t: 5 if t > 4500 else 2 if t > 4000 else None,
        "old": lambda t: 7,
        "old and growing": lambda t: 7 + 2 * (t > 4000),
        "old with a gap": lambda t: None if 3000 < t < 3600 else 7,
    }
    for name, value_at in counters.items():
        for replica in "ab":
            prometheus.series(
                "caelus_slo_not_met_counter",
                value_at,
                SPAN,
                app="caelus",
                exported_app=name,
                replica=replica,
                **DAEMON_LABELS,
            )
    _, figures = colocation()
    counted = {name.rpartition(": ")[2]: value for name, (value, _) in figures.items() if name.startswith("missed")}
    assert (counted, figures["kills in the last 60m"][0]) == ({"new": 1, "growing": 5, "old and growing": 2}, 0)


def test_increments_from_before_scraping_began_are_not_counted(prometheus, colocation):
    prometheus.series(
        "caelus_kill_counter", lambda t: 40 + (t > 4500) if t > 4000 else None, SPAN, type="k8s", **DAEMON_LABELS
    )
    answer, _ = colocation(lambda seconds: seconds > 4000)
    assert answer["warnings"] == ["Caelus counted 1 kill in the last 60m"]
