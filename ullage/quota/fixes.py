"""The fix that raises a quota."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ullage.framework.amounts import manifest_quantity
from ullage.framework.kubectl import CommandLine, patch_command
from ullage.framework.status import Status
from ullage.framework.steps import RaiseLimits, limits_for, manager_cautions
from ullage.model.quota import Quota
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import managed_quota_name
from ullage.quota.checks import AdmissionRefusal
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_QUOTA

if TYPE_CHECKING:
    from ullage.framework.pipeline import Pipeline


class RaiseQuota(RaiseLimits, frozen=True):
    """Raises the limits of a quota that refuses or gates the pods."""

    quota: Quota
    """The quota that stops the pods."""
    original: Quota
    """The quota to patch. It differs from `quota` when that is a copy that AAQ keeps."""
    needs_retry = True

    @property
    def summary(self) -> str:
        return f"raise quota {self.original.name}: {self.describe_limits(self.quota.enforced)}"

    @property
    def cautions(self) -> Iterable[str]:
        return manager_cautions(self.original.managers, f"quota {self.original.name}")

    @property
    def commands(self) -> Sequence[CommandLine]:
        quota = self.original
        limits = {"hard": {key: manifest_quantity(key, limit) for key, limit in self.limits.items()}}
        spec = limits if quota.namespace else {"quota": limits}
        return [patch_command(quota.kind, quota.namespace, quota.name, {"spec": spec})]

    def apply(self, pipeline: Pipeline) -> None:
        pipeline.set_limits(self.quota.kind, self.quota.key, self.limits)


def raise_quota_steps(snapshot: Snapshot, status: Status, replicas: int) -> Iterator[RaiseQuota]:
    """Yield the step that makes room for this many replicas, if the status is that of a full quota."""
    refusal = status.detail
    if isinstance(refusal, AdmissionRefusal) and refusal.quota and refusal.shortfalls:
        (blocker,) = status.blockers
        yield RaiseQuota(blocker, limits_for(blocker, replicas), refusal.quota, original_quota(snapshot, refusal.quota))


def original_quota(snapshot: Snapshot, quota: Quota) -> Quota:
    """Return the quota that AAQ copied this one from, or else the quota itself."""
    if quota.kind == AAQ_APPLIED_QUOTA:
        return replace(quota, kind=str(AAQ_CLUSTER_QUOTA), namespace="")
    aaq_quotas = snapshot.index(AAQ_QUOTA).by_name(quota.namespace)
    return next((parent for parent in aaq_quotas if managed_quota_name(parent) == quota.name), quota)
