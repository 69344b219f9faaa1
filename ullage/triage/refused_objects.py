"""A controller whose pods can't exist because a quota refuses what they need first: a ReplicaSet, a Job or a claim."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ullage.framework.status import Blocker
from ullage.framework.steps import limits_for
from ullage.model.quantity import parse_quantity
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PlannedClaim
from ullage.model.unread import why_unread
from ullage.model.workload import Workload
from ullage.quota.checks import AdmissionRefusal, check_limits
from ullage.quota.failed_creates import FailedCreate
from ullage.quota.fixes import RaiseQuota, original_quota
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.objects import claim_usage
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.triage.apply.volumes import with_default_class

_REFUSAL = re.compile(
    r'(?P<resource>[\w.-]+) "[^"]*" is forbidden: exceeded quota: (?P<quota>[^,]+), requested: (?P<requested>\S+), used'
)


@dataclass(frozen=True)
class RefusedObjects:
    """The objects that a controller has yet to create, checked against the quotas as they are now."""

    refusals: Sequence[AdmissionRefusal]
    """One for each quota that has no room for all of them. Empty if every quota has room by now."""
    not_evaluated: Sequence[str]

    def raise_quota_steps(self, snapshot: Snapshot) -> Iterator[RaiseQuota]:
        """Yield the steps that make room for all the objects."""
        for refusal in self.refusals:
            if quota := refusal.quota:
                blocker = Blocker(quota.kind, quota.key, refusal.shortfalls)
                yield RaiseQuota(blocker, limits_for(blocker, 1), quota, original_quota(snapshot, quota))


def refused_objects(snapshot: Snapshot, failed: FailedCreate) -> RefusedObjects | None:
    """Return what the controller needs. None unless a quota that Ullage can read refused something other than a pod."""
    match = _REFUSAL.search(failed.message)
    quotas = snapshot.index(RESOURCE_QUOTA).group(failed.namespace)
    if match is None or match["resource"] == "pods" or any(why_unread(snapshot, [RESOURCE_QUOTA], failed.namespace)):
        return None
    try:
        pairs = [item.split("=") for item in match["requested"].split(",")]
        usage: Amounts = {key: parse_quantity(quantity) for key, quantity in pairs}
    except ValueError:
        return None
    not_evaluated = []
    if match["resource"] == PERSISTENT_VOLUME_CLAIM.resource:
        not_evaluated.append("whether its new claims get volumes")
        if all_claims := _usage_of_missing_claims(snapshot, failed):
            usage = {**usage, **all_claims}
        else:
            not_evaluated.append("how many more claims it needs")
    # A quota with scopes counts only some objects. The one that the message names has counted this one.
    counting = [quota for name, quota in sorted(quotas.items()) if not quota.scopes or name == match["quota"]]
    refusals = [refusal for quota in counting if (refusal := check_limits(quota, usage))]
    return RefusedObjects(refusals, not_evaluated)


def _usage_of_missing_claims(snapshot: Snapshot, failed: FailedCreate) -> Amounts:
    """Return the charge for all the claims that a StatefulSet lacks. Empty if they are not known."""
    workload = failed.reported_by
    if not isinstance(workload, Workload) or any(why_unread(snapshot, [PERSISTENT_VOLUME_CLAIM], failed.namespace)):
        return {}
    claims = snapshot.index(PERSISTENT_VOLUME_CLAIM).group(failed.namespace)
    existing = {name for name, claim in claims.items() if not isinstance(claim, PlannedClaim)}
    return total(
        claim_usage(with_default_class(snapshot, template))
        for ordinal in range(workload.first_ordinal, workload.first_ordinal + workload.wanted)
        for template in workload.template_claims
        if f"{template.name}-{workload.name}-{ordinal}" not in existing
    )
