"""The fixes for a throttle that holds pods: raise its threshold, or wait until an override changes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ullage.framework.amounts import manifest_quantity
from ullage.framework.kubectl import CommandLine, patch_command
from ullage.framework.status import Blocker
from ullage.framework.steps import ClusterStep, FixStep, RaiseLimits, limits_for, manager_cautions
from ullage.model.quantity import UNIT
from ullage.model.resources import PODS, Amounts
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.model.wording import format_age
from ullage.throttle.threshold import is_active, threshold_at, threshold_timeline

if TYPE_CHECKING:
    from ullage.framework.pipeline import Pipeline

_MAX_THRESHOLD_CHANGES = 4
"""How many of a throttle's coming changes of threshold are tried."""


def throttle_steps(
    snapshot: Snapshot, now: datetime, blocker: Blocker, replicas: int, taken: Sequence[FixStep]
) -> Iterator[ClusterStep]:
    """Yield steps that might let this many replicas past a throttle.

    An override replaces the threshold, so one fix never both waits for an override and raises the threshold.
    """
    if any(isinstance(step, WaitForOverride) for step in taken):
        return
    namespace, _, name = blocker.key.partition("/")
    throttle: Throttle = snapshot.index(blocker.kind).group(namespace)[name]
    if not any(isinstance(step, RaiseThrottle) for step in taken):
        for moment, _ in threshold_timeline(throttle, now)[:_MAX_THRESHOLD_CHANGES]:
            yield WaitForOverride(moment, now)
    if blocker.shortfalls:
        yield RaiseThrottle(blocker, limits_for(blocker, replicas), throttle, now)


class WaitForOverride(ClusterStep, frozen=True):
    """Waits until a temporary override of a throttle begins or ends."""

    moment: datetime
    now: datetime
    cost = 0.0

    @property
    def summary(self) -> str:
        wait = format_age(self.moment - self.now)
        return f"wait {wait}, until the throttle's threshold changes at {self.moment:%a %H:%M %Z}"

    def apply(self, pipeline: Pipeline) -> None:
        for throttle in pipeline.evaluation.snapshot.throttles:
            if throttle.overrides:
                pipeline.set_limits(throttle.kind, throttle.key, threshold_at(throttle, self.moment))


class RaiseThrottle(RaiseLimits, frozen=True):
    """Raises a throttle's threshold, or that of the override in force."""

    throttle: Throttle
    now: datetime

    @property
    def summary(self) -> str:
        return f"raise throttle {self.throttle.name}: {self.describe_limits(threshold_at(self.throttle, self.now))}"

    @property
    def cautions(self) -> Iterator[str]:
        yield from manager_cautions(self.throttle.managers, f"throttle {self.throttle.name}")
        if self._active_override is not None:
            yield "A temporary override is in force, so this raises the override. The change ends with it."

    @property
    def commands(self) -> Sequence[CommandLine]:
        throttle = self.throttle
        position = self._active_override
        if position is None:
            patch: object = {"spec": {"threshold": _threshold_json(self.limits)}}
        else:
            override = throttle.overrides[position]
            path = f"/spec/temporaryThresholdOverrides/{position}"
            # The tests make the patch fail if someone has changed the list since it was read.
            times = {"begin": override.begin, "end": override.end}
            tests = [{"op": "test", "path": f"{path}/{field}", "value": time} for field, time in times.items() if time]
            threshold = _threshold_json({**override.threshold, **self.limits})
            patch = [*tests, {"op": "add", "path": f"{path}/threshold", "value": threshold}]
        return [patch_command(throttle.kind, throttle.namespace, throttle.name, patch)]

    def apply(self, pipeline: Pipeline) -> None:
        threshold = {**threshold_at(self.throttle, self.now), **self.limits}
        pipeline.set_limits(self.throttle.kind, self.throttle.key, threshold)

    @property
    def _active_override(self) -> int | None:
        """The position of the first override in force. It wins over later ones, so it is the one to change."""
        overrides = enumerate(self.throttle.overrides)
        return next((position for position, override in overrides if is_active(override, self.now)), None)


def _threshold_json(threshold: Amounts) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if PODS in threshold:
        fields["resourceCounts"] = {"pod": threshold[PODS] // UNIT}
    if requests := {name: manifest_quantity(name, amount) for name, amount in threshold.items() if name != PODS}:
        fields["resourceRequests"] = requests
    return fields
