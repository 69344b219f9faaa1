"""The list of quotas and how full each one is, according to their statuses."""

from tests.manifests import manifest, pod, quota, snapshot_of
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_QUOTA
from ullage.quota.status import quota_states

MANAGED = "a/q-non-schedulable-resources-managed-rq-x"


def cluster_quota(kind, key):
    usage = {"hard": {"pods": "4"}, "used": {"pods": "3"}}
    status = {"total": usage, "namespaces": [{"namespace": "a", "status": usage}]}
    return manifest(kind, key, spec={"quota": {"hard": {"pods": "4"}}, "selector": {}}, status=status)


def listed_quotas(*documents, namespace=None):
    return [(state.quota.short_kind, state.quota.key) for state in quota_states(snapshot_of(*documents), namespace)]


def test_quotas_are_sorted_by_their_fullest_limit():
    half = quota("a/half", {"pods": "2"}, {"pods": "1"})
    full = quota("b/full", {"pods": "10", "cpu": "1"}, {"pods": "1", "cpu": "1"})
    zero_limit = quota("a/zero", {"services.nodeports": "0"}, {"services.nodeports": "0"})
    assert [key for _, key in listed_quotas(zero_limit, half, full)] == ["b/full", "a/half", "a/zero"]


def test_the_status_is_shown_even_where_the_pods_say_otherwise():
    (state,) = quota_states(snapshot_of(quota("a/q", {"pods": "5"}, {"pods": "5"}), pod("a/only", "n")))
    assert state.usages[0].full


def test_the_limit_is_the_one_that_admission_reads():
    (state,) = quota_states(snapshot_of(quota("a/q", {"pods": "5"}, {"pods": "5"}) | {"spec": {"hard": {"pods": "9"}}}))
    assert (state.hard, state.caution) == ({"pods": 5000}, "the spec has other limits, not yet enforced")


def test_usage_that_the_status_lacks_is_unknown():
    (state,) = quota_states(snapshot_of(quota("a/q", {"cpu": "1", "pods": "5"}, {"pods": "0"})))
    assert [(usage.resource, usage.used) for usage in state.usages] == [("pods", 0), ("cpu", None)]


def test_aaq_copies_are_listed_only_if_their_original_cannot_be_read():
    managed = quota(MANAGED, {"secrets": "1"})
    copies = [cluster_quota(AAQ_APPLIED_QUOTA, "a/wide"), managed]
    assert listed_quotas(*copies) == [("aacrq", "a/wide"), ("quota", MANAGED)]
    assert listed_quotas(*copies, cluster_quota(AAQ_CLUSTER_QUOTA, "wide"), quota("a/q", {}, kind=AAQ_QUOTA)) == [
        ("acrq", "/wide"),
        ("arq", "a/q"),
    ]


def test_a_namespace_sees_the_cluster_wide_quotas_that_cover_it():
    documents = [cluster_quota(AAQ_CLUSTER_QUOTA, "wide"), quota("b/q", {})]
    assert listed_quotas(*documents, namespace="a") == [("acrq", "/wide")]
    assert listed_quotas(*documents, namespace="b") == [("quota", "b/q")]
