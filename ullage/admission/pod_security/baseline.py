"""The controls of Pod Security's baseline level. Their messages are the API server's, word for word."""

from ullage.admission.pod_security.violation import (
    Violation,
    all_contexts,
    containers_where,
    named,
    named_users,
    noun_for,
    offenders,
    quoted,
)
from ullage.model.security import SecurityContext, SecurityProfile, TemplateSecurity

USER_NAMESPACES_SINCE = 35
"""From this version on, some controls don't apply to a pod that has a user namespace of its own."""
SECCOMP_FIELD_SINCE = 19
_PROBE_HOSTS_SINCE = 34

_DEFAULT_CAPABILITIES = {
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
}
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
"""The allowed SELinux types, each with the first version that allows it."""
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
"""The allowed sysctls, each with the first version that allows it."""
APP_ARMOR_PREFIX = "container.apparmor.security.beta.kubernetes.io/"
_SECCOMP_PREFIX = "container.seccomp.security.alpha.kubernetes.io/"
_SECCOMP_POD_KEY = "seccomp.security.alpha.kubernetes.io/pod"


def app_armor(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid turning AppArmor off, whether by a field or by an annotation."""
    annotations = sorted(
        f'{key}="{value}"'
        for key, value in pod.annotations
        if key.startswith(APP_ARMOR_PREFIX)
        and value not in ("", "runtime/default")
        and not value.startswith("localhost/")
    )
    types = sorted({_unconfined_type(context.app_armor_profile) for context in all_contexts(pod)} - {""})
    if not (types or annotations):
        return None
    sources = []
    if types:
        sources.append(offenders(pod, lambda context: _unconfined_type(context.app_armor_profile)))
    if annotations:
        sources.append(noun_for("annotation", annotations))
    values = types + annotations
    detail = f"{' and '.join(sources)} must not set AppArmor profile type to {quoted(values)}"
    return Violation(noun_for("forbidden AppArmor profile", values), detail)


def default_capabilities(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid adding a capability that container runtimes don't grant by default."""
    detail = added_capabilities(pod, _DEFAULT_CAPABILITIES)
    return Violation("non-default capabilities", detail) if detail else None


def added_capabilities(pod: TemplateSecurity, allowed: set[str]) -> str:
    """Return the words about the containers that add other capabilities than the allowed ones, if any do."""
    names = containers_where(pod, lambda context: set(context.capabilities.add) - allowed)
    if not names:
        return ""
    added = sorted({capability for context in all_contexts(pod) for capability in context.capabilities.add} - allowed)
    return f"{named('container', names)} must not include {quoted(added)} in securityContext.capabilities.add"


def host_namespaces(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid sharing the node's network, processes or IPC."""
    fields = {"hostNetwork": pod.host_network, "hostPID": pod.host_pid, "hostIPC": pod.host_ipc}
    shared = [f"{field}=true" for field, is_set in fields.items() if is_set]
    return Violation("host namespaces", ", ".join(shared)) if shared else None


def host_path_volumes(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid mounting the node's files."""
    names = [name for name, volume_type in pod.volumes if volume_type == "hostPath"]
    return Violation("hostPath volumes", named("volume", names)) if names else None


def host_ports(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid opening ports on the node. On the host's network, every container port is such a port."""
    names = []
    numbers = set()
    for container in pod.containers:
        if ports := [port for port in container.ports if port.host_port or pod.host_network]:
            names.append(container.name)
            numbers |= {str(port.host_port or port.container_port) for port in ports}
    if not names:
        return None
    detail = f"{named_users('container', names)} {noun_for('hostPort', numbers)} {', '.join(sorted(numbers))}"
    return Violation("hostPort", detail)


def probe_hosts(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid probes and lifecycle hooks that make the kubelet call another host."""
    names = sorted(container.name for container in pod.containers if container.probed_hosts)
    if version < _PROBE_HOSTS_SINCE or not names:
        return None
    hosts = sorted({host for container in pod.containers for host in container.probed_hosts})
    reason = "probe or lifecycle host"
    return Violation(reason, f"{named_users('container', names)} {named(reason, hosts)}")


def privileged(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid privileged containers."""
    names = containers_where(pod, lambda context: context.privileged)
    if not names:
        return None
    return Violation("privileged", f"{named('container', names)} must not set securityContext.privileged=true")


def proc_mount(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid an unmasked /proc, except in a user namespace."""
    if version >= USER_NAMESPACES_SINCE and not pod.host_users:
        return None
    return unmasked_proc(pod, version)


def unmasked_proc(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid an unmasked /proc."""
    names = containers_where(pod, lambda context: context.proc_mount != "Default")
    if not names:
        return None
    types = sorted({context.proc_mount for context in all_contexts(pod)} - {"Default"})
    detail = f"{named('container', names)} must not set securityContext.procMount to {quoted(types)}"
    return Violation("procMount", detail)


def se_linux(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid any SELinux user or role, and the types that are not meant for containers."""
    allowed_types = {name for name, since in _SELINUX_TYPES.items() if since <= version}

    def breaks_rule(context: SecurityContext) -> bool:
        options = context.se_linux_options
        return bool(options.user or options.role) or options.type not in allowed_types

    who = offenders(pod, breaks_rule)
    if not who:
        return None
    all_options = [context.se_linux_options for context in all_contexts(pod)]
    parts = []
    if types := sorted({options.type for options in all_options} - allowed_types):
        parts.append(named("type", types))
    if any(options.user for options in all_options):
        parts.append("user may not be set")
    if any(options.role for options in all_options):
        parts.append("role may not be set")
    return Violation("seLinuxOptions", f"{who} set forbidden securityContext.seLinuxOptions: {'; '.join(parts)}")


def unconfined_seccomp(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid turning seccomp off."""
    if version < SECCOMP_FIELD_SINCE:
        return _unconfined_seccomp_annotations(pod)
    who = offenders(pod, lambda context: _unconfined_type(context.seccomp_profile))
    if not who:
        return None
    types = sorted({_unconfined_type(context.seccomp_profile) for context in all_contexts(pod)} - {""})
    return Violation("seccompProfile", f"{who} must not set securityContext.seccompProfile.type to {quoted(types)}")


def _unconfined_seccomp_annotations(pod: TemplateSecurity) -> Violation | None:
    keys = {_SECCOMP_POD_KEY, *(_SECCOMP_PREFIX + container.name for container in pod.containers)}
    annotations = sorted(
        f'{key}="{value}"'
        for key, value in pod.annotations
        if key in keys and value not in ("runtime/default", "docker/default") and not value.startswith("localhost/")
    )
    if not annotations:
        return None
    return Violation("seccompProfile", f"forbidden {noun_for('annotation', annotations)} {', '.join(annotations)}")


def sysctls(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid the sysctls that can affect other pods."""
    allowed = {name for name, since in _SAFE_SYSCTLS.items() if since <= version}
    names = [sysctl.name for sysctl in pod.security_context.sysctls if sysctl.name not in allowed]
    return Violation("forbidden sysctls", ", ".join(names)) if names else None


def host_process(pod: TemplateSecurity, version: int) -> Violation | None:
    """Forbid Windows containers that run as processes of the node."""
    who = offenders(pod, lambda context: context.windows_options.host_process)
    if not who:
        return None
    return Violation("hostProcess", f"{who} must not set securityContext.windowsOptions.hostProcess=true")


def _unconfined_type(profile: SecurityProfile | None) -> str:
    """Return the type of a profile that does not confine a container, and otherwise the empty string."""
    return profile.type if profile and profile.type not in ("RuntimeDefault", "Localhost") else ""
