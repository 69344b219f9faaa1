"""Reading a Simon policy from a KubeSchedulerConfiguration file, and writing one that Simon accepts."""

from typing import Any

from ullage.errors import UllageError
from ullage.files.go_config import read_go_config_with_warnings
from ullage.model.wording import did_you_mean
from ullage.simon.config import DimensionMethod, GpuSelectionMethod, NormMethod, SimonConfigSection
from ullage.simon.policy import GPU_SHARE, KUBERNETES_FILTERS, KUBERNETES_SCORE_WEIGHTS, SIMON_SCORES, SimonPolicy

_SCHEDULER_NAME = "simon-scheduler"
_IGNORED_SCORE = "NodePreferAvoidPods"
"""Simon's configs list this plugin, which Kubernetes has since removed. It is accepted, and has no effect."""
_MAX_WEIGHT = 2**31 - 1


class _Plugin(SimonConfigSection, frozen=True):
    name: str
    weight: int = 0


class _PluginSet(SimonConfigSection, frozen=True):
    enabled: tuple[_Plugin, ...] = ()
    disabled: tuple[_Plugin, ...] = ()

    def enables(self, name: str) -> bool:
        return any(plugin.name == name for plugin in self.enabled)

    def disables(self, name: str) -> bool:
        return any(plugin.name in (name, "*") for plugin in self.disabled) and not self.enables(name)


class _ExtensionPoints(SimonConfigSection, frozen=True):
    filter: _PluginSet = _PluginSet()
    score: _PluginSet = _PluginSet()
    # Fields of type Any are not used. They are declared so that they are not reported as unknown.
    queue_sort: Any = None
    pre_filter: Any = None
    post_filter: Any = None
    pre_score: Any = None
    reserve: Any = None
    permit: Any = None
    pre_bind: Any = None
    bind: Any = None
    post_bind: Any = None


class _PluginArguments(SimonConfigSection, frozen=True):
    dim_ext_method: DimensionMethod = "share"
    norm_method: NormMethod = "max"
    gpu_sel_method: GpuSelectionMethod = "best"


class _PluginConfig(SimonConfigSection, frozen=True):
    name: str = ""
    args: _PluginArguments = _PluginArguments()


class _SchedulerProfile(SimonConfigSection, frozen=True):
    scheduler_name: str = ""
    plugins: _ExtensionPoints = _ExtensionPoints()
    plugin_config: tuple[_PluginConfig, ...] = ()


class _KubeSchedulerConfiguration(SimonConfigSection, frozen=True):
    api_version: str = ""
    kind: str = ""
    percentage_of_nodes_to_score: int = 100
    profiles: tuple[_SchedulerProfile, ...] = ()
    leader_election: Any = None
    client_connection: Any = None


def read_policy(path: str, notes: list[str]) -> SimonPolicy:
    """Return the policy of the file's `simon-scheduler` profile, or else of its first profile.

    Where Ullage will behave differently from Simon with this file, a note about that is appended to `notes`.
    """
    config = read_go_config_with_warnings(path, _KubeSchedulerConfiguration, notes)
    if not config.profiles:
        raise UllageError(f"{path}: not a KubeSchedulerConfiguration with a profile")
    simon_profiles = [profile for profile in config.profiles if profile.scheduler_name == _SCHEDULER_NAME]
    profile = (simon_profiles or config.profiles)[0]
    filters = profile.plugins.filter
    weights = _score_weights(path, profile.plugins.score)

    if kubernetes_scores := [name for name in weights if name in KUBERNETES_SCORE_WEIGHTS]:
        names = ", ".join(kubernetes_scores)
        notes.append(f"{names}: scored as in Kubernetes 1.34, so placements may differ from Simon's")
    if config.percentage_of_nodes_to_score != 100:
        notes.append(f"{path}: percentageOfNodesToScore is ignored; Ullage scores every node")
    if not filters.enables(GPU_SHARE):
        notes.append(f"{path}: the filter {GPU_SHARE} is not enabled, but Ullage always checks that the GPUs fit")

    arguments = {entry.name: entry.args for entry in profile.plugin_config}
    for_nodes = arguments.get("DotProductScore", _PluginArguments())
    for_devices = arguments.get(GPU_SHARE, _PluginArguments())
    return SimonPolicy(
        weights,
        device=for_devices.gpu_sel_method,
        dimensions=for_nodes.dim_ext_method,
        norm=for_nodes.norm_method,
        device_dimensions=for_devices.dim_ext_method,
        device_norm=for_devices.norm_method,
        disabled_filters=frozenset(name for name in KUBERNETES_FILTERS if filters.disables(name)),
    )


def _score_weights(path: str, scores: _PluginSet) -> dict[str, int]:
    """Return the weights of the default score plugins that are not disabled, and of those that are enabled."""
    weights = {
        name: weight for name, weight in KUBERNETES_SCORE_WEIGHTS.items() if weight and not scores.disables(name)
    }
    known = [*SIMON_SCORES, *KUBERNETES_SCORE_WEIGHTS, _IGNORED_SCORE]
    for plugin in scores.enabled:
        if plugin.name not in known:
            raise UllageError(f"{path}: {plugin.name} is not a score plugin{did_you_mean(plugin.name, known)}")
        if not 0 <= plugin.weight <= _MAX_WEIGHT:
            raise UllageError(f"{path}: {plugin.name} has the weight {plugin.weight}; use one from 0 to {_MAX_WEIGHT}")
        if plugin.name != _IGNORED_SCORE:
            weights[plugin.name] = plugin.weight or 1
    return weights


def scheduler_configuration(policy: SimonPolicy) -> dict[str, object]:
    """Return the policy as a KubeSchedulerConfiguration for Simon."""
    if policy.device in SIMON_SCORES and policy.device not in policy.weights:
        raise UllageError(
            f"Simon can choose GPUs by {policy.device} only if it also scores nodes; add it to the scores"
        )
    pre_score = _named("RandomScore") if "RandomScore" in policy.weights else []
    scores = [{"name": name, "weight": weight} for name, weight in policy.weights.items()]
    plugins = {
        "filter": {"enabled": _named(GPU_SHARE), "disabled": _named(*sorted(policy.disabled_filters))},
        "preScore": {"enabled": pre_score},
        "score": {"disabled": _named("*"), "enabled": scores},
        "reserve": {"enabled": _named(GPU_SHARE)},
        "bind": {"disabled": _named("DefaultBinder"), "enabled": _named("Simon")},
    }
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1beta1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": _SCHEDULER_NAME, "plugins": plugins, "pluginConfig": _plugin_configs(policy)}],
    }


def _plugin_configs(policy: SimonPolicy) -> list[dict[str, object]]:
    """Return the `pluginConfig` list. Every argument is written out, because Simon has no defaults for them."""
    configs: list[dict[str, object]] = [
        {"name": name, "args": {"dimExtMethod": policy.dimensions, "normMethod": policy.norm}}
        for name in policy.weights
        if name in SIMON_SCORES and name != "Simon"
    ]
    gpu_share_arguments = {
        "dimExtMethod": policy.device_dimensions,
        "normMethod": policy.device_norm,
        "gpuSelMethod": policy.device,
    }
    return [*configs, {"name": GPU_SHARE, "args": gpu_share_arguments}]


def _named(*names: str) -> list[dict[str, str]]:
    return [{"name": name} for name in names]
