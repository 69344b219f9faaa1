"""The log lines that Simon would print for a run, word for word, for scripts that parse Simon's logs."""

from collections.abc import Iterator

from ullage.simon.exports import simon_node_name
from ullage.simon.measures import ClusterAnalysis, phase_series
from ullage.simon.result import ExperimentResult
from ullage.simon.simulation import POST_DESCHEDULE, POST_EVICTION, SimonSimulation, SimulationPhase
from ullage.simon.task import MILLI_PER_GPU, GpuRequest

_SIMON_RESOURCE_NAMES = {"cpu": "MilliCpuLeft", "memory": "Memory", "gpus": "Gpu", "gpu_milli": "MilliGpu"}


def log_messages(result: ExperimentResult) -> Iterator[str]:
    """Yield the run's log messages. A message ends in a newline wherever Simon's does, because its log shows that."""
    analyses = {analysis.tag: analysis for analysis in result.analyses}
    for phase in result.simulation.phases:
        if phase.tag == POST_DESCHEDULE:
            yield from _analysis_messages(analyses[POST_EVICTION])
        yield from _event_messages(phase, result.simulation)
        if phase.tag in analyses:
            yield from _analysis_messages(analyses[phase.tag])


def _event_messages(phase: SimulationPhase, simulation: SimonSimulation) -> Iterator[str]:
    series = phase_series(phase)
    fragment_ratios = series.percent_of_idle(series.fragments)
    q124_ratios = series.percent_of_idle(series.q124)
    for index, event in enumerate(phase.events):
        pod = f"pod({event.task.pod.key})"
        if event.task.is_marked_unscheduled:
            yield f"[{index}] {pod} has unscheduled annotation\n"
            continue
        yield f"[{index}] attempt to {'delete' if event.leaves else 'create'} {pod}\n"
        if event.reason:
            yield f"[{index}] failed to schedule {pod}: {_format_request(event.task.request)}\n"
        elif event.placed and not event.leaves:
            yield f"{pod} is scheduled to node({simon_node_name(simulation.nodes, event.placed.node)})\n"
        yield (
            f"[Report]; Frag amount: {series.fragments[index]:.2f}; Frag ratio: {fragment_ratios[index]:.2f}%; "
            f"Q124 ratio: {q124_ratios[index]:.2f}%; (origin)\n"
        )
        yield (
            f"[Alloc]; Used nodes: {series.used_nodes[index]:.0f}; Used GPUs: {series.used_gpus[index]:.0f}; "
            f"Used GPU Milli: {series.used[index]:.0f}; Total GPUs: {series.capacity // MILLI_PER_GPU}; "
            f"Arrived GPU Milli: {series.arrived[index]:.0f}\n"
        )


def _format_request(request: GpuRequest) -> str:
    return f"<CPU: {request.cpu / 1000:6.2f}, GPU: {request.count} x {{{request.milli:<4}}}m ({request.models})>"


def _analysis_messages(analysis: ClusterAnalysis) -> Iterator[str]:
    def idle_gpu_line(name: str, milli: float) -> str:
        return f"{name:<13}: {milli / 1000:6.2f} x 10^3 ({100 * milli / max(1, analysis.idle):5.2f}%)\n"

    yield f"========== Cluster Analysis Results ({analysis.tag}) =========="
    yield "Allocation Ratio:\n"
    for resource, (allocated, total) in analysis.allocation.items():
        percent = 100 * allocated / max(1, total)
        yield f"    {_SIMON_RESOURCE_NAMES[resource]:<8}: {percent:4.1f}% ({allocated}/{total})\n"
    for name, milli in analysis.classes.items():
        yield idle_gpu_line(name, milli)
    yield "--------------------"
    yield f"idle_gpu_milli: {analysis.idle / 1000:6.2f} x 10^3 (100.0%)\n"
    yield idle_gpu_line("frag_gpu_milli", analysis.fragments)
    yield "=============================================="
