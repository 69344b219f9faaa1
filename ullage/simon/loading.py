"""Reading a Simon config file, and loading the cluster and applications that it points to."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.files.go_config import read_go_config_with_warnings
from ullage.model.node import Node
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import did_you_mean
from ullage.simon.config import DESCHEDULE_POLICIES, AppSource, ClusterSource, SimonConfig, SimonSpec
from ullage.simon.manifests import read_contents, render_chart
from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.task import SimonTask

_APP_LABEL = "simon/app-name"
_CEILING_VARIABLES = {CPU: "MaxCPU", MEMORY: "MaxMemory"}
_NO_CEILING = 100


def read_config(path: str, notes: list[str]) -> SimonSpec:
    """Return the spec in a Simon config file, with its paths resolved. Warnings are appended to `notes`.

    As in Simon, a path is relative to the working directory. If nothing is there, it is looked for beside the config.
    """
    spec = read_go_config_with_warnings(path, SimonConfig, notes).spec
    _validate(path, spec)

    def resolve(field: str, value: str) -> str:
        resolved = _find(path, value)
        if resolved is None:
            raise UllageError(_not_found_message(path, field, value))
        return resolved

    cluster = ClusterSource(
        custom_config=resolve("customConfig", spec.cluster.custom_config),
        kube_config=resolve("kubeConfig", spec.cluster.kube_config),
    )
    apps = tuple(structs.replace(app, path=resolve(f"app {app.name}", app.path)) for app in spec.app_list)
    new_node = _find(path, spec.new_node)
    if new_node is None:
        # This is only a warning, because Simon's GPU fork never reads newNode, and its configs often point nowhere.
        notes.append(f"{_not_found_message(path, 'newNode', spec.new_node)}, so no nodes are added")
    new_workload = resolve("newWorkloadConfig", spec.custom_config.new_workload_config)
    settings = structs.replace(spec.custom_config, new_workload_config=new_workload)
    return SimonSpec(cluster, apps, new_node or "", settings)


def _validate(path: str, spec: SimonSpec) -> None:
    if bool(spec.cluster.custom_config) == bool(spec.cluster.kube_config):
        raise UllageError(f"{path}: spec.cluster needs exactly one of customConfig and kubeConfig")
    policy = spec.custom_config.deschedule_config.policy
    if policy and policy not in DESCHEDULE_POLICIES:
        hint = did_you_mean(policy, DESCHEDULE_POLICIES)
        raise UllageError(f"{path}: descheduleConfig.policy {policy!r} is not known{hint}")
    if any(not app.path for app in spec.app_list):
        raise UllageError(f"{path}: every entry of appList needs a path")


def _find(config_path: str, value: str) -> str | None:
    """Return the existing path that a value in the config refers to. Return "" for no value, and None if not found."""
    if not value:
        return ""
    for candidate in (expand_home(value), Path(config_path).parent / value):
        if os.path.exists(candidate):  # noqa: PTH110  # Path.exists can raise, for example on a name that is too long.
            return str(candidate)
    return None


def _not_found_message(config_path: str, field: str, value: str) -> str:
    return f"{config_path}: {field}: {value} is neither in the working directory nor beside the config"


def load_scenario(spec: SimonSpec, notes: list[str], *, repack: bool = False) -> SimonScenario:
    """Return the scenario that the spec describes. With `repack`, pods that have a node are scheduled again."""
    if spec.cluster.kube_config:
        scenario = _copy_live_cluster(spec.cluster.kube_config, notes, repack)
    else:
        scenario = _read_cluster(spec.cluster.custom_config, notes, repack)
    return with_additions(scenario, spec, notes)


def with_additions(scenario: SimonScenario, spec: SimonSpec, notes: list[str]) -> SimonScenario:
    """Return the scenario with what the spec adds to a cluster: the applications, the new workload and the new node."""
    new_workload_path = spec.custom_config.new_workload_config
    return replace(
        scenario,
        apps=[_read_app(app, notes) for app in spec.app_list],
        new_workload=read_contents(new_workload_path, notes).tasks if new_workload_path else None,
        new_node=_read_new_node(spec.new_node, notes) if spec.new_node else None,
    )


def read_ceilings(environment: Mapping[str, str]) -> dict[str, int]:
    """Return the highest percentage of CPU and memory that may be requested, from `MaxCPU` and `MaxMemory`.

    As in Simon, a value that is missing or is outside the range 0 to 100 means 100.
    """
    ceilings = {}
    for resource, variable in _CEILING_VARIABLES.items():
        try:
            percent = int(environment.get(variable) or _NO_CEILING)
        except ValueError:
            raise UllageError(f"{variable} must be a whole percentage, not {environment[variable]!r}") from None
        ceilings[resource] = percent if 0 <= percent <= 100 else _NO_CEILING
    return ceilings


def _read_cluster(path: str, notes: list[str], repack: bool) -> SimonScenario:
    contents = read_contents(path, notes)
    tasks = [task.unbound() for task in contents.tasks] if repack else contents.tasks
    nodes = list(contents.nodes.values())
    return SimonScenario(nodes, TaskSet(tasks, contents.daemons), other_objects=contents.other_objects)


def _copy_live_cluster(kubeconfig: str, notes: list[str], repack: bool) -> SimonScenario:
    # Imported here, so that a run from files does not wait for the cluster client to load.
    from ullage.simon.cluster import INPUTS, scenario_from_snapshot
    from ullage.sources.access import Access
    from ullage.sources.cluster import Cluster

    source = Cluster(Access(kubeconfig))
    try:
        return scenario_from_snapshot(source.load(INPUTS), notes, repack=repack)
    finally:
        source.stop()


def _read_app(app: AppSource, notes: list[str]) -> TaskSet:
    """Return the application's pods, each labelled with the application's name."""
    if app.chart:
        # Without the leading ./, helm could take a relative path for the name of a chart in a repository.
        path = app.path if Path(app.path).is_absolute() else f"./{app.path}"
        contents = render_chart(app.name, path, notes)
    else:
        contents = read_contents(app.path, notes)

    def with_label(task: SimonTask) -> SimonTask:
        pod = structs.replace(task.pod, labels={**task.pod.labels, _APP_LABEL: app.name})
        return structs.replace(task, pod=pod)

    return TaskSet([with_label(task) for task in contents.tasks], [with_label(task) for task in contents.daemons])


def _read_new_node(path: str, notes: list[str]) -> Node:
    nodes = read_contents(path, notes).nodes
    if not nodes:
        raise UllageError(f"{path}: newNode must point to a Node manifest, but there is no Node here")
    return next(iter(nodes.values()))
