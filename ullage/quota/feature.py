"""Registers ResourceQuota and application-aware-quota."""

from ullage.quota.controller import write_quota_statuses
from ullage.quota.findings import quota_findings
from ullage.quota.kinds import KINDS
from ullage.quota.pod_checks import quota_checks
from ullage.registry import Feature

QUOTAS = Feature(
    "Quotas", kinds=KINDS, pod_checks=quota_checks, findings=quota_findings, write_statuses=write_quota_statuses
)
