"""GKE's rule that a pod of a system priority class needs a ResourceQuota for that class in its namespace."""

from collections.abc import Collection

from ullage.admission.detection import GKE, provider_of
from ullage.framework.check import PodCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.status import SUCCESS, Code, ExtensionPoint, Status
from ullage.model.pod import Pod
from ullage.model.selector import Requirement

_SYSTEM_CLASSES = ("system-node-critical", "system-cluster-critical")
_SCOPE = "PriorityClass"
_QUOTA_KIND = "ResourceQuota"
_REFUSAL = f"insufficient quota to match these scopes: [{{{_SCOPE} In [{' '.join(_SYSTEM_CLASSES)}]}}]"


class CriticalPodsCheck(PodCheck):
    """The `limitedResources` that GKE sets for the API server's ResourceQuota plugin."""

    name = "LimitedResources"
    title = "Admission"
    point = ExtensionPoint.ADMISSION

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation

    @staticmethod
    def is_needed(evaluation: Evaluation) -> bool:
        # All the nodes of a GKE cluster have its marks, so one tells as much as thousands.
        node = next(iter(evaluation.snapshot.nodes.values()), None)
        return node is not None and provider_of(node) == GKE

    def concerns(self, pod: Pod) -> bool:
        return pod.spec.priority_class in _SYSTEM_CLASSES

    def check(self, pod: Pod) -> Status:
        if not self.concerns(pod) or pod.namespace == "kube-system":
            return SUCCESS
        snapshot = self._evaluation.snapshot
        quotas = snapshot.index(_QUOTA_KIND).by_name(pod.namespace)
        if any(_covers(scope, pod) for quota in quotas for scope in quota.scopes):
            return SUCCESS
        if pod.namespace in self._evaluation.memoize(_namespaces_with_critical_pods):
            return SUCCESS
        rule = f"GKE admits a {pod.spec.priority_class} pod only where a ResourceQuota has that class as its scope"
        status = snapshot.sync_status(_QUOTA_KIND)
        if not (status.has_data and status.covers(pod.namespace)):
            return Status(Code.UNKNOWN, not_evaluated=(f"the quotas of namespace {pod.namespace}: {rule}",))
        cause = f"{rule}; create one in namespace {pod.namespace}, or use another priority class"
        return Status(Code.FORBIDDEN, _REFUSAL, cause=cause, lines=(_REFUSAL, cause))

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False


def _covers(scope: Requirement, pod: Pod) -> bool:
    return scope.key == _SCOPE and scope.matches({_SCOPE: pod.spec.priority_class})


def _namespaces_with_critical_pods(evaluation: Evaluation) -> set[str]:
    """Return the namespaces whose pods show that the API server admits the system classes there."""
    return {pod.namespace for pod in evaluation.snapshot.pods if pod.spec.priority_class in _SYSTEM_CLASSES}
