"""Whatever works in kubectl works here."""

import base64
import os
import tempfile
from pathlib import Path

import pytest
import trustme

from tests.live.gateway import Gateway, SocksRequest
from tests.live.login import plugin, runs
from tests.live.plane import eventually
from tests.manifests import node
from ullage.model.sync_status import SyncState
from ullage.sources.kinds import NODE
from ullage.sources.kube import credentials, kubeconfig, login_programs


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


@pytest.fixture
def nodes(plane, ullage, tmp_path):
    """Runs `nodes` with this user and these cluster settings."""
    plane.create(node("n"))

    def nodes(user=None, *options, **cluster):
        config = plane.write_kubeconfig(tmp_path / "config", user, **cluster)
        return ullage("nodes", "--kubeconfig", config, "--prometheus=none", "-o", "json", *options)

    return nodes


def worked(outcome):
    return outcome.status == 0 and list(outcome.rows("nodes")) == ["n"]


@pytest.fixture
def identity(plane):
    return plane.authority.issue_cert("client.test", common_name="operator", organization_name="system:masters")


def test_a_client_certificate_s_key_never_reaches_a_file(nodes, identity, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    user = {"client-certificate-data": encoded(identity.cert_chain_pems[0])}
    assert worked(nodes(user | {"client-key-data": encoded(identity.private_key_pem)}))
    assert list(scratch.iterdir()) == []


def test_a_client_certificate_in_files(nodes, identity, tmp_path):
    identity.private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    assert worked(nodes({"client-certificate": "me.pem", "client-key": "me.pem"}))


def test_a_plugin_gets_its_arguments_environment_and_cluster_and_runs_once(plane, nodes, tmp_path):
    body = f"""
assert (sys.argv[1:], info["spec"]["cluster"]["server"]) == (["--quiet"], {plane.server!r})
issue(token=os.environ["SECRET"])"""
    env = [{"name": "SECRET", "value": plane.tokens["admin"]}]
    assert worked(nodes(plugin(tmp_path, body, args=["--quiet"], env=env, provideClusterInfo=True)))
    assert len(runs(tmp_path)) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "print('hunter2'); sys.exit('your session has expired')",
            "login failed with status 1: your session has expired",
        ),
        ("print('hunter2')", "did not print an ExecCredential"),
        ("issue()", "neither a token nor a certificate"),
        ("issue(token='hunter2\\nX: y')", "can't go in an HTTP header"),
        ("input()", "EOFError"),
        ("time.sleep(60)", "gave no answer in time"),
    ],
)
def test_a_failed_plugin_stops_the_call(gateway, nodes, tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(login_programs, "SILENT_SECONDS", 1.5)
    outcome = nodes(plugin(tmp_path, body), server=gateway.url)
    assert (outcome.status, gateway.seen, len(runs(tmp_path))) == (2, [], 1)
    assert message in outcome.err
    assert "hunter2" not in outcome.err
    assert not Path(f"/proc/{runs(tmp_path)[0]}").exists()


def test_a_plugin_may_leave_an_agent_behind(plane, nodes, tmp_path):
    body = f"issue(token={plane.tokens['admin']!r}); sys.stdout.flush(); os.fork() or time.sleep(4)"
    assert worked(nodes(plugin(tmp_path, body)))


def test_a_missing_plugin_shows_its_install_hint(nodes):
    assert "Install it first" in nodes({"exec": {"command": "no-such-login", "installHint": "Install it\nfirst"}}).err


def test_a_token_is_renewed_once_on_401(plane, nodes, tmp_path):
    assert worked(nodes(plugin(tmp_path, f"issue(token={plane.tokens['admin']!r} if runs > 1 else 'expired')")))
    assert len(runs(tmp_path)) == 2


def test_a_token_that_stays_wrong_is_an_error_that_does_not_show_it(nodes):
    outcome = nodes({"token": "hunter2"})
    assert outcome == (2, "", "ullage: the API server answered 401: the credentials were not accepted; log in again\n")


def test_a_plugin_s_certificate_is_renewed_when_it_expires(plane, identity, follow, tmp_path):
    def pair(certificate):
        pems = (certificate.cert_chain_pems[0], certificate.private_key_pem)
        return {
            name: pem.bytes().decode()
            for name, pem in zip(["clientCertificateData", "clientKeyData"], pems, strict=True)
        }

    powerless = pair(plane.authority.issue_cert("client.test", common_name="nobody")) | {
        "expirationTimestamp": "2000-01-01T00:00:00Z"
    }
    user = plugin(tmp_path, f"issue(**({pair(identity)!r} if runs > 2 else {powerless!r}))")
    snapshot = follow(kubeconfig=plane.write_kubeconfig(tmp_path / "config", user)).store.snapshot
    eventually(lambda: snapshot().sync_status(NODE).state is SyncState.CURRENT)
    assert len(runs(tmp_path)) == 3


@pytest.mark.parametrize("in_file", [True, False])
def test_logging_in_again_elsewhere_is_picked_up(plane, follow, tmp_path, monkeypatch, in_file):
    def log_in(token):
        (tmp_path / "token").write_text(token + "\n")
        return plane.write_kubeconfig(tmp_path / "config", {"tokenFile": "token"} if in_file else {"token": token})

    monkeypatch.setattr(credentials, "_MIN_RETRY_SECONDS", 0.2)
    snapshot = follow(kubeconfig=log_in("expired")).store.snapshot
    assert snapshot().sync_status(NODE).state is SyncState.FAILED
    log_in(plane.tokens["rotated"])
    eventually(lambda: snapshot().sync_status(NODE).state is SyncState.CURRENT)


def test_an_expired_oidc_token_is_left_to_kubectl_to_renew(plane, nodes, tmp_path, monkeypatch):
    """A stand-in for kubectl, since renewal needs an identity provider."""
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\nsed -i.old s/expired/{plane.tokens["admin"]}/ "$KUBECONFIG"\n')
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert worked(nodes({"auth-provider": {"name": "oidc", "config": {"id-token": "expired"}}}))


def test_impersonation_from_the_kubeconfig_and_from_flags(plane, nodes, grant):
    as_limited = {"token": plane.tokens["admin"], "as": "limited"}
    assert nodes(as_limited).status == nodes(None, "--as", "limited").status == 3
    grant("nodes", "pods", group="readers")
    assert worked(nodes(as_limited | {"as-groups": ["others", "readers"]}))
    assert worked(nodes(None, "--as", "zoë", "--as-group", "readers", "--as-group", "others"))


def test_impersonation_that_is_refused_says_so(plane, nodes):
    outcome = nodes({"token": plane.tokens["limited"]}, "--as", "admin")
    assert (outcome.status, "cannot impersonate" in outcome.err) == (2, True)


def test_a_proxy_and_a_tls_server_name(plane, nodes, cleanup):
    proxy = cleanup.enter_context(Gateway(plane.server))
    settings = {"server": "https://localhost:1", "proxy-url": proxy.url.replace("://", "://me:p%40ss@")}
    assert "hostname mismatch" in nodes(**settings).err
    assert worked(nodes(**settings, **{"tls-server-name": "api.test"}))
    assert proxy.seen[0][2]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_socks_proxy_resolves_the_name(plane, nodes, cleanup):
    proxy = cleanup.enter_context(Gateway(plane.server, handler=SocksRequest))
    assert worked(nodes(server="https://api.test", **{"proxy-url": proxy.url.replace("http", "socks5")}))
    assert proxy.seen[0] == b"api.test"


def test_a_proxy_from_the_environment_is_not_used_for_loopback(plane, nodes, cleanup, monkeypatch):
    proxy = cleanup.enter_context(Gateway(plane.server))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert (worked(nodes()), proxy.seen) == (True, [])
    assert worked(nodes(server="https://api.test"))  # The name is the proxy's to resolve, and it never does.
    assert proxy.seen[0][0] == "api.test:443"


def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(nodes):
    stranger = {"certificate-authority-data": encoded(trustme.CA().cert_pem)}
    assert "unable to get local issuer certificate" in nodes(**stranger).err
    assert worked(nodes(**{"certificate-authority": None, "insecure-skip-tls-verify": True}))


def test_in_cluster(plane, ullage, tmp_path, monkeypatch):
    plane.create(node("n"))
    (tmp_path / "token").write_text(plane.tokens["admin"])
    (tmp_path / "ca.crt").write_bytes(plane.ca_file.read_bytes())
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    assert worked(ullage("nodes", "-o", "json"))
