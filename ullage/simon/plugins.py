"""Simon's seven score plugins and its choice of device, as a profile for the engine."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ullage.model.pod import Pod
from ullage.model.resources import PODS
from ullage.scheduling.columns import Column
from ullage.scheduling.profile import Profile, Score
from ullage.scheduling.state import State
from ullage.simon import scores, stock
from ullage.simon.devices import Devices, kind_bit
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.go_random import GoRandom
from ullage.simon.policy import STOCK_FILTERS, Policy
from ullage.simon.rooms import Batch
from ullage.simon.task import WHOLE, Ask

_UNSCORED = np.iinfo(np.int16).min
_ASKS_REMEMBERED = 1024


class _Remembered:
    """A score for each ask and room, worked out once. A placement makes one new room, so only that is scored."""

    def __init__(self, score: Callable[[Batch, Ask], scores.Scored], devices: Devices) -> None:
        self._score, self._devices = score, devices
        self._known: dict[Ask, NDArray[np.int16]] = {}

    def __call__(self, ask: Ask, nodes: Column) -> Column:
        table, numbers = self._table(ask), self._devices.numbers[nodes]
        found = table[0][numbers]
        if unscored := {*numbers[found == _UNSCORED].tolist()}:
            new = np.fromiter(unscored, dtype=np.int64)
            marks, table[1][new] = self._score(self._devices.rooms.batch(new), ask)
            table[0][new] = np.maximum(marks, _UNSCORED + 1)
            found = table[0][numbers]
        widened: Column = found.astype(np.int64)
        return widened

    def device(self, ask: Ask, node: int) -> int:
        table, number = self._table(ask), self._devices.numbers[node]
        if table[0, number] == _UNSCORED:
            self(ask, np.array([node]))
        return int(table[1, number])

    def _table(self, ask: Ask) -> NDArray[np.int16]:
        table, rooms = self._known.get(ask), len(self._devices.rooms.all)
        if table is None or table.shape[1] < rooms:
            grown = np.full((2, 2 * rooms), _UNSCORED, dtype=np.int16)
            if table is not None:
                grown[:, : table.shape[1]] = table
            elif len(self._known) == _ASKS_REMEMBERED:
                del self._known[next(iter(self._known))]
            table = self._known[ask] = grown
        return table


class Plugins:
    def __init__(self, policy: Policy, devices: Devices, fragmentation: Fragmentation, chance: GoRandom) -> None:
        self._policy, self._devices, self._random = policy, devices, chance
        descent = _Remembered(scores.Descent(fragmentation), devices)
        aligned = _Remembered(scores.DotProduct(policy.dimensions, policy.norm), devices)
        self._scores: dict[str, Callable[[Ask, Column], Column]] = {
            "FGDScore": descent,
            "BestFitScore": self._best_fit,
            "DotProductScore": aligned,
            "GpuPackingScore": _Remembered(scores.packing, devices),
            "GpuClusteringScore": self._clustering,
            "RandomScore": self._at_random,
        }
        if (policy.device_dimensions, policy.device_norm) != (policy.dimensions, policy.norm):
            aligned = _Remembered(scores.DotProduct(policy.device_dimensions, policy.device_norm), devices)
        self._chooser = {"FGDScore": descent, "DotProductScore": aligned}.get(policy.device)
        self.profile = lru_cache(_ASKS_REMEMBERED)(self._profile)

    def choose_devices(self, ask: Ask, node: int) -> tuple[int, ...]:
        if not ask.milli:
            return ()
        fitting, free = self._devices.fitting(node, ask), self._devices.room(node).free
        if ask.milli < WHOLE and ask.count == 1 and not ask.devices:
            if self._policy.device == "random":
                return ([at for rank, at in enumerate(fitting, start=1) if not self._random.below(rank)][-1],)
            named = self._chooser.device(ask, node) if self._chooser else scores.ANY_DEVICE
            fitting = [
                at for at in fitting if at == named or (named, free[at]) == (scores.IDLE_DEVICES, WHOLE)
            ] or fitting
        return fullest(fitting, free, ask.count, emptiest=self._policy.device == "worst")

    def _profile(self, ask: Ask, plain: bool) -> Profile:
        """`plain` says that only resources can keep the pod off a node, which spares asking the other rules."""
        names = [name for name in STOCK_FILTERS if name == "NodeResourcesFit" or not plain]
        rules = [stock.FILTERS[name] for name in names if name not in self._policy.disabled_filters]
        weighted = [(self._score(name, ask), weight) for name, weight in self._policy.weights.items()]
        return Profile((), (*rules, partial(self._devices.objections, ask)), weighted)

    def _score(self, name: str, ask: Ask) -> Score:
        if own := self._scores.get(name):
            return lambda state, pod, nodes: own(ask, nodes)
        return _dominant_share if name == "Simon" else stock.SCORES[name]

    def _best_fit(self, ask: Ask, nodes: Column) -> Column:
        cpu, gpu = self._devices.cpu[nodes] - ask.cpu, self._devices.idle[nodes] - ask.total
        left = cpu / (2 * scores.LARGEST_CPU) + gpu / (2 * scores.LARGEST_GPU)
        return _min_max(((1 - left) * 100).astype(np.int64))

    def _clustering(self, ask: Ask, nodes: Column) -> Column:
        if not ask.count:
            return np.zeros_like(nodes)
        kinds, own = self._devices.kinds[nodes], kind_bit(ask)
        company = np.where(kinds & own, 50 + 25 * (kinds == own), 25 * (kinds == 0))
        marks: Column = company + 25 * (scores.LARGEST_GPU - self._devices.idle[nodes]) // scores.LARGEST_GPU
        return marks

    def _at_random(self, ask: Ask, nodes: Column) -> Column:
        marks = np.zeros_like(nodes)
        marks[self._random.below(len(nodes))] = 100
        return marks


def fullest(fitting: Sequence[int], free: Sequence[int], count: int, *, emptiest: bool = False) -> tuple[int, ...]:
    """The lowest index wins a tie."""
    return tuple(sorted(sorted(fitting, key=lambda at: -free[at] if emptiest else free[at])[:count]))


def _dominant_share(state: State, pod: Pod, nodes: Column) -> Column:
    """The plugin named Simon."""
    share = np.zeros(len(nodes))
    for resource, wanted in pod.requests.items():
        if resource != PODS and wanted:
            left = state.fleet.allocatable(resource)[nodes] - wanted
            share = np.maximum(share, wanted / np.where(left, left, wanted))
    return _min_max(np.floor(100 * share + 0.5).astype(np.int64))


def _min_max(marks: Column) -> Column:
    lowest = marks.min()
    scaled: Column = (marks - lowest) * 100 // max(1, marks.max() - lowest)
    return scaled
