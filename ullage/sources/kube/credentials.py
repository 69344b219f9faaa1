"""Keeps a context's credential fresh. Whatever it is, it stays in memory."""

import base64
import os
import threading
import time
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.record import Time
from ullage.model.wire import WireStruct
from ullage.sources.kube.kubeconfig import ExecConfig, KubeconfigContext, merge_kubeconfigs
from ullage.sources.kube.login_programs import LoginProgramError, LoginProgramRunner, TerminalLender, use_own_terminal

_REREAD_FILES = timedelta(minutes=1)
_CALM_SECONDS = 5.0
"""How long an outcome stands, so that the watches don't each run a plugin that has just failed."""
_LONGEST_PATIENCE = 300.0


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: datetime | None = None


class _Issued(WireStruct):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Time | None = None


class _PluginReply(WireStruct):
    status: _Issued


class CredentialProvider:
    def __init__(self, context: KubeconfigContext, terminal: TerminalLender | None = None) -> None:
        self._context = context
        self._terminal = terminal
        self._programs = LoginProgramRunner()
        self._lock = threading.Lock()
        self._held: Credential | None = None
        self._failure: UllageError | None = None
        self._retry_at, self._patience = 0.0, _CALM_SECONDS
        self._rejected_at = -_CALM_SECONDS

    @property
    def notice(self) -> str:
        return self._programs.notice

    def current(self) -> Credential:
        with self._lock:
            if self._held and not (self._held.expires and self._held.expires <= clock.now()):
                return self._held
            if self._failure and time.monotonic() < self._retry_at:
                raise UllageError(str(self._failure))
            try:
                self._held = self._obtain()
            except UllageError as error:
                # Each run of a failing plugin may open a browser tab or count towards a lock-out.
                self._failure, self._retry_at = error, time.monotonic() + self._patience
                self._patience = min(2 * self._patience, _LONGEST_PATIENCE)
                raise
            self._patience = _CALM_SECONDS
            return self._held

    def reject(self, credential: Credential) -> None:
        """The server answered 401 to this one."""
        with self._lock:
            if self._held is credential and time.monotonic() >= self._rejected_at + _CALM_SECONDS:
                self._held, self._rejected_at = None, time.monotonic()
                self._reread()

    def close(self) -> None:
        self._terminal = None
        self._programs.kill_all()

    def _reread(self) -> None:
        """The user may have logged in again elsewhere, which rewrites the kubeconfig."""
        context = self._context
        if not context.files:
            return
        if context.user.auth_provider:
            # Renewing spends the refresh token, and the next one must be saved. That write is kubectl's to make.
            env = {**os.environ, "KUBECONFIG": os.pathsep.join(map(str, context.files))}
            try:
                self._programs.run_in_background(["kubectl", f"--context={context.name}", "get", "--raw=/api"], env)
            except OSError:
                raise UllageError("the OIDC token has expired, and renewing it needs kubectl on the PATH") from None
        fresh = merge_kubeconfigs(context.files).context(context.name)
        if fresh.cluster.server == context.cluster.server:
            self._context = fresh

    def _obtain(self) -> Credential:
        user = self._context.user
        certificate = read_inline_or_file(user.client_certificate_data, user.client_certificate)
        stored = Credential(certificate=certificate, key=read_inline_or_file(user.client_key_data, user.client_key))
        if user.token_file or user.client_certificate:
            stored = replace(stored, expires=clock.now() + _REREAD_FILES)
        token = read_inline_or_file("", user.token_file).decode(errors="replace") or user.token
        if not token and user.auth_provider:
            if user.auth_provider.name != "oidc":
                raise UllageError(f"the {user.auth_provider.name} auth provider is gone from kubectl; use its plugin")
            token = user.auth_provider.config.get("id-token", "")
        if token:
            return replace(stored, authorization=_bearer(token))
        if user.username:
            pair = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
            return replace(stored, authorization=f"Basic {pair}")
        return self._from_plugin(user.exec) if user.exec and not certificate else stored

    def _from_plugin(self, plugin: ExecConfig) -> Credential:
        name = Path(plugin.command).name
        try:
            issued = msgspec.json.decode(self._run(plugin), type=_PluginReply).status
        except OSError as error:
            hint = " ".join(plugin.install_hint.split())
            raise UllageError(f"can't run the login program {name}: {error.strerror}. {hint}".strip()) from None
        except msgspec.DecodeError:
            raise UllageError(f"the login program {name} did not print an ExecCredential") from None
        if not (issued.token or (issued.client_certificate_data and issued.client_key_data)):
            raise UllageError(f"the login program {name} gave neither a token nor a certificate with its key")
        expires = issued.expiration_timestamp
        return Credential(
            _bearer(issued.token) if issued.token else "",
            issued.client_certificate_data.encode(),
            issued.client_key_data.encode(),
            expires and max(expires, clock.now() + timedelta(seconds=1)),
        )

    def _run(self, plugin: ExecConfig) -> bytes:
        """Unattended first, since most plugins never ask anything and the screen should not flash for them."""
        argv = [plugin.command, *plugin.args]
        may_prompt = self._terminal is not None and plugin.interactive_mode != "Never"
        if plugin.interactive_mode != "Always" and not (may_prompt and self._terminal is use_own_terminal):
            try:
                env = self._environment(plugin, interactive=False)
                return self._programs.run_in_background(argv, env)
            except LoginProgramError:
                if not may_prompt:
                    raise
        # The terminal is taken again only after a login that worked; failing ones would take it for ever.
        terminal, self._terminal = self._terminal, None
        if terminal is None:
            raise UllageError(f"the login program {Path(plugin.command).name} needs a terminal to prompt on")
        output = terminal(lambda: self._programs.run_on_terminal(argv, self._environment(plugin, interactive=True)))
        self._terminal = terminal
        return output

    def _environment(self, plugin: ExecConfig, *, interactive: bool) -> dict[str, str]:
        spec: dict[str, object] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            cluster = self._context.cluster
            extensions = {entry.name: entry.extension for entry in cluster.extensions}
            described = {
                "server": cluster.server,
                "tls-server-name": cluster.tls_server_name,
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "certificate-authority-data": read_inline_or_file(
                    cluster.certificate_authority_data, cluster.certificate_authority
                ),
                "proxy-url": cluster.proxy_url,
                "config": extensions.get("client.authentication.k8s.io/exec"),
            }
            spec["cluster"] = {key: value for key, value in described.items() if value}
        request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
        return {**os.environ, **{v.name: v.value for v in plugin.env}, "KUBERNETES_EXEC_INFO": request.decode()}


def read_inline_or_file(encoded: str, path: str) -> bytes:
    """A kubeconfig value that is given either inline, in base64, or as a file."""
    try:
        return base64.b64decode(encoded) if encoded else Path(path).read_bytes() if path else b""
    except OSError as error:
        raise UllageError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise UllageError("a certificate or key in the kubeconfig is not base64") from None


def _bearer(token: str) -> str:
    # Checked here because the HTTP library's own complaint would quote it.
    if not (token.isascii() and token.strip().isprintable()):
        raise UllageError("the token holds characters that can't go in an HTTP header")
    return f"Bearer {token.strip()}"
