from tests.live.plane import eventually
from tests.manifests import node, pod, quota
from ullage.model.sync_status import SyncState
from ullage.sources.kinds import NODE, POD
from ullage.throttle.kinds import THROTTLE


def test_one_namespace_s_rights_show_that_namespace_and_no_headroom(plane, grant, ullage, tmp_path):
    plane.create(node("n"), pod("a/p", "n"), pod("b/q", "n"), quota("a/own", {"pods": "9"}), quota("b/other", {}))
    grant("pods", "resourcequotas", namespace="a")
    limited = ("--kubeconfig", plane.write_kubeconfig(tmp_path / "c", namespace="a"), "--context=limited", "-ojson")

    quotas = ullage("quotas", *limited)
    assert (quotas.status, list(quotas.rows("quotas"))) == (0, ["own"])
    assert quotas.json["not_evaluated"] == ["resourcequotas in a only; the rest needs list and watch cluster-wide"]

    nodes = ullage("nodes", *limited)
    assert (nodes.status, nodes.json["nodes"]) == (3, [])
    assert "needs list and watch on nodes" in nodes.err

    grant("nodes")
    nodes = ullage("nodes", *limited)
    (row,) = nodes.json["nodes"]
    assert (nodes.status, row["allocatable"]["cpu"], row["requested"], row["free"]) == (3, 4, None, None)


def test_a_crd_that_is_forbidden_is_told_from_one_that_is_absent(plane, install, ullage):
    assert ullage("throttles", "--context", "limited").status == 0
    install(THROTTLE)
    refused = eventually(lambda: (outcome := ullage("throttles", "--context", "limited")).status and outcome)
    assert refused.status == 3
    assert "needs list and watch on throttles.schedule.k8s.everpeace.github.com" in refused.err


def test_rights_granted_and_withdrawn_take_effect_without_a_restart(plane, grant, follow, monkeypatch):
    plane.create(pod("a/p"), pod("b/q"))
    cluster = follow(context="limited", namespace="a")
    snapshot = cluster.store.snapshot

    def seen():
        return snapshot().sync_status(POD).state, snapshot().sync_status(POD).whole, len(snapshot().pods)

    assert seen() == (SyncState.FORBIDDEN, False, 0)
    own = grant("pods", namespace="a")
    eventually(lambda: seen() == (SyncState.CURRENT, False, 1))
    everywhere = grant("pods")
    eventually(lambda: seen() == (SyncState.CURRENT, True, 2))
    store, retain, while_dropping = cluster.store, cluster.store.retain, []

    def watched(kind, keys):
        retain(kind, keys)
        while_dropping.append(kind == POD and seen())

    monkeypatch.setattr(store, "retain", watched)
    plane.delete(everywhere)
    eventually(lambda: seen() == (SyncState.CURRENT, False, 1))
    assert not any(whole and pods < 2 for _, whole, pods in filter(None, while_dropping))
    plane.delete(own)
    eventually(lambda: seen() == (SyncState.FORBIDDEN, False, 0))


def test_list_without_watch_shows_the_list_as_stale(plane, grant, follow):
    plane.create(node("n"))
    grant("nodes", verbs=["list"])
    snapshot = follow(context="limited").store.snapshot()
    feed = snapshot.sync_status(NODE)
    assert (list(snapshot.nodes), feed.state, feed.problem) == (
        ["n"],
        SyncState.STALE,
        "forbidden: needs watch on nodes",
    )
