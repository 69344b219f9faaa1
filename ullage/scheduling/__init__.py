"""The scheduling engine: kube-scheduler's filters, scores and preemption, evaluated on all nodes at once.

Start with `cycle.py`, which schedules one pod. `state.py` holds the cluster that the pod is scheduled on, and
`plugins/` has a file for each of kube-scheduler's plugins.
"""
