"""A model of application-aware-quota (AAQ), an optional quota system from the KubeVirt project.

AAQ adds a scheduling gate to each new pod, and removes it when the pod fits the quotas. It asks "calculators" what a
pod should be charged, so that a virtual machine, for example, can pay for its guest and not for the pod that runs it.
"""
