"""Decodes the fields of a pod template that Pod Security restricts. They are never read from pods that exist."""

from msgspec import Raw, field

from ullage.model.security import ContainerSecurity, SecurityContext, TemplateSecurity
from ullage.model.wire import NameReference, WireStruct, decode, interned

_PROFILE_ANNOTATIONS = (
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/pod",
)
_NULL = Raw(b"null")


class _Metadata(WireStruct):
    annotations: dict[str, object] = {}


class _Spec(WireStruct):
    init_containers: tuple[ContainerSecurity, ...] = ()
    containers: tuple[ContainerSecurity, ...] = ()
    security_context: SecurityContext = SecurityContext()
    volumes: tuple[dict[str, Raw], ...] = ()
    host_network: bool = False
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    host_users: bool = True
    os: NameReference | None = None


class _Template(WireStruct):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _Spec = field(default_factory=_Spec)


def decode_security(template: bytes | Raw) -> TemplateSecurity:
    """Return the restricted fields from the JSON of a pod or of a pod template."""
    wire = decode(template, _Template)
    spec = wire.spec
    annotations = [
        (key, str(value)) for key, value in wire.metadata.annotations.items() if key.startswith(_PROFILE_ANNOTATIONS)
    ]
    security: TemplateSecurity = interned(
        TemplateSecurity(
            containers=spec.init_containers + spec.containers,
            security_context=spec.security_context,
            volumes=tuple(map(_name_and_type, spec.volumes)),
            annotations=tuple(annotations),
            host_network=spec.host_network,
            host_pid=spec.host_pid,
            host_ipc=spec.host_ipc,
            host_users=spec.host_users,
            is_windows=spec.os is not None and spec.os.name == "windows",
        )
    )
    return security


def _name_and_type(volume: dict[str, Raw]) -> tuple[str, str]:
    """Return a volume's name, and the key of its source. The API server makes one without a source an emptyDir."""
    name = decode(volume["name"], object) if "name" in volume else ""
    sources = (key for key, value in volume.items() if key != "name" and value != _NULL)
    return str(name), next(sources, "emptyDir")
