"""Simon's log lines, for scripts that read them."""

from collections.abc import Iterator

from ullage.simon.exports import simon_node_name
from ullage.simon.measures import ClusterAnalysis, phase_series
from ullage.simon.result import ExperimentResult
from ullage.simon.simulation import SimonSimulation, SimulationPhase
from ullage.simon.task import MILLI_PER_GPU, GpuRequest

_RESOURCES = {"cpu": "MilliCpuLeft", "memory": "Memory", "gpus": "Gpu", "gpu_milli": "MilliGpu"}


def log_messages(outcome: ExperimentResult) -> Iterator[str]:
    """Each ends in a newline where Simon's does, since its log shows that."""
    analyses = {analysis.tag: analysis for analysis in outcome.analyses}
    for phase in outcome.simulation.phases:
        if phase.tag == "PostDeschedule":
            yield from _block(analyses["PostEviction"])
        yield from _events(phase, outcome.simulation)
        if phase.tag in analyses:
            yield from _block(analyses[phase.tag])


def _events(phase: SimulationPhase, simulation: SimonSimulation) -> Iterator[str]:
    figures = phase_series(phase)
    ratios, q124 = figures.percent_of_idle(figures.fragments), figures.percent_of_idle(figures.q124)
    for at, event in enumerate(phase.events):
        pod = f"pod({event.task.pod.key})"
        if event.task.is_marked_unscheduled:
            yield f"[{at}] {pod} has unscheduled annotation\n"
            continue
        yield f"[{at}] attempt to {'delete' if event.leaves else 'create'} {pod}\n"
        if event.reason:
            yield f"[{at}] failed to schedule {pod}: {_size(event.task.request)}\n"
        elif event.placed and not event.leaves:
            yield f"{pod} is scheduled to node({simon_node_name(simulation.nodes, event.placed.node)})\n"
        yield (
            f"[Report]; Frag amount: {figures.fragments[at]:.2f}; Frag ratio: {ratios[at]:.2f}%; "
            f"Q124 ratio: {q124[at]:.2f}%; (origin)\n"
        )
        yield (
            f"[Alloc]; Used nodes: {figures.used_nodes[at]:.0f}; Used GPUs: {figures.used_gpus[at]:.0f}; "
            f"Used GPU Milli: {figures.used[at]:.0f}; Total GPUs: {figures.capacity // MILLI_PER_GPU}; "
            f"Arrived GPU Milli: {figures.arrived[at]:.0f}\n"
        )


def _size(ask: GpuRequest) -> str:
    return f"<CPU: {ask.cpu / 1000:6.2f}, GPU: {ask.count} x {{{ask.milli:<4}}}m ({ask.models})>"


def _block(analysis: ClusterAnalysis) -> Iterator[str]:
    def line(name: str, amount: float) -> str:
        return f"{name:<13}: {amount / 1000:6.2f} x 10^3 ({100 * amount / max(1, analysis.idle):5.2f}%)\n"

    yield f"========== Cluster Analysis Results ({analysis.tag}) =========="
    yield "Allocation Ratio:\n"
    for resource, (taken, total) in analysis.allocation.items():
        yield f"    {_RESOURCES[resource]:<8}: {100 * taken / max(1, total):4.1f}% ({taken}/{total})\n"
    yield from (line(name, amount) for name, amount in analysis.classes.items())
    yield "--------------------"
    yield f"idle_gpu_milli: {analysis.idle / 1000:6.2f} x 10^3 (100.0%)\n"
    yield line("frag_gpu_milli", analysis.fragments)
    yield "=============================================="
