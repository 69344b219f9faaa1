"""Warnings about a quota that does not do what it seems to do. Neither Kubernetes nor AAQ reports these."""

from collections.abc import Iterator

from ullage.model.quota import Quota
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import aaq_counted_keys, cluster_quotas_enforced, is_gated
from ullage.quota.kinds import AAQ_CLUSTER_QUOTA, AAQ_QUOTA
from ullage.quota.usage import pod_keys


def quota_warnings(quota: Quota, snapshot: Snapshot) -> Iterator[str]:
    """Yield the warnings for one quota."""
    for key in quota.hard:
        # For an extended resource, such as nvidia.com/gpu, only requests are counted.
        if key.startswith("limits.") and "/" in key:
            yield f"{key} limits nothing: use requests.{key.removeprefix('limits.')} instead"
    if quota.is_aaq:
        yield from _aaq_warnings(quota, snapshot)


def _aaq_warnings(quota: Quota, snapshot: Snapshot) -> Iterator[str]:
    has_aaq_keys = bool(aaq_counted_keys(quota.hard))
    if quota.kind == AAQ_CLUSTER_QUOTA and not cluster_quotas_enforced(snapshot):
        yield "not enforced: AAQ's setting allowApplicationAwareClusterResourceQuota is off"
    if quota.namespace and has_aaq_keys and is_gated(snapshot, quota.namespace) is False:
        yield f"not enforced: AAQ does not gate the pods of {quota.namespace}; check the namespace's labels"
    if has_aaq_keys and not pod_keys(quota.hard):
        yield "counted but not enforced: add a key that AAQ checks pods against, such as requests.cpu/vmi"
    if quota.kind == AAQ_QUOTA and quota.scopes:
        yield "AAQ's gate ignores this quota's scopes, so it also holds pods that are outside them"


# Names from the first release.
traps = quota_warnings
