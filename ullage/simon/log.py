"""The log lines that Simon would print for a run, word for word, for scripts that parse Simon's logs."""

from collections.abc import Iterator, Sequence
from functools import cache

from ullage.simon.bellman import BellmanFragmentation
from ullage.simon.exports import simon_node_name
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.measures import ClusterAnalysis, PhaseSeries, phase_series, state_series
from ullage.simon.node_state import GpuNodeState
from ullage.simon.result import ExperimentResult
from ullage.simon.simulation import (
    APPS,
    INIT_SCHEDULE,
    POST_DESCHEDULE,
    POST_EVICTION,
    SCHEDULE_INFLATION,
    SimulationEvent,
    SimulationPhase,
)
from ullage.simon.task import MILLI_PER_GPU, GpuRequest

_SIMON_RESOURCE_NAMES = {"cpu": "MilliCpuLeft", "memory": "Memory", "gpus": "Gpu", "gpu_milli": "MilliGpu"}
_EMPTY_LINE = ""


def log_messages(result: ExperimentResult) -> Iterator[str]:
    """Yield the run's log messages. A message ends in a newline wherever Simon's does, because its log shows that."""
    return _SimonLog(result).messages()


class _SimonLog:
    """Writes the log of one run, and holds what Simon carries over from one report to the next."""

    def __init__(self, result: ExperimentResult) -> None:
        self._result = result
        self._analyses = {analysis.tag: analysis for analysis in result.analyses}
        self._states_after = {layout.tag: layout.node_states for layout in result.layouts}
        self._bellman_for = cache(lambda fragmentation: BellmanFragmentation(fragmentation.typical))
        self._arrived = 0.0
        """The GPU requested so far in the latest phase."""

    def messages(self) -> Iterator[str]:
        result = self._result
        phases = result.simulation.phases
        first_phases = [phase for phase in phases if phase.tag in (INIT_SCHEDULE, SCHEDULE_INFLATION)]
        yield f"Number of original workload pods: {result.original_pods}"
        for phase in first_phases:
            yield from self._phase_messages(phase)
        if result.new_workload_pods is not None:
            yield f"Number of new workload pods: {result.new_workload_pods}\n"
            yield from self._report_between_phases(self._states_after[INIT_SCHEDULE], result.simulation.fragmentation)
        for phase in phases[len(first_phases) :]:
            yield from self._phase_messages(phase)
        if unscheduled := result.unscheduled:
            yield f"there are {len(unscheduled)} unscheduled pods\n"

    def _phase_messages(self, phase: SimulationPhase) -> Iterator[str]:
        if phase.tag == POST_DESCHEDULE:
            yield from _analysis_messages(self._analyses[POST_EVICTION])
            yield f"[DescheduleCluster] Num of Descheduled Pods: {len(phase.events)}\n"
            yield from self._event_messages(phase)
            yield f"[DescheduleCluster] Num of Failed Pods: {len(phase.failures)}\n"
            yield from _analysis_messages(self._analyses[phase.tag])
            yield from self._report_between_phases(self._states_after[phase.tag], phase.fragmentation)
            return
        yield from self._event_messages(phase)
        if phase.tag != APPS:
            yield from _failure_messages(phase.failures)
            yield from _analysis_messages(self._analyses[phase.tag])

    def _event_messages(self, phase: SimulationPhase) -> Iterator[str]:
        series = phase_series(phase)
        bellman = self._bellman_for(phase.fragmentation)
        unmeasured = dict(enumerate(phase.start))
        bellman_by_node: dict[int, float] = {}
        self._arrived = 0.0
        for index, event in enumerate(phase.events):
            pod = f"pod({event.task.pod.key})"
            if event.task.is_marked_unscheduled:
                yield f"[{index}] {pod} has unscheduled annotation\n"
                continue
            yield f"[{index}] attempt to {'delete' if event.leaves else 'create'} {pod}\n"
            if event.reason:
                yield f"[deletePod] attempt to delete a non-scheduled {pod}\n"
                yield f"[{index}] failed to schedule {pod}: {_format_request(event.task.request)}\n"
            if event.placed:
                _, state_after = event.node_states
                unmeasured[event.placed.node] = state_after
            if event.placed and not event.leaves:
                node = simon_node_name(self._result.simulation.nodes, event.placed.node)
                yield f"{pod} is scheduled to node({node})\n"
            if not event.leaves:
                self._arrived += event.task.request.total
            # A state is measured only when it is reported, because that changes the values of later states.
            bellman_by_node.update((position, bellman(state)) for position, state in unmeasured.items())
            unmeasured.clear()
            yield from self._report(series, index, sum(bellman_by_node.values()))

    def _report_between_phases(self, states: Sequence[GpuNodeState], fragmentation: Fragmentation) -> Iterator[str]:
        bellman = self._bellman_for(fragmentation)
        return self._report(state_series(states, fragmentation), 0, sum(map(bellman, states)))

    def _report(self, series: PhaseSeries, index: int, bellman: float) -> Iterator[str]:
        """Yield the three lines on the cluster as it is at one index of the series."""
        idle = series.capacity - series.used[index]
        fragments = series.fragments[index]
        yield (
            f"[Report]; Frag amount: {fragments:.2f}; Frag ratio: {_format_percent(fragments, idle)}%; "
            f"Q124 ratio: {_format_percent(series.q124[index], idle)}%; (origin)\n"
        )
        yield f"[Report]; Frag amount: {bellman:.2f}; Frag ratio: {_format_percent(bellman, idle)}%; (bellman)\n"
        yield (
            f"[Alloc]; Used nodes: {series.used_nodes[index]:.0f}; Used GPUs: {series.used_gpus[index]:.0f}; "
            f"Used GPU Milli: {series.used[index]:.0f}; Total GPUs: {series.capacity // MILLI_PER_GPU}; "
            f"Arrived GPU Milli: {self._arrived:.0f}\n"
        )


def _failure_messages(failures: Sequence[SimulationEvent]) -> Iterator[str]:
    if not failures:
        return
    yield "Failed Pods in detail:\n"
    for event in failures:
        yield f"  {event.task.pod.key}: {_format_request(event.task.request)}\n"
    yield _EMPTY_LINE  # Simon's scripts take this for the end of the list.


def _format_percent(part: float, whole: float) -> str:
    """Return a percentage as Simon prints it, which is NaN if the whole is zero."""
    return f"{100 * part / whole:.2f}" if whole else "NaN"


def _format_request(request: GpuRequest) -> str:
    return f"<CPU: {request.cpu / 1000:6.2f}, GPU: {request.count} x {{{request.milli:<4}}}m ({request.models})>"


def _analysis_messages(analysis: ClusterAnalysis) -> Iterator[str]:
    def idle_gpu_line(name: str, milli: float) -> str:
        return f"{name:<13}: {milli / 1000:6.2f} x 10^3 ({_format_percent(milli, analysis.idle):>5}%)\n"

    yield _EMPTY_LINE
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
    yield _EMPTY_LINE
