from tests.manifests import manifest, pod, quota, snapshot_of
from ullage.quota.status import quota_states

ARQ, ACRQ = "ApplicationAwareResourceQuota", "ApplicationAwareClusterResourceQuota"
MANAGED = "a/q-non-schedulable-resources-managed-rq-x"
AACRQ = "ApplicationAwareAppliedClusterResourceQuota"


def cluster_quota(kind, key):
    usage = {"hard": {"pods": "4"}, "used": {"pods": "3"}}
    status = {"total": usage, "namespaces": [{"namespace": "a", "status": usage}]}
    return manifest(kind, key, spec={"quota": {"hard": {"pods": "4"}}, "selector": {}}, status=status)


def listed(*documents, namespace=None):
    return [(s.quota.short_kind, s.quota.key) for s in quota_states(snapshot_of(*documents), namespace)]


def test_fullest_first_by_each_quota_s_fullest_limit():
    half = quota("a/half", {"pods": "2"}, {"pods": "1"})
    full = quota("b/full", {"pods": "10", "cpu": "1"}, {"pods": "1", "cpu": "1"})
    banned = quota("a/banned", {"services.nodeports": "0"}, {"services.nodeports": "0"})
    assert [key for _, key in listed(banned, half, full)] == ["b/full", "a/half", "a/banned"]


def test_the_status_is_shown_even_where_the_pods_say_otherwise():
    (state,) = quota_states(snapshot_of(quota("a/q", {"pods": "5"}, {"pods": "5"}), pod("a/only", "n")))
    assert state.usages[0].full


def test_the_limit_is_the_one_that_admission_reads():
    (state,) = quota_states(snapshot_of(quota("a/q", {"pods": "5"}, {"pods": "5"}) | {"spec": {"hard": {"pods": "9"}}}))
    assert (state.hard, state.caution) == ({"pods": 5000}, "the spec has other limits, not yet enforced")


def test_what_the_status_lacks_is_unknown():
    (state,) = quota_states(snapshot_of(quota("a/q", {"cpu": "1", "pods": "5"}, {"pods": "0"})))
    assert [(fill.resource, fill.used) for fill in state.usages] == [("pods", 0), ("cpu", None)]


def test_aaq_s_copies_are_shown_only_where_their_original_cannot_be_seen():
    managed = quota(MANAGED, {"secrets": "1"})
    copies = [cluster_quota(AACRQ, "a/wide"), managed]
    assert listed(*copies) == [("aacrq", "a/wide"), ("quota", MANAGED)]
    assert listed(*copies, cluster_quota(ACRQ, "wide"), quota("a/q", {}, kind=ARQ)) == [
        ("acrq", "/wide"),
        ("arq", "a/q"),
    ]


def test_a_namespace_sees_the_cluster_wide_quotas_that_cover_it():
    documents = [cluster_quota(ACRQ, "wide"), quota("b/q", {})]
    assert listed(*documents, namespace="a") == [("acrq", "/wide")]
    assert listed(*documents, namespace="b") == [("quota", "b/q")]
