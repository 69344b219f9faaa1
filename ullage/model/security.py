"""The fields of a pod template that the Pod Security Standards restrict.

Most of these records have the same fields as the Kubernetes API, so they are decoded from its JSON directly.
"""

from ullage.model.placement import ContainerPort
from ullage.model.record import Record


class SecurityProfile(Record, frozen=True):
    """A seccomp or AppArmor profile."""

    type: str = ""


class Capabilities(Record, frozen=True):
    """The Linux capabilities that a container adds and drops."""

    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SeLinuxOptions(Record, frozen=True):
    """The SELinux context of a pod or a container."""

    type: str = ""
    user: str = ""
    role: str = ""


class WindowsOptions(Record, frozen=True):
    """The settings of a pod or a container that apply only on Windows."""

    host_process: bool = False


class Sysctl(Record, frozen=True):
    """A kernel parameter that a pod sets."""

    name: str = ""


class SecurityContext(Record, frozen=True, omit_defaults=True):
    """The `securityContext` of a pod or of a container. Each of the two has only some of these fields."""

    privileged: bool = False
    allow_privilege_escalation: bool = True
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    proc_mount: str = "Default"
    capabilities: Capabilities = Capabilities()
    seccomp_profile: SecurityProfile | None = None
    app_armor_profile: SecurityProfile | None = None
    se_linux_options: SeLinuxOptions = SeLinuxOptions()
    windows_options: WindowsOptions = WindowsOptions()
    sysctls: tuple[Sysctl, ...] = ()


class NetworkAction(Record, frozen=True):
    """The `httpGet` or `tcpSocket` of a probe or a lifecycle hook."""

    host: str = ""


class ProbeHandler(Record, frozen=True, omit_defaults=True):
    """A probe or a lifecycle hook."""

    http_get: NetworkAction | None = None
    tcp_socket: NetworkAction | None = None


class Lifecycle(Record, frozen=True, omit_defaults=True):
    """A container's lifecycle hooks."""

    post_start: ProbeHandler | None = None
    pre_stop: ProbeHandler | None = None


class ContainerSecurity(Record, frozen=True, omit_defaults=True):
    """The restricted fields of one container."""

    name: str = ""
    security_context: SecurityContext = SecurityContext()
    ports: tuple[ContainerPort, ...] = ()
    liveness_probe: ProbeHandler | None = None
    readiness_probe: ProbeHandler | None = None
    startup_probe: ProbeHandler | None = None
    lifecycle: Lifecycle = Lifecycle()

    @property
    def probed_hosts(self) -> set[str]:
        """The hosts that the container's probes and lifecycle hooks name."""
        probes = (self.liveness_probe, self.readiness_probe, self.startup_probe)
        handlers = filter(None, (*probes, self.lifecycle.post_start, self.lifecycle.pre_stop))
        actions = (action for handler in handlers for action in (handler.http_get, handler.tcp_socket))
        return {action.host for action in actions if action and action.host}


class TemplateSecurity(Record, frozen=True, omit_defaults=True):
    """The restricted fields of a pod template, or of a pod in a manifest."""

    containers: tuple[ContainerSecurity, ...] = ()
    """The init containers, and then the main ones."""
    security_context: SecurityContext = SecurityContext()
    volumes: tuple[tuple[str, str], ...] = ()
    """The name and type of each volume, such as `("logs", "hostPath")`."""
    annotations: tuple[tuple[str, str], ...] = ()
    """The annotations that choose a seccomp or AppArmor profile."""
    host_network: bool = False
    host_pid: bool = False
    host_ipc: bool = False
    host_users: bool = True
    is_windows: bool = False
