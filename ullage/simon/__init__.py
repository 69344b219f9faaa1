"""A reimplementation of Simon, the Kubernetes scheduling simulator, on Ullage's scheduling engine.

Simon replays a workload on a simulated cluster to compare GPU sharing policies. This package reads Simon's config
files and, given the same seed, places every pod on the same node and GPU as Simon does. Start with `run.py`.
"""
