"""Which plugins score a node and choose its device: by name, or from a KubeSchedulerConfiguration."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ullage.errors import UllageError
from ullage.files.go_config import read_go_config_with_warnings
from ullage.model.wording import did_you_mean
from ullage.simon.config import DimensionMethod, GpuSelectionMethod, NormMethod, SimonConfigSection

GPU_SHARE = "Open-Gpu-Share"
SIMON_SCORES = (
    "FGDScore",
    "BestFitScore",
    "DotProductScore",
    "GpuPackingScore",
    "GpuClusteringScore",
    "RandomScore",
    "Simon",
)
KUBERNETES_SCORE_WEIGHTS = {
    **dict.fromkeys(("NodeResourcesBalancedAllocation", "NodeResourcesLeastAllocated", "ImageLocality"), 1),
    **dict.fromkeys(("InterPodAffinity", "NodeAffinity", "TaintToleration"), 1),
    "PodTopologySpread": 2,
    "NodeResourcesMostAllocated": 0,
}
"""What each of Kubernetes' scores weighs unless a profile says otherwise."""
KUBERNETES_FILTERS = (
    *("NodeName", "NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"),
    *("VolumeBinding", "PodTopologySpread", "InterPodAffinity"),
)
_WITHOUT_EFFECT = "NodePreferAvoidPods"
_SCHEDULER = "simon-scheduler"


class SimonPolicy(Struct, frozen=True):
    weights: Mapping[str, int]
    device: GpuSelectionMethod = "best"
    dimensions: DimensionMethod = "share"
    norm: NormMethod = "max"
    device_dimensions: DimensionMethod = "share"
    device_norm: NormMethod = "max"
    """DotProductScore has one pair of settings for nodes, and one for devices."""
    disabled_filters: frozenset[str] = frozenset()

    @property
    def published_as(self) -> str:
        return next((name for name, policy in PUBLISHED_POLICIES.items() if policy == self), "")

    def __str__(self) -> str:
        return self.published_as or " + ".join(self.weights) or "no scores"


PUBLISHED_POLICIES = {
    "fgd": SimonPolicy({"FGDScore": 1000}, "FGDScore"),
    "bestfit": SimonPolicy({"BestFitScore": 1000}),
    "dotproduct": SimonPolicy({"DotProductScore": 1000}, dimensions="merge", device_dimensions="merge"),
    "gpupacking": SimonPolicy({"GpuPackingScore": 1000}),
    "gpuclustering": SimonPolicy({"GpuClusteringScore": 1000}),
    "random": SimonPolicy({"RandomScore": 1000}, "random"),
}


class _Plugin(SimonConfigSection, frozen=True):
    name: str
    weight: int = 0


class _Point(SimonConfigSection, frozen=True):
    enabled: tuple[_Plugin, ...] = ()
    disabled: tuple[_Plugin, ...] = ()


class _Points(SimonConfigSection, frozen=True):
    filter: _Point = _Point()
    score: _Point = _Point()
    queue_sort: Any = None
    pre_filter: Any = None
    post_filter: Any = None
    pre_score: Any = None
    reserve: Any = None
    permit: Any = None
    pre_bind: Any = None
    bind: Any = None
    post_bind: Any = None


class _Arguments(SimonConfigSection, frozen=True):
    dim_ext_method: DimensionMethod = "share"
    norm_method: NormMethod = "max"
    gpu_sel_method: GpuSelectionMethod = "best"


class _PluginConfig(SimonConfigSection, frozen=True):
    name: str = ""
    args: _Arguments = _Arguments()


class _Profile(SimonConfigSection, frozen=True):
    scheduler_name: str = ""
    plugins: _Points = _Points()
    plugin_config: tuple[_PluginConfig, ...] = ()


class _Configuration(SimonConfigSection, frozen=True):
    api_version: str = ""
    kind: str = ""
    percentage_of_nodes_to_score: int = 100
    profiles: tuple[_Profile, ...] = ()
    leader_election: Any = None
    client_connection: Any = None


