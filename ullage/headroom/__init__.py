"""How much room each node, and each group of nodes, has left.

A node's room is its allocatable resources minus the requests of its pods, counted as the scheduler counts them.
This folder also covers colocation: Katalyst and Caelus are optional systems that offer the resources which services
have requested, but don't use, to low-priority ("offline" or "reclaimed") pods.
"""
