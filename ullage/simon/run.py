"""One run, phase by phase in Simon's order."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.resources import CPU
from ullage.simon import queue
from ullage.simon.config import Settings
from ullage.simon.descheduling import victims
from ullage.simon.fragmentation import typical_pods
from ullage.simon.go_random import GoRandom
from ullage.simon.measures import Analysis, analyse
from ullage.simon.policy import Policy
from ullage.simon.queue import Arrival
from ullage.simon.rooms import Room, device_count, device_memory
from ullage.simon.scenario import Scenario, daemon_tasks
from ullage.simon.simulation import Event, Phase, Placed, Simulation, Watcher
from ullage.simon.task import WHOLE, Task

NEW_NODE_LABEL = "simon/new-node"
_DRAWS_OF_STARTING_WATCHERS = 10


@dataclass(frozen=True)
class Layout:
    """The cluster at the end of a phase, for the exports."""

    tag: str
    rooms: Sequence[Room]
    placed: Sequence[Placed]
    failures: Sequence[Event]


@dataclass(frozen=True)
class Outcome:
    simulation: Simulation
    ceilings: Mapping[str, int]
    nodes_added: int
    analyses: list[Analysis] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)

    @property
    def unscheduled(self) -> list[Event]:
        """Inflation only probes, so its failures don't count."""
        return [
            one for phase in self.simulation.phases if not phase.tag.endswith("Inflation") for one in phase.failures
        ]

    @property
    def complaint(self) -> str:
        """Empty on success."""
        if failed := len(self.unscheduled):
            return f"there are {failed} unscheduled pods"
        allocation = analyse(self.simulation, "").allocation if self.ceilings else {}
        for resource, ceiling in self.ceilings.items():
            if (rate := 100 * allocation[resource][0] // max(1, allocation[resource][1])) > ceiling:
                return f"the average occupancy rate({rate}%) of {resource} goes beyond the env setting({ceiling}%)"
        return ""


@dataclass(frozen=True)
class Experiment:
    scenario: Scenario
    settings: Settings
    policy: Policy
    ceilings: Mapping[str, int] = field(default_factory=dict)
    """The most of the cluster's `cpu` and `memory` that may be requested, in percent."""


def run(experiment: Experiment, watcher: Watcher | None = None, added: int = 0) -> Outcome:
    """With so many of the scenario's new nodes. The load is the same however many that is."""
    scenario, settings = experiment.scenario, experiment.settings
    new_nodes = [_new_node(scenario.new_node, number) for number in range(added) if scenario.new_node]
    nodes = sorted([*scenario.nodes, *new_nodes], key=lambda node: node.name)
    tasks = _sized(scenario.cluster.tasks, scenario.nodes or nodes)
    workload, chance = _workload(tasks), GoRandom(settings.workload_tuning_config.seed)
    chance.draw()  # Simon logs one.
    tasks += daemon_tasks(
        scenario.cluster.daemons, [node for node in scenario.nodes if node.name not in scenario.served]
    )
    cpu_left = sum(node.allocatable.get(CPU, 0) for node in scenario.nodes) - sum(task.ask.cpu for task in tasks)
    gpu_capacity = WHOLE * sum(map(device_count, scenario.nodes))
    tasks = _queued(tasks, workload, gpu_capacity, settings, chance)
    gpu_left = gpu_capacity - sum(task.ask.total for task in tasks)
    for _ in range(_DRAWS_OF_STARTING_WATCHERS):
        chance.draw()
    nodes = [node for _, node in sorted(zip(chance.permutation(len(nodes)), nodes, strict=True))]
    typical = typical_pods((task.ask for task in workload), settings.typical_pods_config)
    simulation = Simulation(nodes, scenario.surroundings, experiment.policy, typical, chance, watcher)
    outcome = Outcome(simulation, experiment.ceilings, len(new_nodes))

    def inflate(tag: str) -> None:
        ratio = settings.workload_inflation_config.ratio
        if clones := list(queue.clones(workload, ratio, cpu_left, gpu_left, chance)):
            simulation.play(tag, [Arrival(clone) for clone in clones])
            outcome.analyses.append(analyse(simulation, tag))
            for clone in clones:
                simulation.remove(clone)

    _conclude(
        outcome,
        simulation.play("InitSchedule", queue.arrivals([*tasks, *daemon_tasks(scenario.cluster.daemons, new_nodes)])),
    )
    inflate("ScheduleInflation")
    if scenario.new_workload is not None:
        workload = _workload(_sized(scenario.new_workload, nodes))
        simulation.expect(typical_pods((task.ask for task in workload), settings.typical_pods_config))
    if settings.deschedule_config.policy:
        _deschedule(outcome, settings)
    if settings.deschedule_config.policy or scenario.new_workload is not None:
        inflate("DescheduleInflation")
    for app in scenario.apps:
        simulation.play(
            "Apps", queue.arrivals(queue.in_app_order([*_sized(app.tasks, nodes), *daemon_tasks(app.daemons, nodes)]))
        )
    return outcome


def _workload(tasks: Sequence[Task]) -> list[Task]:
    """What typical pods, tuning and inflation draw on."""
    return sorted((task.unplaced() for task in tasks if not task.is_resident), key=lambda task: task.pod.name)


def _queued(
    tasks: Sequence[Task], workload: Sequence[Task], capacity: int, settings: Settings, chance: GoRandom
) -> list[Task]:
    """Bound pods count towards the tuned load, but are never cut."""
    bound, ratio = [task for task in tasks if task.pod.node], settings.workload_tuning_config.ratio
    waiting = queue.ordered([task for task in tasks if not task.pod.node], chance if settings.shuffle_pod else None)
    if ratio > 0 and capacity:
        waiting = queue.tuned(waiting, workload, ratio * capacity - sum(task.ask.total for task in bound), chance)
    return bound + waiting


def _deschedule(outcome: Outcome, settings: Settings) -> None:
    simulation = outcome.simulation
    evicted = [placed.task for placed in victims(simulation, settings.deschedule_config)]
    for task in evicted:
        simulation.remove(task)
    outcome.analyses.append(analyse(simulation, "PostEviction"))
    _conclude(outcome, simulation.play("PostDeschedule", [Arrival(task.unplaced()) for task in evicted]))


def _conclude(outcome: Outcome, phase: Phase) -> None:
    simulation = outcome.simulation
    rooms = list(simulation.devices.rooms)
    outcome.analyses.append(analyse(simulation, phase.tag))
    outcome.layouts.append(Layout(phase.tag, rooms, list(simulation.placed.values()), phase.failures))


def _sized(tasks: Sequence[Task], nodes: Sequence[Node]) -> list[Task]:
    """Those that ask for GPU memory get the share that this is of the commonest device."""
    usual = statistics.mode([device_memory(node) for node in nodes if device_count(node)] or [0])
    room = Room(0, 0, "", usual, ())
    return [
        replace(task, ask=replace(task.ask, milli=min(WHOLE, room.share(task.ask)))) if task.ask.memory else task
        for task in tasks
    ]


def _new_node(template: Node, number: int) -> Node:
    name = f"simon-{number:05}"
    return replace(template, name=name, labels={**template.labels, HOSTNAME: name, NEW_NODE_LABEL: ""})
