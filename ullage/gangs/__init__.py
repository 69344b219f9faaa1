"""Gangs: the PodGroups of Volcano and of the coscheduling plugin, whose pods get nodes together or not at all.

Placing a whole gang is not modelled. Ullage quotes the group, and never says that one of its pods fits.
"""
