import json
import os
import socket
from typing import NamedTuple

import pytest
from hypothesis import settings

from tui.cli.commands import run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100))
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test may find the developer's cluster, proxy or colours."""
    for name in os.environ:
        if name.startswith(("ULLAGE_", "KUBERNETES_")) or name.upper().endswith("_PROXY") or name == "NO_COLOR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setattr("locale.getencoding", lambda: "UTF-8")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **options):
        assert host in ("localhost", "127.0.0.1"), f"a test tried to reach {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def rows(self, key):
        return {row["name"]: row for row in self.json[key]}


@pytest.fixture
def ullage(capsys):
    def command(*words):
        return Outcome(run([str(word) for word in words]), *capsys.readouterr())

    return command


@pytest.fixture
def dump(tmp_path):
    def write(*objects, name="objects.json"):
        path = tmp_path / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return write
