"""What this folder registers with the library."""

from ullage.quota.controller import write_quota_statuses
from ullage.quota.kinds import KINDS
from ullage.registry import Feature

QUOTAS = Feature("Quotas", kinds=KINDS, write_statuses=write_quota_statuses)
