"""One run, phase by phase in Simon's order."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.resources import CPU
from ullage.simon import queue
from ullage.simon.config import SimonSettings
from ullage.simon.descheduling import pods_to_evict
from ullage.simon.fragmentation import typical_pods
from ullage.simon.go_random import GoRandom
from ullage.simon.measures import analyse
from ullage.simon.node_state import device_count, device_memory
from ullage.simon.policy import SimonPolicy
from ullage.simon.queue import QueueEntry
from ullage.simon.result import ExperimentResult, PhaseSnapshot
from ullage.simon.scenario import SimonScenario, TaskSet, daemon_tasks
from ullage.simon.simulation import SimonSimulation, SimulationCallback, SimulationPhase
from ullage.simon.task import MILLI_PER_GPU, SimonTask

NEW_NODE_LABEL = "simon/new-node"
_DRAWS_OF_STARTING_WATCHERS = 10


@dataclass(frozen=True)
class Experiment:
    scenario: SimonScenario
    settings: SimonSettings
    policy: SimonPolicy
    ceilings: Mapping[str, int] = field(default_factory=dict)
    """The most of the cluster's `cpu` and `memory` that may be requested, in percent."""


def run(experiment: Experiment, watcher: SimulationCallback | None = None, added: int = 0) -> ExperimentResult:
    """With so many of the scenario's new nodes. The load is the same however many that is."""
    scenario, settings, notes = _sized(experiment.scenario), experiment.settings, list[str]()
    new_nodes = _new_nodes(scenario, added)
    workload, chance = _workload(scenario.cluster.tasks), GoRandom(settings.workload_tuning_config.seed)
    chance.draw()  # Simon logs one.
    unserved = [node for node in scenario.nodes if node.name not in scenario.nodes_with_daemon_pods]
    tasks = [*scenario.cluster.tasks, *daemon_tasks(scenario.cluster.daemons, unserved)]
    cpu_left = sum(node.allocatable.get(CPU, 0) for node in scenario.nodes) - sum(task.request.cpu for task in tasks)
    gpu_capacity = MILLI_PER_GPU * sum(map(device_count, scenario.nodes))
    tasks = _queued(tasks, workload, gpu_capacity, settings, chance, notes)
    left = cpu_left, gpu_capacity - sum(task.request.total for task in tasks)
    for _ in range(_DRAWS_OF_STARTING_WATCHERS):
        chance.draw()
    nodes = sorted([*scenario.nodes, *new_nodes], key=lambda node: node.name)
    nodes = [node for _, node in sorted(zip(chance.permutation(len(nodes)), nodes, strict=True))]
    typical = typical_pods((task.request for task in workload), settings.typical_pods_config)
    simulation = SimonSimulation(nodes, scenario.other_objects, experiment.policy, typical, chance, watcher)
    outcome = ExperimentResult(simulation, experiment.ceilings, len(new_nodes), notes)
    ratio = settings.workload_inflation_config.ratio

    tasks += daemon_tasks(scenario.cluster.daemons, new_nodes)
    _conclude(outcome, simulation.run_phase("InitSchedule", queue.queue_entries(tasks)))
    if ratio > 1:
        _inflate(outcome, "ScheduleInflation", list(queue.inflation_clones(workload, ratio, *left, chance)))
    if scenario.new_workload is not None:
        workload = _workload(scenario.new_workload)
        simulation.set_typical_pods(typical_pods((task.request for task in workload), settings.typical_pods_config))
    if settings.deschedule_config.policy:
        _deschedule(outcome, settings)
    if ratio > 1 and (settings.deschedule_config.policy or scenario.new_workload is not None):
        _inflate(outcome, "DescheduleInflation", list(queue.inflation_clones(workload, ratio, *left, chance)))
    for app in scenario.apps:
        simulation.run_phase(
            "Apps", queue.queue_entries(queue.in_app_order([*app.tasks, *daemon_tasks(app.daemons, nodes)]))
        )
    if gpu_capacity and not simulation.fragmentation.typical:
        notes.append("there are no typical pods, so fragmentation reads 0 and FGD ties everywhere")
    return outcome


