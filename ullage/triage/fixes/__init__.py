"""The smallest changes that would free a waiting workload, each proved on a copy of the cluster.

`search` tries combinations of the steps that `remedies` suggests, and `proof` simulates each. `commands` and
`cautions` then turn a combination that works into what the user sees.
"""
