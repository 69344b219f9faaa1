"""Quotas: how full each one is, what each pod is charged, and whether a new pod would be admitted.

Two systems are covered. Kubernetes' own ResourceQuota rejects a pod that would exceed it. KubeVirt's optional
application-aware-quota (AAQ) lets the pod be created, and holds it behind a scheduling gate until there is room.
"""
