"""Pod Security as a check in the pipeline.

The API server's list of exemptions can't be read. So a namespace that already has a pod which breaks its level may
be exempt, and the answer there is "can't tell", unless the API server has been seen to refuse a pod in it.
"""

from collections.abc import Collection, Sequence

from ullage.admission.detection import setting_hint
from ullage.admission.pod_security.policy import (
    ENFORCE_LABEL,
    SecurityPolicy,
    enforced_policy,
    find_violations,
    server_version,
)
from ullage.admission.pod_security.violation import Violation
from ullage.framework.check import PodCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.status import SUCCESS, Blocker, Code, ExtensionPoint, Status
from ullage.model.pod import Pod
from ullage.model.security import TemplateSecurity
from ullage.model.snapshot import Snapshot
from ullage.model.unread import why_unread
from ullage.model.workload import Workload
from ullage.sources.kinds import EVENT, NAMESPACE, REPLICA_SET, WORKLOAD_KINDS

_REFUSAL = "violates PodSecurity"


class PodSecurityCheck(PodCheck):
    """Refuses a new pod that breaks the level which its namespace enforces."""

    name = "PodSecurity"
    title = "Admission"
    point = ExtensionPoint.ADMISSION

    def __init__(self, evaluation: Evaluation) -> None:
        self._enforcement = evaluation.memoize(_Enforcement)
        self._last: tuple[Pod, Status] | None = None

    @staticmethod
    def is_needed(evaluation: Evaluation) -> bool:
        """Return whether any namespace may enforce a level."""
        control_plane = evaluation.assumptions.control_plane
        if control_plane.admission_plugins.pod_security is False:
            return False
        if control_plane.pod_security.enforce != "privileged" or any(why_unread(evaluation.snapshot, [NAMESPACE])):
            return True
        return any(ENFORCE_LABEL in namespace.labels for namespace in evaluation.snapshot.namespaces.values())

    def check(self, pod: Pod) -> Status:
        if self._last is None or self._last[0] is not pod:  # Replicas arrive as the very same object.
            self._last = pod, self._enforcement.status_of(pod)
        _, status = self._last
        return status

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False


class _Enforcement:
    """What Pod Security does in one snapshot. The pipelines on that snapshot share it."""

    def __init__(self, evaluation: Evaluation) -> None:
        control_plane = evaluation.assumptions.control_plane
        self._snapshot = evaluation.snapshot
        self._settings = control_plane.pod_security
        self._knows_exemptions = control_plane.admission_plugins.pod_security is True
        self._latest_version = server_version(self._snapshot.nodes.values())
        self._exempt_pods: dict[tuple[str, str], Pod | None] = {}

    def status_of(self, pod: Pod) -> Status:
        """Return what the API server would say about a new pod."""
        settings = self._settings
        if pod.namespace in settings.exempt_namespaces or pod.spec.runtime_class in settings.exempt_runtime_classes:
            return SUCCESS
        namespace = self._snapshot.namespaces.get(pod.namespace)
        if namespace is None and any(why_unread(self._snapshot, [NAMESPACE])):
            return self._status_without_namespace(pod)
        policy = enforced_policy(namespace.labels if namespace else {}, settings.enforce)
        violations = self._violations(pod, policy)
        if not violations:
            return SUCCESS
        if exempt_pod := self._seemingly_exempt_pod(pod, policy):
            text = (
                f"whether Pod Security refuses {pod.namespace}/{pod.workload}: it breaks the level {policy.level} "
                f"({_reasons(violations)}), but so does the existing pod {exempt_pod.name}. Either the namespace is "
                f"exempt, or the level was set later. {setting_hint(PodSecurityCheck.name)}"
            )
            return Status(Code.UNKNOWN, not_evaluated=(text,))
        return Status(
            Code.FORBIDDEN,
            f'{_REFUSAL} "{policy}": {", ".join(map(str, violations))}',
            blockers=(Blocker(NAMESPACE, f"/{pod.namespace}"),),
            cause=f"Pod Security level {policy.level} forbids: {_reasons(violations)}",
        )

    def _status_without_namespace(self, pod: Pod) -> Status:
        """Return the status of a pod whose namespace can't be read. Only a new or changed template is in question."""
        security = pod.spec.security
        if security is None or security == _security_of_workload(self._snapshot, pod):
            return SUCCESS
        if violations := self._violations(pod, SecurityPolicy("baseline")):
            text = (
                f"whether Pod Security allows {pod.namespace}/{pod.workload} ({_reasons(violations)}): "
                "the labels of its namespace can't be read"
            )
            return Status(Code.UNKNOWN, not_evaluated=(text,))
        if self._violations(pod, SecurityPolicy("restricted")):
            text = (
                f"assuming that the namespace {pod.namespace} does not enforce Pod Security's restricted level; "
                "its labels can't be read"
            )
            return Status(Code.SUCCESS, assumed=(text,))
        return SUCCESS

    def _violations(self, pod: Pod, policy: SecurityPolicy) -> Sequence[Violation]:
        """Return what the policy forbids in the pod's template. It is empty if the template is not known."""
        if policy.level == "privileged":
            return ()
        security = pod.spec.security or _security_of_workload(self._snapshot, pod)
        return find_violations(security, policy, self._latest_version) if security else ()

    def _seemingly_exempt_pod(self, new_pod: Pod, policy: SecurityPolicy) -> Pod | None:
        """Return an existing pod which suggests that the policy does not apply to the new one, if there is any."""
        if self._knows_exemptions:
            return None
        key = new_pod.namespace, new_pod.spec.runtime_class
        if key not in self._exempt_pods:
            self._exempt_pods[key] = self._find_exempt_pod(*key, policy)
        return self._exempt_pods[key]

    def _find_exempt_pod(self, namespace: str, runtime_class: str, policy: SecurityPolicy) -> Pod | None:
        if _has_seen_refusal(self._snapshot, namespace):
            return None
        for pod in self._snapshot.pods.by_name(namespace):
            if pod.finished or pod.spec.runtime_class not in ("", runtime_class):
                continue
            workload = _workload_of(self._snapshot, pod)
            if workload and workload.kind == "DaemonSet" and workload.missing:
                continue  # A DaemonSet lacks pods only if they are refused, so its other pods show no exemption.
            if pod.spec.host_ports or self._violations(pod, policy):
                return pod
        return None


def _reasons(violations: Sequence[Violation]) -> str:
    return ", ".join(violation.reason for violation in violations)


def _workload_of(snapshot: Snapshot, pod: Pod) -> Workload | None:
    kind, name = pod.workload_ref
    workload: Workload | None = snapshot.index(kind).get(pod.namespace, name) if kind in WORKLOAD_KINDS else None
    return workload


def _security_of_workload(snapshot: Snapshot, pod: Pod) -> TemplateSecurity | None:
    workload = _workload_of(snapshot, pod)
    return workload.security if workload else None


def _has_seen_refusal(snapshot: Snapshot, namespace: str) -> bool:
    """Return whether a controller has reported that Pod Security refused a pod in the namespace."""
    events = snapshot.index(EVENT).group(namespace).values()
    failures = (replica_set.failure for replica_set in snapshot.index(REPLICA_SET).group(namespace).values())
    return any(_REFUSAL in report.message for report in (*events, *failures) if report)
