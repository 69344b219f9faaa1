"""The Quotas pane, the page of a quota, and `ullage quotas`."""
