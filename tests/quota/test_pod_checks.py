"""The pipeline's quota checks and `NamespaceAdmission.create` take the same steps, and must agree."""

from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW, decoded, gated_namespace, pod, quota, snapshot_of
from ullage.framework.evaluation import Evaluation
from ullage.framework.pipeline import Pipeline
from ullage.quota.admission import NamespaceAdmission
from ullage.quota.pod_checks import admission_result

AAQ_QUOTA = "ApplicationAwareResourceQuota"


@given(st.integers(1, 9), st.integers(1, 9), st.lists(st.tuples(st.integers(1, 3), st.booleans()), max_size=8))
def test_both_give_each_pod_the_same_verdict(limit, aaq_limit, pods):
    snapshot = snapshot_of(
        gated_namespace("a"),
        quota("a/plain", {"requests.cpu": str(limit)}, {"requests.cpu": "0"}),
        quota("a/aaq", {"requests.cpu": str(aaq_limit)}, {"requests.cpu": "0"}, kind=AAQ_QUOTA),
    )
    pipeline = Pipeline(Evaluation(snapshot, NOW))
    admission = NamespaceAdmission(snapshot, "a", NOW)
    for cpu, has_other_gate in pods:
        gates = [{"name": "example.com/approval"}] if has_other_gate else []
        template = decoded(pod("a/new", cpu=str(cpu), schedulingGates=gates))
        checked = pipeline.admit(template, template.name)
        assert admission_result(checked.pod, checked.statuses) == admission.create(template)
