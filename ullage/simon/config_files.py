"""An experiment as files that Simon itself accepts."""

import os
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.files.saving import format_yaml, save_atomically
from ullage.simon.config import ClusterSource, SimonConfig, SimonSpec
from ullage.simon.encoding import node_document, pod_document
from ullage.simon.policy import SimonPolicy, scheduler_configuration
from ullage.simon.scenario import SimonScenario


def save_config(folder: Path, spec: SimonSpec, policy: SimonPolicy, scenario: SimonScenario | None = None) -> None:
    """With a scenario, its nodes and pods become the config's cluster. The folder must be new or empty."""
    if os.path.exists(folder) and not (os.access(folder, os.R_OK) and folder.is_dir() and not any(folder.iterdir())):  # noqa: PTH110
        raise UllageError(f"{folder} exists already; name a new folder")
    scheduler = scheduler_configuration(policy)
    if scenario:
        save_atomically(folder / "cluster/nodes.yaml", format_yaml(map(node_document, scenario.nodes)))
        if scenario.cluster.tasks:
            save_atomically(folder / "cluster/pods.yaml", format_yaml(map(pod_document, scenario.cluster.tasks)))
        spec = replace(spec, cluster=ClusterSource(str(folder / "cluster")))
    config = SimonConfig("simon/v1alpha1", "Config", {"name": folder.absolute().name}, spec)
    save_atomically(folder / "scheduler-config.yaml", format_yaml([scheduler]))
    save_atomically(folder / "simon-config.yaml", format_yaml([to_builtins(config)]))
