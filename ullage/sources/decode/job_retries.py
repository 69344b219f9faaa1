"""Decodes the fields of a Job's spec that say whether, and when, it replaces a pod that was evicted."""

from ullage.model.wire import WireStruct
from ullage.model.workload import JobRetries

_DEFAULT_BACKOFF_LIMIT = 6


class _ConditionPattern(WireStruct):
    type: str = ""
    status: str = "True"


class _FailureRule(WireStruct):
    action: str = ""
    on_pod_conditions: tuple[_ConditionPattern, ...] = ()

    @property
    def matches_eviction(self) -> bool:
        return any(
            pattern.type == "DisruptionTarget" and pattern.status == "True" for pattern in self.on_pod_conditions
        )


class _PodFailurePolicy(WireStruct):
    rules: tuple[_FailureRule, ...] = ()


class WireJobRetries(WireStruct):
    """The fields of a Job's spec that are about failed pods."""

    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _PodFailurePolicy | None = None
    pod_replacement_policy: str = ""

    def retries(self, failed: int) -> JobRetries:
        """Return what the Job does about an eviction, after that many of its pods have failed."""
        waits = self.pod_replacement_policy == "Failed" or self.pod_failure_policy is not None
        return JobRetries(self._evictions_left(failed), waits_for_termination=waits)

    def _evictions_left(self, failed: int) -> int | None:
        rules = self.pod_failure_policy.rules if self.pod_failure_policy else ()
        action = next((rule.action for rule in rules if rule.matches_eviction), "Count")
        if action == "Ignore":
            return None
        if action in ("FailJob", "FailIndex") or self.backoff_limit_per_index == 0:
            return 0
        if self.backoff_limit is not None:
            return max(0, self.backoff_limit - failed)
        # With a limit for each index, the limit for the whole Job is off by default.
        return None if self.backoff_limit_per_index else max(0, _DEFAULT_BACKOFF_LIMIT - failed)