def _workload(tasks: Sequence[SimonTask]) -> list[SimonTask]:
    """What typical pods, tuning and inflation draw on."""
    return sorted((task.unplaced() for task in tasks if not task.is_node_bound), key=lambda task: task.pod.name)


def _queued(
    tasks: Sequence[SimonTask],
    workload: Sequence[SimonTask],
    capacity: int,
    settings: SimonSettings,
    chance: GoRandom,
    notes: list[str],
) -> list[SimonTask]:
    """Pods that are tied to a node count towards the tuned load, but are never cut."""
    bound, ratio = [task for task in tasks if task.pod.node], settings.workload_tuning_config.ratio
    waiting = queue.initial_order(
        [task for task in tasks if not task.pod.node], chance if settings.shuffle_pod else None
    )
    tied = bound + [task for task in waiting if task.is_node_bound]
    free = [task for task in waiting if not task.is_node_bound]
    target = ratio * capacity - sum(task.request.total for task in tied)
    if ratio <= 0:
        return tied + free
    if target < 0 or not capacity:
        notes.append(f"the load is not tuned: {'bound pods alone exceed it' if capacity else 'there are no GPUs'}")
        return tied + free
    return tied + queue.tune_load(free, workload, target, chance)


def _inflate(outcome: ExperimentResult, tag: str, clones: Sequence[SimonTask]) -> None:
    if not clones:
        outcome.notes.append(f"{tag} has no pods: the first would take the requests past the cluster's CPU or GPUs")
        return
    outcome.simulation.run_phase(tag, [QueueEntry(clone) for clone in clones], probing=True)
    outcome.analyses.append(analyse(outcome.simulation, tag))
    for clone in clones:
        outcome.simulation.remove(clone)


def _deschedule(outcome: ExperimentResult, settings: SimonSettings) -> None:
    simulation = outcome.simulation
    evicted = [placed.task for placed in pods_to_evict(simulation, settings.deschedule_config)]
    for task in evicted:
        simulation.remove(task)
    outcome.analyses.append(analyse(simulation, "PostEviction"))
    _conclude(outcome, simulation.run_phase("PostDeschedule", [QueueEntry(task.unplaced()) for task in evicted]))


def _conclude(outcome: ExperimentResult, phase: SimulationPhase) -> None:
    simulation = outcome.simulation
    rooms = list(simulation.gpus.node_states)
    outcome.analyses.append(analyse(simulation, phase.tag))
    outcome.layouts.append(PhaseSnapshot(phase.tag, rooms, list(simulation.placed.values()), phase.failures))


def _sized(scenario: SimonScenario) -> SimonScenario:
    """Pods that ask for GPU memory get the share that this is of the commonest device."""
    nodes = [*scenario.nodes, *filter(None, [scenario.new_node])]
    usual = statistics.mode([device_memory(node) for node in nodes if device_count(node)] or [0])

    def sized(tasks: Sequence[SimonTask]) -> list[SimonTask]:
        return [
            replace(t, request=replace(t.request, milli=min(MILLI_PER_GPU, t.request.share_of(usual))))
            if t.request.memory
            else t
            for t in tasks
        ]

    cluster, *apps = (TaskSet(sized(work.tasks), sized(work.daemons)) for work in (scenario.cluster, *scenario.apps))
    later = scenario.new_workload and sized(scenario.new_workload)
    return dataclasses.replace(scenario, cluster=cluster, apps=apps, new_workload=later)


def _new_nodes(scenario: SimonScenario, number: int) -> list[Node]:
    if not (template := scenario.new_node):
        return []
    taken = {node.name for node in scenario.nodes}
    names = islice((name for at in count() if (name := f"simon-{at:05}") not in taken), number)
    return [
        replace(template, name=name, labels={**template.labels, HOSTNAME: name, NEW_NODE_LABEL: ""}) for name in names
    ]
