"""A small GPU cluster and its workload, made up for the demo."""

import random

from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.trace import trace_node, trace_task

# Nodes, model, GPUs, cores and gibibytes.
_POOLS = ((18, "V100M32", 8, 96, 768), (14, "T4", 4, 64, 256), (20, "P100", 2, 32, 256), (8, "A100", 8, 64, 1024))
# Weight, then cores, gibibytes, GPUs, the share of each, and the models that will do.
_SHAPES = (
    (24, (8, 32, 1, 1000, "")),
    (12, (12, 48, 1, 1000, "V100M32|A100")),
    (14, (4, 16, 1, 470, "")),
    (12, (3, 8, 1, 810, "")),
    (9, (6, 24, 1, 320, "")),
    (7, (2, 8, 1, 160, "T4|P100")),
    (6, (10, 32, 1, 650, "")),
    (3, (16, 64, 2, 1000, "")),
    (1, (32, 128, 4, 1000, "")),
    (1, (60, 320, 8, 1000, "")),
    (11, (12, 32, 0, 0, "")),
)


def sample_scenario() -> SimonScenario:
    nodes = [
        trace_node(f"{model.lower()}-{at:02}", cores * 1000, gibibytes * 1024, gpus, model)
        for number, model, gpus, cores, gibibytes in _POOLS
        for at in range(number)
    ]
    shapes = random.Random(7).choices([shape for _, shape in _SHAPES], [weight for weight, _ in _SHAPES], k=380)
    tasks = [trace_task(f"job-{at:03}", s[0] * 1000, s[1] * 1024, s[2], s[3], s[4]) for at, s in enumerate(shapes)]
    return SimonScenario(nodes, TaskSet(tasks))
