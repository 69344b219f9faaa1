"""Saving an experiment as a folder of files that Simon itself can run."""

import os
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.files.saving import format_yaml, save_atomically
from ullage.simon.config import ClusterSource, SimonConfig, SimonSpec
from ullage.simon.encoding import node_document, pod_document
from ullage.simon.policy import SimonPolicy
from ullage.simon.scenario import SimonScenario
from ullage.simon.scheduler_config import scheduler_configuration


def save_config(folder: Path, spec: SimonSpec, policy: SimonPolicy, scenario: SimonScenario | None = None) -> None:
    """Write `simon-config.yaml` and `scheduler-config.yaml` into a new or empty folder.

    If a scenario is given, its nodes and pods are written too, and become the config's cluster.
    """
    if not _is_new_or_empty(folder):
        raise UllageError(f"{folder} already exists and is not an empty folder; choose a new folder")
    scheduler_config = scheduler_configuration(policy)  # This may raise, so it comes before any file is written.
    if scenario:
        cluster_folder = folder / "cluster"
        save_atomically(cluster_folder / "nodes.yaml", format_yaml(map(node_document, scenario.nodes)))
        if scenario.cluster.tasks:
            save_atomically(cluster_folder / "pods.yaml", format_yaml(map(pod_document, scenario.cluster.tasks)))
        spec = replace(spec, cluster=ClusterSource(custom_config=str(cluster_folder)))
    config = SimonConfig("simon/v1alpha1", "Config", {"name": folder.absolute().name}, spec)
    save_atomically(folder / "scheduler-config.yaml", format_yaml([scheduler_config]))
    save_atomically(folder / "simon-config.yaml", format_yaml([to_builtins(config)]))


def _is_new_or_empty(folder: Path) -> bool:
    if not os.path.exists(folder):  # noqa: PTH110  # Path.exists can raise, for example on a name that is too long.
        return True
    return os.access(folder, os.R_OK) and folder.is_dir() and not any(folder.iterdir())
