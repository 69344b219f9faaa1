"""The two things that are called throttling: kube-throttler's throttles, and the kernel's CPU throttling.

kube-throttler is an optional scheduler plugin. Its Throttle and ClusterThrottle objects limit the total requests of the
running pods that they select. Unlike a quota, a throttle does not reject a pod: the pod stays pending until there is
room. Only `cfs.py` is about the other meaning, a container that is slowed down by its CPU limit.
"""
