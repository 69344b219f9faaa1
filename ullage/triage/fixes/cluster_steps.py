"""The changes that a fix may make to the cluster around a workload."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Self

from msgspec.structs import replace

from ullage.model.node import Node, node_from_template
from ullage.model.placement import CORDON_TAINT
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.quota import Quota
from ullage.model.resources import PODS, Amounts, max_amounts
from ullage.model.throttle import Throttle
from ullage.model.wording import format_age, join_some, pluralize, short_limit_name
from ullage.throttle.threshold import is_active, threshold_at
from ullage.triage.fixes.amounts import manifest_quantity
from ullage.triage.fixes.kubectl import CommandLine, patch
from ullage.triage.fixes.step import ClusterStep, manager_cautions
from ullage.triage.trial import Trial


class RetryCreate(ClusterStep, frozen=True):
    """Its command is the one that follows every fix for a controller that is backing off."""

    summary = "have its controller try again"
    cost = 0.0


class WaitForOverride(ClusterStep, frozen=True):
    moment: datetime
    now: datetime

    cost = 0.0

    @property
    def summary(self) -> str:
        return f"wait {format_age(self.moment - self.now)}, until the throttle's threshold changes at {self.moment:%a %H:%M %Z}"  # noqa: E501

    def apply(self, trial: Trial) -> None:
        for throttle in trial.snapshot.throttles:
            for plugin in trial.scheduler.throttlers if throttle.overrides else ():
                plugin.set_threshold(throttle.key, threshold_at(throttle, self.moment))


class WaitForTermination(ClusterStep, frozen=True):
    pods: tuple[Pod, ...]

    cost = 0.0

    @property
    def summary(self) -> str:
        return f"wait for {pluralize(len(self.pods), 'terminating pod')} to go from {join_some(pod.node for pod in self.pods)}"  # noqa: E501

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, pods=self.pods[:number]) for number in range(1, len(self.pods))]

    def apply(self, trial: Trial) -> None:
        for pod in self.pods:
            trial.scheduler.evict(pod)


class Uncordon(ClusterStep, frozen=True):
    nodes: tuple[Node, ...]

    cost = 1.0
    cautions = ("Someone cordoned it, perhaps for a drain that is still going on.",)

    @property
    def summary(self) -> str:
        return f"uncordon {join_some(node.name for node in self.nodes)}"

    @property
    def commands(self) -> Sequence[CommandLine]:
        return [("uncordon", *(f"node/{node.name}" for node in self.nodes))]

    def merged_with(self, earlier: Self) -> Self:
        return replace(self, nodes=earlier.nodes + self.nodes)

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, nodes=self.nodes[:number]) for number in range(1, len(self.nodes))]

    def apply(self, trial: Trial) -> None:
        trial.scheduler.state.put_nodes(
            replace(node, cordoned=False, taints=tuple(taint for taint in node.taints if taint != CORDON_TAINT))
            for node in self.nodes
        )


class AddNodes(ClusterStep, frozen=True):
    like: Node
    daemons: tuple[Pod, ...]
    number: int
    most: int
    """One for each pod. If so many don't help, more won't."""

    cost = 5.0

    @property
    def identity(self) -> Hashable:
        return AddNodes, self.like.pool, self.like.zone

    @property
    def summary(self) -> str:
        like = self.like
        where = ", ".join(filter(None, [like.pool and f"pool {like.pool}", like.zone]))
        return f"add {pluralize(self.number, 'node')} like {like.name}" + (f" ({where})" if where else "")

    def merged_with(self, earlier: Self) -> Self:
        return replace(earlier, number=min(self.most, earlier.number + max(self.number, earlier.number)))

    def smaller_steps(self) -> Sequence[Self]:
        return [replace(self, number=number) for number in range(1, self.number)]

    def apply(self, trial: Trial) -> None:
        twins = [node_from_template(self.like, f"{self.like.name}+{number}") for number in range(self.number)]
        trial.scheduler.state.put_nodes(twins)
        for node in twins:
            for daemon in self.daemons:
                trial.scheduler.state.add(replace(daemon, name=f"{daemon.name}+{node.name}", node=node.name))


class _Raise(ClusterStep, frozen=True):
    limits: Amounts

    cost = 2.0

    def merged_with(self, earlier: Self) -> Self:
        """The earlier one knows the limit as the cluster has it."""
        return replace(earlier, limits=max_amounts([earlier.limits, self.limits]))

    def _figures(self, before: Amounts) -> str:
        return " and ".join(
            f"{short_limit_name(key)} from {manifest_quantity(key, before.get(key, 0))} to {manifest_quantity(key, limit)}"  # noqa: E501
            for key, limit in self.limits.items()
        )


class RaiseQuota(_Raise, frozen=True):
    quota: Quota
    """The one that refuses."""
    source: Quota
    """The one to patch: where AAQ copies it from, or else the same."""

    @property
    def identity(self) -> Hashable:
        return self.quota.identity

    @property
    def summary(self) -> str:
        return f"raise quota {self.source.name}: {self._figures(self.quota.enforced)}"

    @property
    def cautions(self) -> Iterable[str]:
        return manager_cautions(self.source.managers, f"quota {self.source.name}")

    @property
    def commands(self) -> Sequence[CommandLine]:
        source, hard = self.source, {"hard": {key: manifest_quantity(key, limit) for key, limit in self.limits.items()}}
        return [
            patch(source.kind, source.namespace, source.name, {"spec": hard if source.namespace else {"quota": hard}})
        ]

    def apply(self, trial: Trial) -> None:
        kind = self.quota.kind
        stored = trial.snapshot.index(kind).get(self.quota.namespace, self.quota.name) or self.quota
        trial.snapshot = trial.snapshot.with_record(kind, replace(stored, enforced={**stored.enforced, **self.limits}))


class RaiseThrottle(_Raise, frozen=True):
    throttle: Throttle
    now: datetime

    @property
    def identity(self) -> Hashable:
        return RaiseThrottle, self.throttle.key

    @property
    def summary(self) -> str:
        return f"raise throttle {self.throttle.name}: {self._figures(threshold_at(self.throttle, self.now))}"

    @property
    def cautions(self) -> Iterator[str]:
        yield from manager_cautions(self.throttle.managers, f"throttle {self.throttle.name}")
        if self._override is not None:
            yield "An override is in force, so this raises the override, and ends with it."

    @property
    def commands(self) -> Sequence[CommandLine]:
        throttle, at = self.throttle, self._override
        where = throttle.kind, throttle.namespace, throttle.name
        if at is None:
            return [patch(*where, {"spec": {"threshold": _throttle_amount(self.limits)}})]
        # The first override to set a key wins, so the first that is active decides.
        override, path = throttle.overrides[at], f"/spec/temporaryThresholdOverrides/{at}"
        guards = [{"op": "test", "path": f"{path}/{end}", "value": getattr(override, end)} for end in ("begin", "end")]
        change = {
            "op": "add",
            "path": f"{path}/threshold",
            "value": _throttle_amount({**override.threshold, **self.limits}),
        }
        return [patch(*where, [*(guard for guard in guards if guard["value"]), change])]

    def apply(self, trial: Trial) -> None:
        for plugin in trial.scheduler.throttlers:
            plugin.set_threshold(self.throttle.key, {**threshold_at(self.throttle, self.now), **self.limits})

    @property
    def _override(self) -> int | None:
        return next((at for at, one in enumerate(self.throttle.overrides) if is_active(one, self.now)), None)


def _throttle_amount(amounts: Amounts) -> dict[str, Any]:
    counts = {"resourceCounts": {"pod": amounts[PODS] // UNIT}} if PODS in amounts else {}
    requests = {name: manifest_quantity(name, size) for name, size in amounts.items() if name != PODS}
    return {**counts, "resourceRequests": requests} if requests else counts
