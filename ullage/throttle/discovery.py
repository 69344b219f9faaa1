"""Which throttlers run in a cluster. No API object tells, so this says where each answer came from."""

from collections import Counter
from collections.abc import Iterator

from ullage.errors import UllageError
from ullage.model.assumptions import ThrottlerOverrides
from ullage.model.quantity import UNIT
from ullage.model.record import Record
from ullage.model.resources import PODS
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.throttle.arguments import ThrottlerArguments, decode_arguments
from ullage.throttle.kinds import SCHEDULER_CONFIG
from ullage.throttle.status import holding_throttles
from ullage.throttle.usage import ThrottleCounter

DEFAULT_SCHEDULER = "default-scheduler"


class Throttler(Record, frozen=True):
    arguments: ThrottlerArguments
    schedulers: frozenset[str]
    """Those whose pods it checks."""
    basis: str
    """Where the name and the target come from."""
    assumed: bool = False
    guessed: bool = False
    """Its scheduler is assumed, and not only its name."""

    def __str__(self) -> str:
        return f"{self.arguments.name}, for {self.arguments.target_scheduler_name} ({self.basis})"


def find_throttlers(snapshot: Snapshot, counter: ThrottleCounter, given: ThrottlerOverrides) -> dict[str, Throttler]:
    """By name. `counter` must have been given the snapshot."""
    configured: dict[str, Throttler] = {}
    for place, scheduler, arguments in _configurations(snapshot):
        if isinstance(arguments, ThrottlerArguments):
            others = configured[arguments.name].schedulers if arguments.name in configured else frozenset()
            configured[arguments.name] = Throttler(arguments, others | {scheduler}, f"from ConfigMap {place}")
    throttles = list(snapshot.throttles)
    names = [given.name] if given.name else _likely_names(throttles, list(configured))
    found = {}
    for name in names:
        if name in configured and not given.scheduler:
            found[name] = configured[name]
            continue
        own = [throttle for throttle in throttles if throttle.throttler == name]
        target, why = (given.scheduler, "as given") if given.scheduler else _likely_target(snapshot, counter, own)
        name_known = bool(given.name) or name in configured
        basis = why if name_known else f"name taken from the objects; scheduler {why}"
        found[name] = Throttler(
            ThrottlerArguments(name, target),
            frozenset({target}),
            basis,
            not (name_known and given.scheduler),
            not given.scheduler,
        )
    return found


def configuration_errors(snapshot: Snapshot) -> Iterator[str]:
    for place, _, arguments in _configurations(snapshot):
        if isinstance(arguments, UllageError):
            yield f"the scheduler of ConfigMap {place} can't start: {arguments}"
        elif arguments.workers < 0:
            yield f"ConfigMap {place} gives the throttler no workers, so it writes no status"


def _configurations(snapshot: Snapshot) -> Iterator[tuple[str, str, ThrottlerArguments | UllageError]]:
    for config in snapshot.index(SCHEDULER_CONFIG):
        for profile in config.profiles:
            try:
                yield config.key, profile.scheduler, decode_arguments(profile.arguments)
            except UllageError as error:
                yield config.key, profile.scheduler, error


def _likely_names(throttles: list[Throttle], configured: list[str]) -> list[str]:
    """Only a running throttler writes a status. With no such sign, take the commonest name."""
    if configured:
        return configured
    running = sorted({throttle.throttler for throttle in throttles if throttle.status})
    return running or [name for name, _ in Counter(throttle.throttler for throttle in throttles).most_common(1)]


def _likely_target(snapshot: Snapshot, counter: ThrottleCounter, own: list[Throttle]) -> tuple[str, str]:
    keys = {throttle.key for throttle in own}
    for pod in snapshot.unbound.values():
        if any(key in keys for key, _ in holding_throttles(pod)):
            return pod.spec.scheduler, "assumed from the pods that it holds"
    agreeing: Counter[str] = Counter()
    selected: Counter[str] = Counter()
    for throttle in own:
        for scheduler, pods in counter.pods_by_scheduler(throttle).items():
            selected[scheduler] += pods
            agreeing[scheduler] += bool(throttle.status and throttle.status.used.get(PODS) == pods * UNIT)
    if any(agreeing.values()):
        return agreeing.most_common(1)[0][0], "assumed, as its pods match the statuses"
    waiting = (pod for pod in snapshot.unbound.values() if keys & counter.selection(pod.namespace, pod.labels).keys())
    selected.update(pod.spec.scheduler for pod in waiting)
    # The throttler usually runs as a second scheduler.
    likeliest = max(sorted(selected), key=lambda name: (name != DEFAULT_SCHEDULER, selected[name]), default=None)
    return (likeliest, "assumed from the pods that it selects") if likeliest else (DEFAULT_SCHEDULER, "assumed")


# Names from the first release.
Given = ThrottlerOverrides
