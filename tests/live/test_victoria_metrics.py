"""A real VictoriaMetrics gives the same figures as a real Prometheus."""

import pytest

from tests.manifests import GI, node, pod

DAEMON = {"instance": "127.0.0.5:10030", "node": "n", "cluster": "ours"}
SPAN = 5400
COUNTERS = {
    "new": lambda t: 1 if t > 4000 else None,
    "growing": lambda t: None if t <= 4000 else 2 + 3 * (t > 4500),
    "old": lambda t: 7,
    "old and growing": lambda t: 700 + 200 * (t > 4000),
    "reset": lambda t: 9 if t < 3000 else 1 + (t > 4000),
}


@pytest.mark.parametrize("program", ["prometheus", "victoria_metrics"])
def test_usage_and_counts(plane, ullage, request, program):
    server = request.getfixturevalue(program)
    plane.create(node("n"), pod("a/p", "n"))
    server.container("a/p", 0.5, GI, cluster="ours", node="n")
    server.container("a/p", 7, 7 * GI, cluster="theirs", node="other")
    server.series("caelus_node_resource", lambda _: 8, SPAN, resource="cpu", type="offline_capacity", **DAEMON)
    for name, value_at in COUNTERS.items():
        server.series("caelus_slo_not_met_counter", value_at, SPAN, app=name, **DAEMON)

    figures = ullage("colocation", "n", "--prometheus", server.url, "-o", "json").json["figures"]
    counts = {row["name"].rpartition(": ")[2]: row["value"] for row in figures if row["name"].startswith("missed")}
    assert counts == {"new": 1, "growing": 5, "old and growing": 200, "reset": 2}
    answer = ullage("nodes", "--prometheus", server.url, "-o", "json")
    assert answer.rows("nodes")["n"]["used"] == {"cpu": 0.5, "memory": GI}
    assert answer.json["not_evaluated"] == []
