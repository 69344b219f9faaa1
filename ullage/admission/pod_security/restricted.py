"""The controls that Pod Security's restricted level adds. Their messages are the API server's, word for word."""

from ullage.admission.pod_security.baseline import USER_NAMESPACES_SINCE, added_capabilities, unconfined_seccomp
from ullage.admission.pod_security.violation import Violation, containers_where, named, named_users, offenders
from ullage.model.security import TemplateSecurity

_WINDOWS_EXEMPT_SINCE = 25
"""From this version on, the controls that only mean something on Linux don't apply to a Windows pod."""
_ALLOWED_VOLUME_TYPES = {
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
}


def privilege_escalation(pod: TemplateSecurity, version: int) -> Violation | None:
    """Require every container to turn privilege escalation off."""
    names = containers_where(pod, lambda context: context.allow_privilege_escalation)
    if not names or _is_exempt_as_windows(pod, version):
        return None
    detail = f"{named('container', names)} must set securityContext.allowPrivilegeEscalation=false"
    return Violation("allowPrivilegeEscalation != false", detail)


def dropped_capabilities(pod: TemplateSecurity, version: int) -> Violation | None:
    """Require every container to drop all capabilities. It may add back only NET_BIND_SERVICE."""
    if _is_exempt_as_windows(pod, version):
        return None
    details = []
    if names := containers_where(pod, lambda context: "ALL" not in context.capabilities.drop):
        details.append(f'{named("container", names)} must set securityContext.capabilities.drop=["ALL"]')
    if added := added_capabilities(pod, {"NET_BIND_SERVICE"}):
        details.append(added)
    return Violation("unrestricted capabilities", "; ".join(details)) if details else None


def volume_types(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid volumes that reach storage directly, without a claim."""
    forbidden = {name: volume_type for name, volume_type in pod.volumes if volume_type not in _ALLOWED_VOLUME_TYPES}
    if not forbidden:
        return None
    types = sorted(set(forbidden.values()))
    detail = f"{named_users('volume', forbidden)} {named('restricted volume type', types)}"
    return Violation("restricted volume types", detail)


def run_as_non_root(pod: TemplateSecurity, version: int) -> Violation | None:
    """Require `runAsNonRoot`, on the pod or on each container."""
    if _is_exempt_in_user_namespace(pod, version):
        return None
    reason = "runAsNonRoot != true"
    if who := offenders(pod, lambda context: context.run_as_non_root is False):
        return Violation(reason, f"{who} must not set securityContext.runAsNonRoot=false")
    names = containers_where(pod, lambda context: context.run_as_non_root is None)
    if not names or pod.security_context.run_as_non_root:
        return None
    return Violation(reason, f"pod or {named('container', names)} must set securityContext.runAsNonRoot=true")


def root_user(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid running as user 0."""
    who = offenders(pod, lambda context: context.run_as_user == 0)
    if not who or _is_exempt_in_user_namespace(pod, version):
        return None
    return Violation("runAsUser=0", f"{who} must not set runAsUser=0")


def required_seccomp(pod: TemplateSecurity, version: int) -> Violation | None:
    """Require a seccomp profile, on the pod or on each container."""
    if _is_exempt_as_windows(pod, version):
        return None
    if violation := unconfined_seccomp(pod, version):
        return violation
    names = containers_where(pod, lambda context: context.seccomp_profile is None)
    if not names or pod.security_context.seccomp_profile:
        return None
    rule = 'must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'
    return Violation("seccompProfile", f"pod or {named('container', names)} {rule}")


def _is_exempt_as_windows(pod: TemplateSecurity, version: int) -> bool:
    return pod.is_windows and version >= _WINDOWS_EXEMPT_SINCE


def _is_exempt_in_user_namespace(pod: TemplateSecurity, version: int) -> bool:
    return not pod.host_users and version >= USER_NAMESPACES_SINCE
