"""The names of the labels and scheduling gates that Kueue reads and writes."""

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
ADMITTED_QUEUE_LABEL = "kueue.x-k8s.io/local-queue-name"
"""Kueue puts this on the pods of a workload that it has admitted."""
DEFAULT_QUEUE = "default"
ADMISSION_GATE = "kueue.x-k8s.io/admission"
TOPOLOGY_GATE = "kueue.x-k8s.io/topology"