def read_policy(path: str, notes: list[str]) -> SimonPolicy:
    written = read_go_config_with_warnings(path, _Configuration, notes)
    if not written.profiles:
        raise UllageError(f"{path}: not a KubeSchedulerConfiguration with a profile")
    profile = next((one for one in written.profiles if one.scheduler_name == _SCHEDULER), written.profiles[0])
    plugins, arguments = profile.plugins, {entry.name: entry.args for entry in profile.plugin_config}
    known = [*SIMON_SCORES, *KUBERNETES_SCORE_WEIGHTS, _WITHOUT_EFFECT]
    for plugin in plugins.score.enabled:
        if plugin.name not in known or not 0 <= plugin.weight < 2**31:
            problem = f"has the weight {plugin.weight}" if plugin.name in known else "is not a score plugin"
            raise UllageError(
                f"{path}: {plugin.name} {problem}{did_you_mean(plugin.name, known) * (plugin.name not in known)}"
            )
    usual = {
        name: weight for name, weight in KUBERNETES_SCORE_WEIGHTS.items() if weight and not _is_off(name, plugins.score)
    }
    weights = usual | {one.name: one.weight or 1 for one in plugins.score.enabled if one.name != _WITHOUT_EFFECT}
    if stock := [name for name in weights if name in KUBERNETES_SCORE_WEIGHTS]:
        notes.append(f"{', '.join(stock)}: scored as in Kubernetes 1.34, so placements may differ from Simon's")
    if written.percentage_of_nodes_to_score != 100:
        notes.append(f"{path}: every node is scored, whatever percentageOfNodesToScore says")
    if all(plugin.name != GPU_SHARE for plugin in plugins.filter.enabled):
        notes.append(f"{path}: the filter {GPU_SHARE} is not enabled, but GPUs are fitted all the same")
    nodes, devices = (arguments.get(name, _Arguments()) for name in ("DotProductScore", GPU_SHARE))
    methods = nodes.dim_ext_method, nodes.norm_method, devices.dim_ext_method, devices.norm_method
    off = frozenset(name for name in KUBERNETES_FILTERS if _is_off(name, plugins.filter))
    return SimonPolicy(weights, devices.gpu_sel_method, *methods, off)


def _is_off(name: str, point: _Point) -> bool:
    return any(one.name in (name, "*") for one in point.disabled) and all(one.name != name for one in point.enabled)


def scheduler_configuration(policy: SimonPolicy) -> dict[str, object]:
    """With every argument spelled out, since Simon has no defaults for them."""

    def named(*names: str) -> list[dict[str, str]]:
        return [{"name": name} for name in names]

    weights = dict(policy.weights)
    if policy.device in SIMON_SCORES and policy.device not in weights:
        raise UllageError(f"Simon can't choose devices by {policy.device} unless it is among the scores; add it there")
    scoring = {"dimExtMethod": policy.dimensions, "normMethod": policy.norm}
    choosing = {
        "dimExtMethod": policy.device_dimensions,
        "normMethod": policy.device_norm,
        "gpuSelMethod": policy.device,
    }
    plugins = {
        "filter": {"enabled": named(GPU_SHARE), "disabled": named(*sorted(policy.disabled_filters))},
        "preScore": {"enabled": named("RandomScore") * ("RandomScore" in weights)},
        "score": {
            "disabled": named("*"),
            "enabled": [{"name": name, "weight": size} for name, size in weights.items()],
        },
        "reserve": {"enabled": named(GPU_SHARE)},
        "bind": {"disabled": named("DefaultBinder"), "enabled": named("Simon")},
    }
    arguments = [{"name": name, "args": dict(scoring)} for name in weights if name in SIMON_SCORES and name != "Simon"]
    arguments.append({"name": GPU_SHARE, "args": choosing})
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1beta1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": _SCHEDULER, "plugins": plugins, "pluginConfig": arguments}],
    }


# Names from the first release.
Policy = SimonPolicy
