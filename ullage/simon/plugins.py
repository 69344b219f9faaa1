"""Simon's seven score plugins and its choice of device, as a profile for the engine."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ullage.model.pod import Pod
from ullage.model.resources import PODS
from ullage.scheduling.columns import Column
from ullage.scheduling.plugin import SchedulerPlugin, Score
from ullage.scheduling.profile import Profile
from ullage.scheduling.state import ClusterState
from ullage.simon import kubernetes_plugins, scores
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.go_random import GoRandom
from ullage.simon.gpu_share import ClusterGpus, kind_bit
from ullage.simon.node_state import GpuNodeState
from ullage.simon.policy import GPU_SHARE, KUBERNETES_FILTERS, SimonPolicy
from ullage.simon.task import GpuRequest

_UNSCORED = np.iinfo(np.int16).min
_NO_SCORES = np.zeros(0, np.int16)
_ASKS_REMEMBERED = 1024


class _Remembered:
    """A score for each ask and room, worked out once. A placement makes one new room, so only that is scored."""

    def __init__(
        self, score: Callable[[GpuNodeState, GpuRequest], scores.ScoreAndDevice], devices: ClusterGpus
    ) -> None:
        self._score, self._devices = score, devices
        self._known: dict[GpuRequest, NDArray[np.int16]] = {}

    def __call__(self, ask: GpuRequest, nodes: Column) -> Column:
        table, numbers = self._table(ask), self._devices.numbers.take(nodes)
        for number in {*numbers[table.take(numbers) == _UNSCORED].tolist()}:
            table[number] = self._score(self._devices.distinct[number], ask)[0]
        return table.take(numbers).astype(np.int64)

    def _table(self, ask: GpuRequest) -> NDArray[np.int16]:
        table, rooms = self._known.get(ask, _NO_SCORES), len(self._devices.distinct)
        if len(table) < rooms:
            if ask not in self._known and len(self._known) == _ASKS_REMEMBERED:
                del self._known[next(iter(self._known))]
            table = self._known[ask] = np.concatenate([table, np.full(2 * rooms - len(table), _UNSCORED, np.int16)])
        return table


class PolicyPlugins:
    def __init__(
        self, policy: SimonPolicy, devices: ClusterGpus, fragmentation: Fragmentation, chance: GoRandom
    ) -> None:
        self._policy, self._devices, self._random = policy, devices, chance
        descent = scores.FgdScore(fragmentation)
        self._scores: dict[str, Callable[[GpuRequest, Column], Column]] = {
            "FGDScore": _Remembered(descent, devices),
            "BestFitScore": self._best_fit,
            "DotProductScore": _Remembered(scores.DotProductScore(policy.dimensions, policy.norm), devices),
            "GpuPackingScore": _Remembered(scores.packing_score, devices),
            "GpuClusteringScore": self._clustering,
            "RandomScore": self._at_random,
        }
        aligned = scores.DotProductScore(policy.device_dimensions, policy.device_norm)
        choosers: dict[str, Callable[[GpuNodeState, GpuRequest], scores.ScoreAndDevice]] = {
            "FGDScore": descent,
            "DotProductScore": aligned,
        }
        self._chooser = choosers.get(policy.device)
        self.profile = lru_cache(_ASKS_REMEMBERED)(self._profile)

    def choose_devices(self, ask: GpuRequest, node: int) -> tuple[int, ...]:
        if not ask.milli:
            return ()
        fitting, room = self._devices.fitting(node, ask), self._devices.node_states[node]
        if ask.is_sharing and not ask.devices:
            if self._policy.device == "random":
                return ([at for rank, at in enumerate(fitting, start=1) if not self._random.below(rank)][-1],)
            if self._chooser and fitting[1:] and (named := self._chooser(room, ask)[1]) in fitting:
                return (named,)
        return fullest_devices(fitting, room.free, ask.count, emptiest=self._policy.device == "worst")

    def _profile(self, ask: GpuRequest, plain: bool) -> Profile:
        """`plain` says that only resources can keep the pod off a node, which spares asking the other rules."""
        names = [name for name in KUBERNETES_FILTERS if name == "NodeResourcesFit" or not plain]
        plugins = []
        for name in names:
            if name not in self._policy.disabled_filters:
                plugins += [plugin.filter_only() for plugin in kubernetes_plugins.FILTERS[name]]
        plugins.append(SchedulerPlugin(GPU_SHARE, filter=partial(self._devices.objections, ask)))
        for name, weight in self._policy.weights.items():
            plugins.append(SchedulerPlugin(name, score=self._score(name, ask), weight=weight))
        return Profile(plugins)

    def _score(self, name: str, ask: GpuRequest) -> Score:
        if name == "FGDScore":
            return lambda state, pod, nodes: self._scores[name](ask, nodes) if _requests(pod) else np.zeros_like(nodes)
        if own := self._scores.get(name):
            return lambda state, pod, nodes: own(ask, nodes)
        return _dominant_share if name == "Simon" else kubernetes_plugins.SCORES[name]

    def _best_fit(self, ask: GpuRequest, nodes: Column) -> Column:
        cpu, gpu = self._devices.cpu[nodes] - ask.cpu, self._devices.idle[nodes] - ask.total
        left = cpu / (2 * scores.LARGEST_CPU) + gpu / (2 * scores.LARGEST_GPU)
        return _min_max(((1 - left) * 100).astype(np.int64))

    def _clustering(self, ask: GpuRequest, nodes: Column) -> Column:
        if not ask.count:
            return np.zeros_like(nodes)
        kinds, own = self._devices.kinds[nodes], kind_bit(ask)
        company = np.where(kinds & own, 50 + 25 * (kinds == own), 25 * (kinds == 0))
        marks: Column = company + 25 * (scores.LARGEST_GPU - self._devices.idle[nodes]) // scores.LARGEST_GPU
        return marks

    def _at_random(self, ask: GpuRequest, nodes: Column) -> Column:
        marks = np.zeros_like(nodes)
        marks[self._random.below(len(nodes))] = 100
        return marks


def fullest_devices(
    fitting: Sequence[int], free: Sequence[int], count: int, *, emptiest: bool = False
) -> tuple[int, ...]:
    """The lowest index wins a tie."""
    return tuple(sorted(sorted(fitting, key=lambda at: -free[at] if emptiest else free[at])[:count]))


def _requests(pod: Pod) -> bool:
    """To FGD all nodes are alike for a pod that requests nothing, whatever GPUs its annotations ask for."""
    return any(resource != PODS for resource in pod.requests)


def _dominant_share(state: ClusterState, pod: Pod, nodes: Column) -> Column:
    """The plugin named Simon."""
    share = np.zeros(len(nodes))
    for resource, wanted in pod.requests.items():
        if resource != PODS and wanted:
            left = state.node_table.allocatable(resource)[nodes] - wanted
            share = np.maximum(share, wanted / np.where(left, left, wanted))
    return _min_max(np.floor(100 * share + 0.5).astype(np.int64))


def _min_max(marks: Column) -> Column:
    lowest = marks.min()
    scaled: Column = (marks - lowest) * 100 // max(1, marks.max() - lowest)
    return scaled
