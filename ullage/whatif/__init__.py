"""What-ifs: what would happen to the cluster's pods after some changes, such as a drain or a scale-up.

A scenario is a list of changes, each a verb with its text (`scenario`, `verbs`). The verbs build a plan (`plan`).
A placement run then plays the controllers and the scheduler on that plan (`placement`), which gives an outcome
(`outcome`). `fork` ties these together, and `answer` adds the questions about the cluster afterwards.
"""
