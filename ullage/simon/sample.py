"""A small made-up GPU cluster and workload, for the demo."""

import random
from typing import NamedTuple

from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.trace import trace_node, trace_task


class _NodePool(NamedTuple):
    size: int
    model: str
    gpus: int
    cores: int
    gibibytes: int


class _JobType(NamedTuple):
    frequency: int
    cores: int
    gibibytes: int
    gpus: int
    gpu_milli: int
    models: str = ""


_NODE_POOLS = (
    _NodePool(size=18, model="V100M32", gpus=8, cores=96, gibibytes=768),
    _NodePool(size=14, model="T4", gpus=4, cores=64, gibibytes=256),
    _NodePool(size=20, model="P100", gpus=2, cores=32, gibibytes=256),
    _NodePool(size=8, model="A100", gpus=8, cores=64, gibibytes=1024),
)
_JOB_TYPES = (
    _JobType(frequency=24, cores=8, gibibytes=32, gpus=1, gpu_milli=1000),
    _JobType(frequency=12, cores=12, gibibytes=48, gpus=1, gpu_milli=1000, models="V100M32|A100"),
    _JobType(frequency=14, cores=4, gibibytes=16, gpus=1, gpu_milli=470),
    _JobType(frequency=12, cores=3, gibibytes=8, gpus=1, gpu_milli=810),
    _JobType(frequency=9, cores=6, gibibytes=24, gpus=1, gpu_milli=320),
    _JobType(frequency=7, cores=2, gibibytes=8, gpus=1, gpu_milli=160, models="T4|P100"),
    _JobType(frequency=6, cores=10, gibibytes=32, gpus=1, gpu_milli=650),
    _JobType(frequency=3, cores=16, gibibytes=64, gpus=2, gpu_milli=1000),
    _JobType(frequency=1, cores=32, gibibytes=128, gpus=4, gpu_milli=1000),
    _JobType(frequency=1, cores=60, gibibytes=320, gpus=8, gpu_milli=1000),
    _JobType(frequency=11, cores=12, gibibytes=32, gpus=0, gpu_milli=0),
)
_NUMBER_OF_JOBS = 380
_SEED = 7


def sample_scenario() -> SimonScenario:
    """Return the sample cluster and its jobs. They are the same on every call."""
    nodes = [
        trace_node(f"{pool.model.lower()}-{number:02}", pool.cores * 1000, pool.gibibytes * 1024, pool.gpus, pool.model)
        for pool in _NODE_POOLS
        for number in range(pool.size)
    ]
    jobs = random.Random(_SEED).choices(_JOB_TYPES, [job.frequency for job in _JOB_TYPES], k=_NUMBER_OF_JOBS)
    tasks = [
        trace_task(f"job-{number:03}", job.cores * 1000, job.gibibytes * 1024, job.gpus, job.gpu_milli, job.models)
        for number, job in enumerate(jobs)
    ]
    return SimonScenario(nodes, TaskSet(tasks))
