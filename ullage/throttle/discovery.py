"""Works out which kube-throttler instances ("throttlers") run in a cluster, and which scheduler each one serves.

No API object says so. The answer comes from the user's flags, or else from a scheduler's ConfigMap, or else it is
guessed from the throttles and pods. Each `Throttler` says where its answer came from.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.model.assumptions import ThrottlerOverrides
from ullage.model.pod import DEFAULT_SCHEDULER
from ullage.model.quantity import UNIT
from ullage.model.record import Record
from ullage.model.resources import PODS
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.throttle.arguments import ThrottlerArguments, decode_arguments
from ullage.throttle.kinds import SCHEDULER_CONFIG
from ullage.throttle.status import holding_throttles
from ullage.throttle.usage import ThrottleCounter


class Throttler(Record, frozen=True):
    """One kube-throttler instance, and how sure Ullage is about it."""

    arguments: ThrottlerArguments
    schedulers: frozenset[str]
    """The schedulers whose pods the throttler checks."""
    basis: str
    """Where the throttler's name and target scheduler come from, in words for the user."""
    assumed: bool = False
    """Whether the name or the target scheduler is a guess."""
    guessed: bool = False
    """Whether the target scheduler is a guess."""

    def __str__(self) -> str:
        return f"{self.arguments.name}, for {self.arguments.target_scheduler_name} ({self.basis})"


class _PluginConfiguration(NamedTuple):
    """The plugin's configuration in one scheduler profile."""

    config_map: str
    scheduler: str
    arguments: ThrottlerArguments | UllageError
    """The arguments, or the error that they cause."""


def find_throttlers(
    snapshot: Snapshot, counter: ThrottleCounter, overrides: ThrottlerOverrides
) -> dict[str, Throttler]:
    """Return the cluster's throttlers by name. `counter` must already have been updated with this snapshot."""
    configured = _configured_throttlers(snapshot)
    names = [overrides.name] if overrides.name else (list(configured) or _guess_names(snapshot))
    throttlers = {}
    for name in names:
        if name in configured and not overrides.scheduler:
            throttlers[name] = configured[name]
            continue
        if overrides.scheduler:
            scheduler = overrides.scheduler
            basis = "as given"
        else:
            scheduler, basis = _guess_scheduler(snapshot, counter, name)
        name_is_known = bool(overrides.name) or name in configured
        throttlers[name] = Throttler(
            ThrottlerArguments(name, scheduler),
            schedulers=frozenset({scheduler}),
            basis=basis if name_is_known else f"name taken from the throttles; scheduler {basis}",
            assumed=not (name_is_known and overrides.scheduler),
            guessed=not overrides.scheduler,
        )
    return throttlers


def configuration_errors(snapshot: Snapshot) -> Iterator[str]:
    """Yield a message for each scheduler ConfigMap with which kube-throttler can't work."""
    for config_map, _, arguments in _plugin_configurations(snapshot):
        if isinstance(arguments, UllageError):
            yield f"the scheduler of ConfigMap {config_map} can't start: {arguments}"
        elif arguments.workers < 0:
            yield f"ConfigMap {config_map} gives the throttler no workers, so it writes no status"


def _plugin_configurations(snapshot: Snapshot) -> Iterator[_PluginConfiguration]:
    for config in snapshot.index(SCHEDULER_CONFIG):
        for profile in config.profiles:
            try:
                yield _PluginConfiguration(config.key, profile.scheduler, decode_arguments(profile.arguments))
            except UllageError as error:
                yield _PluginConfiguration(config.key, profile.scheduler, error)


def _configured_throttlers(snapshot: Snapshot) -> dict[str, Throttler]:
    """Return the throttlers that ConfigMaps define, by name. Several scheduler profiles may share one."""
    throttlers: dict[str, Throttler] = {}
    for config_map, scheduler, arguments in _plugin_configurations(snapshot):
        if isinstance(arguments, ThrottlerArguments):
            schedulers = frozenset({scheduler})
            if arguments.name in throttlers:
                schedulers |= throttlers[arguments.name].schedulers
            throttlers[arguments.name] = Throttler(arguments, schedulers, f"from ConfigMap {config_map}")
    return throttlers


def _guess_names(snapshot: Snapshot) -> list[str]:
    """Return the throttlers that have written a status, or else the one that most throttles name."""
    running = {throttle.throttler for throttle in snapshot.throttles if throttle.status}
    if running:
        return sorted(running)
    names = Counter(throttle.throttler for throttle in snapshot.throttles)
    return [name for name, _ in names.most_common(1)]


def _guess_scheduler(snapshot: Snapshot, counter: ThrottleCounter, throttler_name: str) -> tuple[str, str]:
    """Return the scheduler that a throttler most likely serves, and the evidence for it in words."""
    throttles = [throttle for throttle in snapshot.throttles if throttle.throttler == throttler_name]
    if scheduler := _scheduler_of_held_pods(snapshot, throttles):
        return scheduler, "assumed from the pods that it holds"
    if scheduler := _scheduler_matching_statuses(counter, throttles):
        return scheduler, "assumed, because its pods match the statuses"
    if scheduler := _scheduler_of_selected_pods(snapshot, counter, throttles):
        return scheduler, "assumed from the pods that it selects"
    return DEFAULT_SCHEDULER, "assumed"


def _scheduler_of_held_pods(snapshot: Snapshot, throttles: list[Throttle]) -> str | None:
    """Return the scheduler of a pending pod whose scheduler message names one of the throttles."""
    keys = {throttle.key for throttle in throttles}
    for pod in snapshot.unbound.values():
        if any(key in keys for key, _ in holding_throttles(pod)):
            return pod.spec.scheduler
    return None


def _scheduler_matching_statuses(counter: ThrottleCounter, throttles: list[Throttle]) -> str | None:
    """Return the scheduler whose number of selected pods equals the count in the most statuses."""
    matching_statuses: Counter[str] = Counter()
    for throttle in throttles:
        reported_pods = throttle.status.used.get(PODS) if throttle.status else None
        for scheduler, pods in counter.pods_by_scheduler(throttle).items():
            matching_statuses[scheduler] += 1 if reported_pods == pods * UNIT else 0
    if not any(matching_statuses.values()):
        return None
    return max(matching_statuses, key=matching_statuses.__getitem__)


def _scheduler_of_selected_pods(snapshot: Snapshot, counter: ThrottleCounter, throttles: list[Throttle]) -> str | None:
    """Return the most common scheduler among the running and pending pods that the throttles select."""
    keys = {throttle.key for throttle in throttles}
    pod_counts: Counter[str] = Counter()
    for throttle in throttles:
        pod_counts.update(counter.pods_by_scheduler(throttle))
    for pod in snapshot.unbound.values():
        if not keys.isdisjoint(counter.selection(pod.namespace, pod.labels)):
            pod_counts[pod.spec.scheduler] += 1
    # kube-throttler usually runs in a second scheduler, so any other scheduler is likelier than the default one.
    return max(sorted(pod_counts), key=lambda name: (name != DEFAULT_SCHEDULER, pod_counts[name]), default=None)


# Names from the first release.
Given = ThrottlerOverrides
