"""Simon's capacity planning: the fewest new nodes with which every pod fits."""

from ullage.framework.search import fewest_nodes
from ullage.simon.result import ExperimentResult
from ullage.simon.run import NEW_NODE_LABEL, Experiment, run
from ullage.simon.simulation import SimulationCallback

MAX_NEW_NODES = 8192


def run_until_it_fits(experiment: Experiment, watcher: SimulationCallback | None = None) -> ExperimentResult:
    """Return the run with the fewest new nodes that succeeds. If no number is enough, return the run without any."""
    if experiment.scenario.new_node is None:
        return run(experiment, watcher)
    # A result holds every event of its run, so only those that may be returned or described are kept.
    results: dict[int, ExperimentResult] = {}

    def run_with(nodes: int) -> ExperimentResult:
        if nodes not in results:
            results[nodes] = run(experiment, watcher, nodes)
            successes = [number for number, result in results.items() if not result.failure_message]
            for number in results.keys() - {0, nodes, min(successes, default=max(results))}:
                del results[number]
        return results[nodes]

    # A run can also fail with every pod placed, by passing a ceiling on usage. So count failures, not pods.
    nodes = fewest_nodes(
        lambda nodes: 1 if run_with(nodes).failure_message else 0,
        lambda nodes: _has_idle_node(run_with(nodes)),
        MAX_NEW_NODES,
    )
    result = run_with(nodes)
    if result.failure_message:
        largest = results[max(results)]
        why = largest.failure_message
        if largest.unscheduled:
            first = largest.unscheduled[0]
            why = f"{first.task.pod.key} still fails: {first.reason}"
        result.notes.append(f"adding nodes does not help: with {largest.nodes_added:,} added, {why}")
    return result


def _has_idle_node(result: ExperimentResult) -> bool:
    """Return whether pods fail although a new node was never used."""
    simulation = result.simulation
    events = (event for phase in simulation.phases for event in phase.events)
    used = {event.placed.node for event in events if event.placed and not event.task.is_node_bound}
    new = {position for position, node in enumerate(simulation.nodes) if NEW_NODE_LABEL in node.labels}
    return bool(result.unscheduled) and bool(new - used)
