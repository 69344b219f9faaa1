import pytest

from tests.simon.experiments import write


@pytest.fixture
def apply(ullage, tmp_path, monkeypatch):
    """Runs a config on those objects, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MaxCPU", raising=False)

    def apply(objects, *options, spec=None, **settings):
        whole = {"cluster": {"customConfig": write(tmp_path / "cluster.yaml", *objects)}, "customConfig": settings}
        config = write(tmp_path / "config.yaml", {"kind": "Config", "spec": whole | (spec or {})})
        return ullage("simon", "apply", "-f", config, *(options or ("-o", "json")))

    return apply
