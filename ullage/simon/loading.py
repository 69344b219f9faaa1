"""From a config to the scenario that it names."""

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


def read_config(path: str, notes: list[str]) -> SimonSpec:
    """Its paths are Simon's, from the working directory; one that isn't there is looked for beside the config."""
    spec = read_go_config_with_warnings(path, SimonConfig, notes).spec
    cluster, settings, policy = spec.cluster, spec.custom_config, spec.custom_config.deschedule_config.policy
    if bool(cluster.custom_config) == bool(cluster.kube_config):
        raise UllageError(f"{path}: spec.cluster needs exactly one of customConfig and kubeConfig")
    if policy and policy not in DESCHEDULE_POLICIES:
        hint = did_you_mean(policy, DESCHEDULE_POLICIES)
        raise UllageError(f"{path}: descheduleConfig.policy {policy!r} is not known{hint}")

    def located(field: str, written: str, *, needed: bool = True) -> str:
        places = [expand_home(written), Path(path).parent / written]
        found = next((place for place in places if os.path.exists(place)), None)  # noqa: PTH110  # It never raises.
        if written and not found:
            problem = f"{path}: {field}: {written} is neither in the working directory nor beside the config"
            if needed:
                raise UllageError(problem)
            notes.append(f"{problem}, so no nodes are added")
        return str(found) if written and found else ""

    if any(not app.path for app in spec.app_list):
        raise UllageError(f"{path}: every entry of appList needs a path")
    return SimonSpec(
        ClusterSource(located("customConfig", cluster.custom_config), located("kubeConfig", cluster.kube_config)),
        tuple(structs.replace(app, path=located(f"app {app.name}", app.path)) for app in spec.app_list),
        located("newNode", spec.new_node, needed=False),  # The fork never reads it, so its configs often point nowhere.
        structs.replace(settings, new_workload_config=located("newWorkloadConfig", settings.new_workload_config)),
    )


def load_scenario(spec: SimonSpec, notes: list[str], *, repack: bool = False) -> SimonScenario:
    if spec.cluster.kube_config:
        return with_additions(_live(spec.cluster.kube_config, notes, repack), spec, notes)
    contents = read_contents(spec.cluster.custom_config, notes)
    work = TaskSet([task.repacked() for task in contents.tasks], contents.daemons) if repack else contents.work
    return with_additions(
        SimonScenario(list(contents.nodes.values()), work, other_objects=contents.other_objects), spec, notes
    )


def with_additions(scenario: SimonScenario, spec: SimonSpec, notes: list[str]) -> SimonScenario:
    """The apps, the new workload and the new node."""
    later = spec.custom_config.new_workload_config
    return replace(
        scenario,
        apps=[_app(app, notes) for app in spec.app_list],
        new_workload=read_contents(later, notes).tasks if later else None,
        new_node=_template(spec.new_node, notes) if spec.new_node else None,
    )


def read_ceilings(environment: Mapping[str, str]) -> dict[str, int]:
    """`MaxCPU` and `MaxMemory`. One outside 0 to 100 is 100."""
    found = {}
    for resource, name in ((CPU, "MaxCPU"), (MEMORY, "MaxMemory")):
        try:
            percent = int(environment.get(name) or 100)
        except ValueError:
            raise UllageError(f"{name} must be a whole percentage, not {environment[name]!r}") from None
        found[resource] = percent if 0 <= percent <= 100 else 100
    return found


def _live(kubeconfig: str, notes: list[str], repack: bool) -> SimonScenario:
    from ullage.simon.cluster import INPUTS, scenario_from_snapshot
    from ullage.sources.access import Access
    from ullage.sources.cluster import Cluster

    source = Cluster(Access(kubeconfig))
    try:
        return scenario_from_snapshot(source.load(INPUTS), notes, repack=repack)
    finally:
        source.stop()


def _app(app: AppSource, notes: list[str]) -> TaskSet:
    # With ./ before it, helm can't take the path for a chart in a repository.
    path = app.path if Path(app.path).is_absolute() else f"./{app.path}"
    contents = render_chart(app.name, path, notes) if app.chart else read_contents(app.path, notes)

    def labelled(task: SimonTask) -> SimonTask:
        return structs.replace(task, pod=structs.replace(task.pod, labels={**task.pod.labels, _APP_LABEL: app.name}))

    return TaskSet(list(map(labelled, contents.tasks)), list(map(labelled, contents.daemons)))


def _template(path: str, notes: list[str]) -> Node:
    if nodes := read_contents(path, notes).nodes:
        return next(iter(nodes.values()))
    raise UllageError(f"{path}: newNode holds no Node")
