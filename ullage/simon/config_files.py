"""An experiment as files that Simon itself accepts."""

import os
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.simon.config import ClusterSource, Config, Spec
from ullage.simon.encoding import node_document, pod_document
from ullage.simon.policy import Policy, as_configuration
from ullage.simon.scenario import Scenario
from ullage.sources.saving import as_yaml, save


def save_config(folder: Path, spec: Spec, policy: Policy, scenario: Scenario | None = None) -> None:
    """With a scenario, its nodes and pods become the config's cluster. The folder must be new or empty."""
    if os.path.exists(folder) and not (os.access(folder, os.R_OK) and folder.is_dir() and not any(folder.iterdir())):  # noqa: PTH110
        raise UllageError(f"{folder} exists already; name a new folder")
    scheduler = as_configuration(policy)
    if scenario:
        save(folder / "cluster/nodes.yaml", as_yaml(map(node_document, scenario.nodes)))
        if scenario.cluster.tasks:
            save(folder / "cluster/pods.yaml", as_yaml(map(pod_document, scenario.cluster.tasks)))
        spec = replace(spec, cluster=ClusterSource(str(folder / "cluster")))
    config = Config("simon/v1alpha1", "Config", {"name": folder.absolute().name}, spec)
    save(folder / "scheduler-config.yaml", as_yaml([scheduler]))
    save(folder / "simon-config.yaml", as_yaml([to_builtins(config)]))
