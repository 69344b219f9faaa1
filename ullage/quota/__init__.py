"""ResourceQuota and application-aware-quota."""
