"""Which of a shared Prometheus's series are taken for this cluster's. It has the nodes n1 and n2."""

import pytest

from tests.manifests import node, pod, store_of
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.kinds import NODE
from ullage.sources.prometheus.clusters import UnknownClusterError, choose_cluster


def kubelets(names, **labels):
    return [{"node": name, **labels} for name in names.split()]


def matchers_for(targets, given_labels=()):
    store = store_of(node("n1", address="192.0.2.1"), node("n2", address="192.0.2.2"))
    matchers, _ = choose_cluster(targets, store.snapshot(), given_labels)
    return matchers


@pytest.mark.parametrize(
    ("targets", "matchers"),
    [
        (kubelets("n1 n2", cluster="a"), []),
        (kubelets("n1 n2", replica="a") + kubelets("n1 n2", replica="b"), []),
        (kubelets("n1", env="a") + kubelets("n2", env="b"), []),
        (kubelets("n1 n2", karpenter_sh_nodepool="a") + kubelets("deleted", karpenter_sh_nodepool="b"), []),
        (kubelets("n1 n2 deleted", cluster="a") + kubelets("x", cluster="b"), ['cluster="a"']),
        (kubelets("n1 n2", cluster_name='a"') + kubelets("n1 x y", cluster_name="b"), [r'cluster_name="a\""']),
        (kubelets("n1 n2") + kubelets("x", cluster="b"), ['cluster=""']),
        (kubelets("n1 n2", fleet="a") + kubelets("x y z", fleet="b"), ['fleet!~"b"']),
        (
            kubelets("n1", cluster="a", project_id="p")
            + kubelets("x", cluster="a", project_id="q")
            + kubelets("n2", cluster="a", project_id="p")
            + kubelets("y", cluster="b", project_id="p"),
            ['cluster="a"', 'project_id="p"'],
        ),
        (
            [{"instance": "192.0.2.1:10250", "cluster": "a"}, {"instance": "192.0.2.9:10250", "cluster": "b"}],
            ['cluster="a"'],
        ),
        (kubelets("n1", cluster="a") + kubelets("x", cluster="b", instance="192.0.2.1:10250"), ['cluster="a"']),
    ],
)
def test_a_certain_choice(targets, matchers):
    assert matchers_for(targets) == matchers


@pytest.mark.parametrize(
    "targets",
    [
        kubelets("n1 n2", cluster="a") + kubelets("n1 n2", cluster="b"),
        kubelets("n1 n2", env="a") + kubelets("n1 n2 n3", env="b"),
        kubelets("n1", cluster="a") + kubelets("n1 n2 x y z", cluster="b"),
        kubelets("x", cluster="a") + kubelets("y", cluster="b"),
        [{"cluster": "a"}, {"cluster": "b"}],
        kubelets("x y", cluster="a"),
        kubelets("n1 n2 x y z"),
    ],
)
def test_an_uncertain_choice_asks_for_a_matcher(targets):
    with pytest.raises(UnknownClusterError, match="--prometheus-matcher"):
        matchers_for(targets)


def test_the_user_s_matcher_settles_its_own_label_and_no_other():
    assert matchers_for(kubelets("x", cluster="a") + kubelets("y", cluster="b"), ["cluster"]) == []
    assert matchers_for(kubelets("n1", cluster="a") + kubelets("y", cluster="b"), ["job"]) == ['cluster="a"']


def test_the_pods_name_the_nodes_for_a_user_who_may_not_list_those():
    store = store_of(pod("a/p", "n1"))
    store.set_sync_status(NODE, SyncStatus(SyncState.FORBIDDEN))
    targets = kubelets("n1 n2 n3", cluster="a") + kubelets("x", cluster="b")
    matchers, _ = choose_cluster(targets, store.snapshot(), ())
    assert matchers == ['cluster="a"']
