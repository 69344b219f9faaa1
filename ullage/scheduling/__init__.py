"""The scheduling engine: a cluster as columns over its nodes, and kube-scheduler's rules on them."""
