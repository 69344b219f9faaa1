"""Ullage's picture of a cluster.

Each Kubernetes object is kept as a record: a small immutable value with only the fields that Ullage uses. A `Snapshot`
holds all the records of one moment. Quantities, label selectors and the sum of a pod's requests are here too.
"""
