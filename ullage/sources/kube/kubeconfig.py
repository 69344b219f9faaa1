"""Finds and merges kubeconfig files as kubectl does.

The `kubernetes` package's loader differs where it matters: the last current-context wins, `as` is
ignored, a failed plugin leaves the call anonymous, and private keys are written to temporary files.
"""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.files.documents import MAX_SETTINGS_BYTES, expand_home, read_file, split_documents
from ullage.model.wire import decode
from ullage.sources.urls import without_login

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class _Section(msgspec.Struct, frozen=True, rename="kebab"):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # A traceback must not show credentials.

    def __rich_repr__(self) -> Any:
        return ()


class NamedExtension(_Section, frozen=True):
    name: str
    extension: Any = None


class KubeconfigCluster(_Section, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[NamedExtension, ...] = ()

    @property
    def address(self) -> str:
        return without_login(self.server if "://" in self.server else f"https://{self.server}")


class ExecEnvVar(_Section, frozen=True):
    name: str
    value: str = ""


class ExecConfig(_Section, frozen=True, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: tuple[str, ...] = ()
    env: tuple[ExecEnvVar, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProviderConfig(_Section, frozen=True):
    name: str
    config: dict[str, str] = {}


class KubeconfigUser(_Section, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecConfig | None = None
    auth_provider: AuthProviderConfig | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Pairing(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Section, frozen=True):
    name: str = ""
    cluster: KubeconfigCluster = KubeconfigCluster()
    user: KubeconfigUser = KubeconfigUser()
    context: _Pairing = _Pairing()


class _File(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


@dataclass(frozen=True)
class KubeconfigContext:
    name: str
    cluster: KubeconfigCluster
    user: KubeconfigUser
    namespace: str
    files: tuple[Path, ...] = ()


@dataclass
class Kubeconfig:
    files: tuple[Path, ...]
    current: str = ""
    clusters: dict[str, KubeconfigCluster] = field(default_factory=dict)
    users: dict[str, KubeconfigUser] = field(default_factory=dict)
    contexts: dict[str, _Pairing] = field(default_factory=dict)

    def servers(self) -> dict[str, str]:
        """Each context's server."""
        return {
            name: self.clusters.get(pair.cluster, KubeconfigCluster()).address for name, pair in self.contexts.items()
        }

    def context(self, name: str | None = None) -> KubeconfigContext:
        name = name or self.current
        if not name and (own := _in_cluster()):
            return own
        where = os.pathsep.join(map(str, self.files))
        if not self.contexts:
            raise UllageError(f"no cluster is configured in {where}; set KUBECONFIG, or try --demo")
        if name not in self.contexts:
            lack = f"no context named {name!r}" if name else "no current context"
            raise UllageError(f"{where} has {lack}; give --context one of: {', '.join(sorted(self.contexts))}")
        pair = self.contexts[name]
        cluster = self.clusters.get(pair.cluster)
        if not cluster or not cluster.server:
            raise UllageError(f"{where}: context {name!r} needs cluster {pair.cluster!r}, which has no server")
        if pair.user and pair.user not in self.users:
            raise UllageError(f"{where}: context {name!r} needs user {pair.user!r}, who is not defined")
        return KubeconfigContext(
            name, cluster, self.users.get(pair.user, KubeconfigUser()), pair.namespace or "default", self.files
        )


def find_kubeconfig(path: str | None = None) -> Kubeconfig:
    if path and not os.path.lexists(expand_home(path)):
        raise UllageError(f"{path}: no such kubeconfig")
    listed = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    return merge_kubeconfigs([expand_home(name) for name in listed if name] or [Path.home() / ".kube/config"])


def merge_kubeconfigs(files: Sequence[Path]) -> Kubeconfig:
    """The first file to set a thing wins. Missing and empty files are passed over."""
    config = Kubeconfig(tuple(files))
    for path in files:
        file, folder = _read(path), path.absolute().parent
        config.current = config.current or file.current_context
        for entry in file.clusters:
            config.clusters.setdefault(entry.name, _anchored(entry.cluster, folder, "certificate_authority"))
        for entry in file.users:
            user = _anchored(entry.user, folder, "token_file", "client_certificate", "client_key")
            if user.exec and os.sep in user.exec.command:
                user = replace(user, exec=_anchored(user.exec, folder, "command"))
            config.users.setdefault(entry.name, user)
        for entry in file.contexts:
            config.contexts.setdefault(entry.name, entry.context)
    return config


_read_pipe = cache(read_file)
"""`--kubeconfig <(…)` can be read only once."""


def _read(path: Path) -> _File:
    try:
        content = (_read_pipe if stat.S_ISFIFO(path.stat().st_mode) else read_file)(path, MAX_SETTINGS_BYTES)
        return next((decode(document, _File) for _, document in split_documents(str(path), content)), _File())
    except FileNotFoundError:
        return _File()
    except OSError as error:
        raise UllageError(f"{path}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise UllageError(f"{path}: not a kubeconfig ({error})") from None


def _anchored(section: Any, folder: Path, *names: str) -> Any:
    """A relative path starts from the file that holds it."""
    return replace(section, **{name: str(folder / path) for name in names if (path := getattr(section, name))})


def _in_cluster() -> KubeconfigContext | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return KubeconfigContext(
        "in-cluster",
        KubeconfigCluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        KubeconfigUser(token_file=str(token)),
        namespace.read_text().strip() if namespace.exists() else "default",
    )
