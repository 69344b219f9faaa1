"""kube-throttler as a check in the pipeline."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ullage.framework.check import PodCheck
from ullage.framework.status import SUCCESS, Blocker, Code, ExtensionPoint, Status
from ullage.framework.steps import ClusterStep, FixStep
from ullage.model.pod import Pod
from ullage.model.resources import Amounts
from ullage.model.unread import why_unread
from ullage.model.wording import format_amount, short_limit_name
from ullage.sources.store import Store
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.fixes import throttle_steps
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.plugin import KubeThrottler, ThrottleCheck, ThrottleDecision, ThrottleVerdict

if TYPE_CHECKING:
    from ullage.framework.evaluation import Evaluation

_THROTTLE_REASON = re.compile(r"(cluster)?throttle\[.*")


def throttle_audit(evaluation: Evaluation) -> ThrottleAudit:
    """Return the audit of the evaluation's throttles. Call it through `Evaluation.memoize`."""
    counter = evaluation.previous.memoize(throttle_audit).counter if evaluation.previous else None
    return ThrottleAudit(evaluation.snapshot, evaluation.now, evaluation.assumptions.throttler, counter)


def throttle_checks(evaluation: Evaluation) -> list[PodCheck]:
    """Return the check, unless the cluster is known to have no throttler."""
    if evaluation.memoize(throttle_audit).throttlers or any(why_unread(evaluation.snapshot, THROTTLE_KINDS, "")):
        return [KubeThrottlerCheck(evaluation)]
    return []


class KubeThrottlerCheck(PodCheck):
    """Every kube-throttler of the cluster. Each checks the pods of the schedulers that it is plugged into."""

    name = "KubeThrottler"
    title = "Throttles"
    point = ExtensionPoint.PRE_FILTER
    kinds = THROTTLE_KINDS

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._audit = evaluation.memoize(throttle_audit)

    def check(self, pod: Pod) -> Status:
        decisions = self._decisions(pod)
        checks = tuple(check for decision in decisions for check in decision.checks)
        if not checks:
            return SUCCESS
        holding = [check for check in checks if check.verdict is not ThrottleVerdict.PASSES]
        if not holding:
            return Status(Code.SUCCESS, detail=checks)
        return Status(
            Code.UNSCHEDULABLE,
            message=", ".join(reason for decision in decisions for reason in decision.reasons),
            blockers=tuple(Blocker(check.throttle.kind, check.throttle.key, check.shortfalls) for check in holding),
            cause="; ".join(f"throttle {check.throttle.key.lstrip('/')}: {check.cause}" for check in holding),
            lines=tuple(map(_with_figures, holding)),
            detail=checks,
        )

    def reserve(self, pod: Pod) -> None:
        for plugin in self._plugins_for(pod):
            plugin.reserve_matching(pod)

    def release(self, pod: Pod) -> None:
        for plugin in self._schedulers_by_plugin:
            plugin.release(pod)

    def counts_terminating(self, pod: Pod) -> bool:
        return any(plugin.counts(pod) for plugin in self._schedulers_by_plugin)

    def release_terminating(self, pod: Pod) -> None:
        """Release nothing: kube-throttler counts a pod that has a node until the pod finishes or is gone."""

    def write_back(self, store: Store) -> None:
        for plugin in self._schedulers_by_plugin:
            for throttle in plugin.updated_throttles():
                store.put(throttle.kind, [throttle])

    def set_limits(self, kind: str, key: str, limits: Amounts) -> None:
        if kind in THROTTLE_KINDS:
            for plugin in self._schedulers_by_plugin:
                plugin.set_threshold(key, limits)

    def applies_to(self, pod: Pod, *, is_new: bool) -> bool:
        return not pod.node

    def not_evaluated(self, pod: Pod, *, is_new: bool) -> Iterator[str]:
        for decision in self._decisions(pod):
            for key in decision.undecided:
                yield f"throttle {key} may select the pod, but the labels of {pod.namespace} are not known"
            for check in decision.checks:
                if check.throttle.status is None:
                    yield f"throttle {check.throttle.key} has no status, so the throttler treats it as unused"
        for key in self._audit.possibly_skipped_throttles(pod):
            yield (
                f"throttle {key} selects the pod, but Ullage assumes that its scheduler, {pod.spec.scheduler}, "
                "does not run the throttler; pass --throttler-scheduler to say which one does"
            )

    def remedies(self, status: Status, replicas: int, taken: Sequence[FixStep]) -> Iterable[ClusterStep]:
        return throttle_steps(self._evaluation.snapshot, self._evaluation.now, status.blockers[0], replicas, taken)

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return any(decision.checks for decision in self._decisions(pod))

    def models_reason(self, pod: Pod, reason: str) -> bool:
        # If no known throttle selects the pod, then the real throttler knows something that Ullage does not.
        return bool(_THROTTLE_REASON.fullmatch(reason)) and any(decision.checks for decision in self._decisions(pod))

    @property
    def scheduler_names(self) -> Collection[str]:
        return {name for throttler in self._audit.throttlers.values() for name in throttler.schedulers}

    @cached_property
    def _schedulers_by_plugin(self) -> dict[KubeThrottler, frozenset[str]]:
        """This pipeline's own copy of each throttler, with the schedulers whose pods it checks."""
        return {plugin.fork(): names for plugin, names in self._audit.schedulers_by_plugin.items()}

    def _plugins_for(self, pod: Pod) -> list[KubeThrottler]:
        if pod.node:  # A pod that names its node never meets a scheduler.
            return []
        return [plugin for plugin, names in self._schedulers_by_plugin.items() if pod.spec.scheduler in names]

    def _decisions(self, pod: Pod) -> list[ThrottleDecision]:
        return [plugin.pre_filter(pod) for plugin in self._plugins_for(pod)]


def throttle_checks_in(statuses: Iterable[Status]) -> tuple[ThrottleCheck, ...]:
    """Return the verdict of each throttle that selects a pod, given the pod's statuses."""
    for status in statuses:
        if status.plugin == KubeThrottlerCheck.name and isinstance(status.detail, tuple):
            return status.detail
    return ()


def _with_figures(check: ThrottleCheck) -> str:
    figures = [
        f"{short_limit_name(short.resource)}: wants {format_amount(short.resource, short.wanted)}, "
        f"{format_amount(short.resource, short.used)} of {format_amount(short.resource, short.limit)} used"
        for short in check.shortfalls
    ]
    return f"{check.throttle.key.lstrip('/')}: {', '.join(figures) or check.cause}"
