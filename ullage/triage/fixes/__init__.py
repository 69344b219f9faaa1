"""The smallest changes that would free a workload, each proved on a copy of the cluster."""
