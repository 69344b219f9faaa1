"""The ways in which a quota silently does something other than it seems to."""

from collections.abc import Iterator

from ullage.model.quota import Quota
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import aaq_counted_keys, cluster_quotas_enforced, is_gated
from ullage.quota.kinds import AAQ_CLUSTER_QUOTA, AAQ_QUOTA
from ullage.quota.usage import pod_keys


def quota_warnings(quota: Quota, snapshot: Snapshot) -> Iterator[str]:
    for key in quota.hard:
        if key.startswith("limits.") and "/" in key:
            yield f"{key} limits nothing: only requests.{key.removeprefix('limits.')} is counted"
    if not quota.is_aaq:
        return
    if quota.kind == AAQ_CLUSTER_QUOTA and not cluster_quotas_enforced(snapshot):
        yield "not enforced: AAQ's allowApplicationAwareClusterResourceQuota is off"
    if quota.namespace and aaq_counted_keys(quota.hard) and is_gated(snapshot, quota.namespace) is False:
        yield f"not enforced: AAQ does not gate the pods of {quota.namespace}"
    if aaq_counted_keys(quota.hard) and not pod_keys(quota.hard):
        yield "counted but not enforced: it needs a pod key, such as requests.cpu/vmi"
    if quota.kind == AAQ_QUOTA and quota.scopes:
        yield "the gate ignores its scopes: pods outside them are held by it too"


# Names from the first release.
traps = quota_warnings
