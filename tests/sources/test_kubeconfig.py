import os
import ssl

import pytest
import yaml

from ullage.errors import UllageError
from ullage.sources.access import Access
from ullage.sources.kube.credentials import Credential
from ullage.sources.kube.kubeconfig import KubeconfigCluster, find_kubeconfig
from ullage.sources.kube.transport import connection_pool


def write(path, name, server="https://127.0.0.1:1", user=None, current=True):
    path.parent.mkdir(exist_ok=True)
    config = {
        "current-context": name if current else "",
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority": "ca.crt"}}],
        "users": [{"name": name, "user": user or {"token": "hunter2"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.write_text(yaml.safe_dump(config))
    return str(path)


def test_the_first_file_that_defines_a_name_wins(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    files = [
        str(tmp_path / "missing"),
        str(tmp_path / "empty"),
        write(tmp_path / "a", "dev", current=False),
        write(tmp_path / "b", "prod", "https://127.0.0.1:2"),
        write(tmp_path / "c", "prod", "https://127.0.0.1:3"),
        write(tmp_path / "d", "test"),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    context = Access().resolve()
    assert (context.name, context.cluster.server, context.namespace) == ("prod", "https://127.0.0.1:2", "default")
    assert sorted(find_kubeconfig().servers()) == ["dev", "prod", "test"]


def test_relative_paths_start_from_their_own_file(tmp_path):
    user = {"tokenFile": "token", "exec": {"command": "./bin/login", "env": None}}
    context = Access(write(tmp_path / "team/config", "c", user=user)).resolve()
    paths = (context.cluster.certificate_authority, context.user.token_file, context.user.exec.command)
    assert paths == tuple(str(tmp_path / "team" / name) for name in ("ca.crt", "token", "bin/login"))


def test_a_plugin_command_without_a_slash_is_looked_up_on_the_path(tmp_path):
    assert Access(write(tmp_path / "c", "c", user={"exec": {"command": "aws"}})).resolve().user.exec.command == "aws"


def test_a_wrong_context_lists_the_right_ones(tmp_path):
    with pytest.raises(UllageError, match=r"no context named 'prd'.*: prod"):
        Access(write(tmp_path / "c", "prod"), "prd").resolve()


def test_no_configuration_points_to_the_demo():
    with pytest.raises(UllageError, match="try --demo"):
        Access().resolve()


def test_credentials_stay_out_of_errors_and_representations(tmp_path):
    context = Access(write(tmp_path / "c", "c", "https://me:hunter2@127.0.0.1:1/prefix/")).resolve()
    assert "hunter2" not in repr(context)
    assert context.cluster.address == "https://127.0.0.1:1/prefix"
    (tmp_path / "c").write_text('users:\n- user: {token: "hunter2}\n')
    with pytest.raises(UllageError, match="line 3") as failure:
        Access(str(tmp_path / "c")).resolve()
    assert "hunter2" not in str(failure.value)


def test_an_older_cluster_s_authority_is_verified_but_not_strictly():
    """Python 3.13 turned the strict flag on, and it refuses CAs that Go accepts."""
    pool = connection_pool(KubeconfigCluster(), "https://127.0.0.1:1", Credential())
    tls = pool.connection_pool_kw["ssl_context"]
    assert (tls.verify_mode, tls.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert not tls.verify_flags & ssl.VERIFY_X509_STRICT
