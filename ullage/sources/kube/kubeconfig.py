"""Finds, reads and merges kubeconfig files as kubectl does.

The loader in the `kubernetes` package is not used, because it differs from kubectl in ways that matter. It takes
the last current-context instead of the first, ignores `as`, goes on anonymously after a plugin fails, and writes
private keys to temporary files.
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
    """A part of a kubeconfig. Its `repr` has no values, so that a traceback can't show credentials."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __rich_repr__(self) -> Any:
        return ()


class NamedExtension(_Section, frozen=True):
    """An entry of a cluster's `extensions`. One of them may hold settings for the exec plugin."""

    name: str
    extension: Any = None


class KubeconfigCluster(_Section, frozen=True):
    """A kubeconfig's `cluster` section: where the API server is, and how to connect to it."""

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
        """The server's URL, with a scheme and without any password."""
        return without_login(self.server if "://" in self.server else f"https://{self.server}")


class ExecEnvVar(_Section, frozen=True):
    """An environment variable for an exec plugin."""

    name: str
    value: str = ""


class ExecConfig(_Section, frozen=True, rename="camel"):
    """A user's `exec` section: the login program that prints a credential."""

    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: tuple[str, ...] = ()
    env: tuple[ExecEnvVar, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProviderConfig(_Section, frozen=True):
    """A user's legacy `auth-provider` section. Only `oidc` is still supported, as in kubectl."""

    name: str
    config: dict[str, str] = {}


class KubeconfigUser(_Section, frozen=True):
    """A kubeconfig's `user` section: how to authenticate, and whom to impersonate."""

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


class _ContextSection(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(_Section, frozen=True):
    """An entry of `clusters`, `users` or `contexts`. It has one of the three sections."""

    name: str = ""
    cluster: KubeconfigCluster = KubeconfigCluster()
    user: KubeconfigUser = KubeconfigUser()
    context: _ContextSection = _ContextSection()


class _KubeconfigFile(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[_NamedEntry, ...] = ()
    users: tuple[_NamedEntry, ...] = ()
    contexts: tuple[_NamedEntry, ...] = ()


@dataclass(frozen=True)
class KubeconfigContext:
    """A context with its cluster and user looked up: all that is needed to connect."""

    name: str
    cluster: KubeconfigCluster
    user: KubeconfigUser
    namespace: str
    files: tuple[Path, ...] = ()
    """The kubeconfig files that it came from. There are none for a pod's service account."""


@dataclass
class Kubeconfig:
    """The merged contents of one or more kubeconfig files."""

    files: tuple[Path, ...]
    current: str = ""
    """The name of the current context."""
    clusters: dict[str, KubeconfigCluster] = field(default_factory=dict)
    users: dict[str, KubeconfigUser] = field(default_factory=dict)
    contexts: dict[str, _ContextSection] = field(default_factory=dict)

    def servers(self) -> dict[str, str]:
        """Return the address of each context's server, by the context's name."""
        return {
            name: self.clusters.get(context.cluster, KubeconfigCluster()).address
            for name, context in self.contexts.items()
        }

    def context(self, name: str | None = None) -> KubeconfigContext:
        """Return the named context, or the current one. If there is neither, use the pod's service account."""
        name = name or self.current
        if not name and (in_cluster := _in_cluster_context()):
            return in_cluster
        files = os.pathsep.join(map(str, self.files))
        if not self.contexts:
            raise UllageError(f"no cluster is configured in {files}; set KUBECONFIG, or try --demo")
        if name not in self.contexts:
            missing = f"no context named {name!r}" if name else "no current context"
            raise UllageError(f"{files} has {missing}; give --context one of: {', '.join(sorted(self.contexts))}")
        context = self.contexts[name]
        cluster = self.clusters.get(context.cluster)
        if not cluster or not cluster.server:
            raise UllageError(f"{files}: context {name!r} needs cluster {context.cluster!r}, which has no server")
        if context.user and context.user not in self.users:
            raise UllageError(f"{files}: context {name!r} needs user {context.user!r}, who is not defined")
        user = self.users.get(context.user, KubeconfigUser())
        return KubeconfigContext(name, cluster, user, context.namespace or "default", self.files)


def find_kubeconfig(path: str | None = None) -> Kubeconfig:
    """Read the given file, or else the files in $KUBECONFIG, or else ~/.kube/config."""
    if path and not os.path.lexists(expand_home(path)):
        raise UllageError(f"{path}: no such kubeconfig")
    names = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    files = [expand_home(name) for name in names if name]
    return merge_kubeconfigs(files or [Path.home() / ".kube/config"])


def merge_kubeconfigs(files: Sequence[Path]) -> Kubeconfig:
    """Read and merge files. The first file that defines a name wins. Missing and empty files are ignored."""
    config = Kubeconfig(tuple(files))
    for path in files:
        file = _read_kubeconfig_file(path)
        folder = path.absolute().parent
        config.current = config.current or file.current_context
        for entry in file.clusters:
            config.clusters.setdefault(entry.name, _with_absolute_paths(entry.cluster, folder, "certificate_authority"))
        for entry in file.users:
            user = _with_absolute_paths(entry.user, folder, "token_file", "client_certificate", "client_key")
            if user.exec and os.sep in user.exec.command:
                user = replace(user, exec=_with_absolute_paths(user.exec, folder, "command"))
            config.users.setdefault(entry.name, user)
        for entry in file.contexts:
            config.contexts.setdefault(entry.name, entry.context)
    return config


_read_pipe = cache(read_file)
"""A pipe, as in `--kubeconfig <(…)`, can be read only once."""


def _read_kubeconfig_file(path: Path) -> _KubeconfigFile:
    try:
        read = _read_pipe if stat.S_ISFIFO(path.stat().st_mode) else read_file
        documents = split_documents(str(path), read(path, MAX_SETTINGS_BYTES))
        return next((decode(document, _KubeconfigFile) for _, document in documents), _KubeconfigFile())
    except FileNotFoundError:
        return _KubeconfigFile()
    except OSError as error:
        raise UllageError(f"{path}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise UllageError(f"{path}: not a kubeconfig ({error})") from None


def _with_absolute_paths(section: Any, folder: Path, *fields: str) -> Any:
    """Return a section whose paths in the given fields start from the folder of the kubeconfig file."""
    paths = {name: str(folder / getattr(section, name)) for name in fields if getattr(section, name)}
    return replace(section, **paths)


def _in_cluster_context() -> KubeconfigContext | None:
    """Return a context for the pod's service account, or None if Ullage is not running in a pod."""
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    token_file = SERVICE_ACCOUNT / "token"
    namespace_file = SERVICE_ACCOUNT / "namespace"
    if not (host and port and token_file.exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return KubeconfigContext(
        "in-cluster",
        KubeconfigCluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        KubeconfigUser(token_file=str(token_file)),
        namespace_file.read_text().strip() if namespace_file.exists() else "default",
    )
