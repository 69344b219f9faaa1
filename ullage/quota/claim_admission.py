"""Admission of the claims that are created with a pod: those of a StatefulSet, and those of ephemeral volumes."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ullage.model.quantity import format_quantity
from ullage.model.quota import Quota
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim, PlannedClaim
from ullage.quota.checks import AdmissionRefusal, check_limits, with_charge
from ullage.quota.objects import added_usage, claim_usage, is_claim_key, recount_objects
from ullage.sources.kinds import LIMIT_RANGE


def admit_claims(
    snapshot: Snapshot, quotas: Sequence[Quota], claims: Iterable[PlannedClaim]
) -> tuple[list[Quota], AdmissionRefusal | None]:
    """Create claims in turn. Return the quotas with their charges, and the reason if one of them is refused."""
    charged = [_with_claim_usage(snapshot, quota) for quota in quotas]
    for claim in claims:
        if error := claim_size_error(snapshot, claim):
            return charged, AdmissionRefusal(error, claim=claim.name)
        usage = _added_by(claim)
        for quota in charged:
            refusal = None if quota.scopes else check_limits(quota, usage)
            if refusal:
                return charged, replace(refusal, claim=claim.name)
        charged = [quota if quota.scopes else with_charge(quota, usage) for quota in charged]
    return charged, None


def claim_size_error(snapshot: Snapshot, claim: PersistentVolumeClaim) -> str:
    """Return the API server's error for a claim that is outside the bounds of a LimitRange, or the empty string."""
    limit_ranges = snapshot.index(LIMIT_RANGE).by_name(claim.namespace)
    items = [item for limit_range in limit_ranges for item in limit_range.bounds]
    for item in items:
        if item.type != "PersistentVolumeClaim":
            continue
        if claim.size < item.least.get("storage", claim.size):
            return _size_error("minimum", item.least["storage"], claim)
        if claim.size > item.most.get("storage", claim.size):
            return _size_error("maximum", item.most["storage"], claim)
    return ""


def _size_error(which: str, bound: int, claim: PersistentVolumeClaim) -> str:
    rule = f"{which} storage usage per PersistentVolumeClaim is {format_quantity(bound)}"
    return f"{rule}, but request is {format_quantity(claim.size)}"


def _added_by(claim: PlannedClaim) -> Amounts:
    return added_usage(claim_usage(claim), claim_usage(claim.replaces) if claim.replaces else {})


def _with_claim_usage(snapshot: Snapshot, quota: Quota) -> Quota:
    """Return the quota with a usage for each of its storage keys. A quota from a file may have none."""
    missing = [key for key in quota.enforced if is_claim_key(key) and key not in quota.used]
    if not missing:
        return quota
    # A claim is planned only where the namespace's claims are known, so they can be counted.
    counted = {key: recount_objects(snapshot, quota.namespace, key) or 0 for key in missing}
    return replace(quota, used={**quota.used, **counted})
