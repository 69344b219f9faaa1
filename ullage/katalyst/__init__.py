"""Katalyst's objects, its agent's flags, and the settings that are in effect on each node.

Katalyst is an open-source system that lends a node's idle CPU and memory to low-priority ("reclaimed") pods. Its agent
runs on every node as a DaemonSet. The agent is configured by command-line flags, and an AdminQoSConfiguration object
can override some of those flags on chosen nodes.
"""
