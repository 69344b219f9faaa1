"""The fewest new nodes at which everything fits."""

from ullage.simon.result import ExperimentResult
from ullage.simon.run import NEW_NODE_LABEL, Experiment, run
from ullage.simon.simulation import SimulationCallback

MAX_NEW_NODES = 8192


def run_until_it_fits(experiment: Experiment, watcher: SimulationCallback | None = None) -> ExperimentResult:
    """Doubles, then halves the gap. If no number will do, it gives the run without new nodes."""
    first = enough = run(experiment, watcher)
    if experiment.scenario.new_node is None:
        return first
    too_few = 0
    while enough.failure_message:
        if _has_spare_node(enough) or enough.nodes_added >= MAX_NEW_NODES:
            left = enough.unscheduled[:1]
            why = f"{left[0].task.pod.key} still fails: {left[0].reason}" if left else enough.failure_message
            first.notes.append(f"no number of new nodes will do: with {enough.nodes_added:,}, {why}")
            return first
        too_few, enough = enough.nodes_added, run(experiment, watcher, max(1, 2 * enough.nodes_added))
    while enough.nodes_added - too_few > 1:
        tried = run(experiment, watcher, (too_few + enough.nodes_added) // 2)
        too_few, enough = (tried.nodes_added, enough) if tried.failure_message else (too_few, tried)
    return enough


def _has_spare_node(outcome: ExperimentResult) -> bool:
    """Pods fail although a new node was never used, so one more won't be either."""
    simulation = outcome.simulation
    events = (event for phase in simulation.phases for event in phase.events)
    used = {event.placed.node for event in events if event.placed and not event.task.is_node_bound}
    spare = (at not in used for at, node in enumerate(simulation.nodes) if NEW_NODE_LABEL in node.labels)
    return bool(outcome.unscheduled) and any(spare)
