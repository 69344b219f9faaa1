"""The ways in which a quota silently does something other than it seems to."""

from collections.abc import Iterator

from ullage.model.quota import Quota
from ullage.model.snapshot import Input, Snapshot
from ullage.quota.aaq.setup import cluster_quotas_enforced, is_gated, own_keys
from ullage.quota.usage import pod_keys


def traps(quota: Quota, snapshot: Snapshot) -> Iterator[str]:
    for key in quota.hard:
        if key.startswith("limits.") and "/" in key:
            yield f"{key} limits nothing: only requests.{key.removeprefix('limits.')} is counted"
    if not quota.is_aaq:
        return
    if quota.kind == Input.AAQ_CLUSTER_QUOTAS and not cluster_quotas_enforced(snapshot):
        yield "not enforced: AAQ's allowApplicationAwareClusterResourceQuota is off"
    if quota.namespace and own_keys(quota.hard) and is_gated(snapshot, quota.namespace) is False:
        yield f"not enforced: AAQ does not gate the pods of {quota.namespace}"
    if own_keys(quota.hard) and not pod_keys(quota.hard):
        yield "counted but not enforced: it needs a pod key, such as requests.cpu/vmi"
    if quota.kind == Input.AAQ_QUOTAS and quota.scopes:
        yield "the gate ignores its scopes: pods outside them are held by it too"
