"""What the real kubectl saves of a cluster reads as the cluster itself does."""

import subprocess

import pytest

from tests.live import programs
from tests.live.plane import ControlPlane
from tests.manifests import manifest, node, pod


@pytest.fixture
def plane(servers, cleanup, tmp_path_factory, monkeypatch):
    """A control plane of its own. kubectl takes a second for each namespace, and the shared one collects many."""
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    cleanup.callback(plane.processes.kill)
    plane.start_etcd()
    plane.start_api_server()
    plane.create(manifest("Namespace", "a"), manifest("Namespace", "b"))
    monkeypatch.setenv("KUBECONFIG", plane.kubeconfig)
    return plane


@pytest.fixture
def kubectl(plane):
    """Fill the cluster, and return a function that runs kubectl and returns its output."""
    # The node has no address, so the API server dials no kubelet, and every log in a dump is an error message.
    plane.create(node("n"), pod("a/p", "n"), pod("b/q", "n", cpu="500m"), pod("a/huge", cpu="9"))

    def run(*arguments):
        return subprocess.run([programs.find("kubectl"), *arguments], check=True, capture_output=True).stdout

    return run


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_cluster_info_dumps_and_appended_lists(ullage, kubectl, tmp_path, output):
    def save(name, *flags):
        stream = tmp_path / f"{name}.txt"
        stream.write_bytes(kubectl("cluster-info", "dump", "-o", output, *flags))
        kubectl("cluster-info", "dump", "-o", output, f"--output-directory={tmp_path / name}", *flags)
        return stream, tmp_path / name

    appended = tmp_path / "appended"
    appended.write_bytes(kubectl("get", "pods", "-A", "-o", output) + kubectl("get", "nodes", "-o", output))
    for path in (*save("all", "--all-namespaces"), appended):
        result = ullage("nodes", "-o", "json", "--from", path)
        assert (result.status, result.rows("nodes")["n"]["free"]["cpu"]) == (0, 2.5), path

    for path in save("some", "--namespace=a"):
        result = ullage("nodes", "-o", "json", "--from", path)
        assert (result.status, result.rows("nodes")["n"]["free"]) == (3, None), path
        assert "--all-namespaces" in result.err
        assert ullage("why", "a/huge", "--from", path).status == 1
