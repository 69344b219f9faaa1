"""One run of Simon: its curves as they grow, its devices, its fragments by class, and what failed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tui.shell.cells import draw_labeled_texts, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import KeyAction
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.view import View
from tui.simon.runs import SimonRun
from ullage.model.node import Node
from ullage.model.resources import CPU
from ullage.model.wording import format_amount, format_amounts
from ullage.simon.task import GPU_MODEL, MILLI_PER_GPU
from widgets import heat
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.plot import LinePlot, PlotSeries
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.simon.node_state import GpuNodeState
    from ullage.simon.simulation import SimulationEvent

CANCEL_RUN = KeyAction("cancel", ("X",), "cancel", "Cancel the simulation", footer=2, changes_rows=True)

_CLASSES = {
    "q3_satisfied": "usable",
    "q2_lack_gpu": "GPU too small",
    "q4_lack_cpu": "lacks CPU",
    "q1_lack_both": "lacks both",
    "no_access": "other model",
    "xl_satisfied": "CPU pod fits",
    "xr_lack_cpu": "CPU pod lacks",
}


def progress_bar(run: SimonRun, width: int) -> Line:
    return gauge(width, run.progress.done / max(1, run.progress.planned)) if run.progress else [("waiting", "dim")]


def draw_curves(runs: Sequence[tuple[SimonRun, str]], figure: str) -> Drawing:
    """Each run in its tone."""
    pictures = [(run.progress, tone) for run, tone in runs if run.progress]
    if not any(picture.analysis.allocation["gpus"][1] for picture, _ in pictures):
        return draw_labeled_texts([("", "There are no GPUs." * bool(pictures), "dim")])
    series = [PlotSeries(getattr(picture, figure), tone) for picture, tone in pictures]
    ends = "0", f"arrived load {len(series[-1].values) - 1}%"
    return LinePlot(series, 100 if figure == "allocation" else 1, "{:.0f}%".format, ends)


class SimonRunPage(View):
    DEFAULT_CSS = """
    SimonRunPage { layout: grid; grid-size: 2; grid-rows: 4 7 6 1fr; }
    SimonRunPage #status, SimonRunPage #failed { column-span: 2; }
    .tall SimonRunPage { grid-rows: 5 3fr 3fr 2fr; }
    """

    keys = (CANCEL_RUN, KeyAction("devices", ("d",), "devices", "On a run's page: list the nodes and GPUs", footer=3))

    def __init__(self, run: SimonRun) -> None:
        self._run, self._map = run, TextPanel("Devices", self._devices, "devices")
        self._head = TextPanel("Run", self._status, "status")
        super().__init__(
            str(run.policy),
            self._head,
            TextPanel("Allocated GPUs", lambda _: draw_curves([(run, "ok")], "allocation")),
            TextPanel("Fragmented GPUs", lambda _: draw_curves([(run, "warn")], "fragmentation")),
            self._map,
            ListPanel("Idle GPUs", self._by_class, header=False),
            ListPanel("Failed", self._failures, "failed", header=False),
        )
        self.active = self.lists[-1]

    def on_mount(self) -> None:
        self.call_after_refresh(self._map.set_caption, "", heat.LEGEND)
        self.call_after_refresh(self._head.set_caption, self._run.title)

    def is_available(self, action: str) -> bool:
        return not self._run.is_over if action == "cancel" else super().is_available(action)

    def action_cancel(self) -> None:
        self._run.task.cancel()

    def action_expand(self) -> View:
        return View("notes", TextPanel("Run", self._status))

    def action_devices(self) -> View:
        return View("nodes", ListPanel("Nodes", self._node_rows))

    def _status(self, _: ViewContext) -> Drawing:
        run, picture = self._run, self._run.progress
        if run.error:
            return draw_labeled_texts([("", run.error, "bad")], 1)
        ended = run.verdict or "Cancelled", "ok" if run.succeeded else "warn"
        state: Line = [ended] if run.is_over else progress_bar(run, 20)
        if picture and not run.is_over:
            state.append((f" {picture.phase} {picture.done:,} of {picture.planned:,}", ""))
        if picture and (allocated := picture.analysis.allocated) is not None:
            state.append((f"  {allocated:.2f}% of GPUs allocated", "strong"))
        if picture and (fragmented := picture.analysis.fragmented) is not None:
            state.append((f"  {fragmented:.2f}% fragmented", "dim"))
        notes = draw_labeled_texts([("", text, "dim") for text in (*run.result_notes, *run.notes)], 1)
        return lambda width, height: [[(" ", ""), *state], *notes(width, height)]

    def _devices(self, _: ViewContext) -> Drawing:
        nodes = self._run.progress.nodes if self._run.progress else ()
        groups = [_shares(room) for _, room in nodes if room.free]
        return heat.HeatMap(groups, "node")

    def _by_class(self, _: ViewContext, row_filter: RowFilter) -> Listing[str]:
        if not (self._run.progress and (analysis := self._run.progress.analysis).idle):
            return Listing((), (), str, ("None is idle." * bool(self._run.progress), "dim"))

        def bar(name: str, width: int) -> Line:
            return gauge(width, analysis.classes[name] / analysis.idle, tone="ok" if name == "q3_satisfied" else "warn")

        columns: list[Column[str]] = [
            Column("class", lambda name: [("" if name == "no_access" else name[:2], "dim")], 2),
            Column("for a typical pod", lambda name: [(_CLASSES[name], "")], 13),
            Column("", lambda name: partial(bar, name), 8, 40, graphic=True),
            Column("GPUs", lambda name: [(f"{analysis.classes[name] / MILLI_PER_GPU:,.1f}", "")], 7, right=True),
        ]
        rows = sorted(_CLASSES, key=lambda name: -analysis.classes[name])
        return Listing(columns, rows, str, detail=f"{analysis.idle / MILLI_PER_GPU:,.1f}, for typical pods")

    def _failures(self, _: ViewContext, row_filter: RowFilter) -> Listing[tuple[str, SimulationEvent]]:
        failures = self._run.progress.failures if self._run.progress else ()
        rows = [
            (tag, one) for tag, one in failures if row_filter(f"{one.task.pod.name} {one.reason}", one.task.pod.labels)
        ]
        columns: list[Column[tuple[str, SimulationEvent]]] = [
            name_column("pod", lambda row: row[1].task.pod.name, rows, least=14),
            Column("phase", lambda row: [(row[0], "dim")], 19, drop_priority=1),
            Column("why", lambda row: [(row[1].reason.rpartition("nodes are available: ")[2], "")], 54, 200),
        ]
        return Listing(
            columns,
            rows,
            lambda row: row[1].task.pod.key,
            ("No pod has failed.", "dim"),
            lambda row: _failure_page(*row),
            key=lambda row: str(id(row[1])),
            detail=f"{len(rows):,}" * bool(rows),
        )

    def _node_rows(self, _: ViewContext, row_filter: RowFilter) -> Listing[tuple[Node, GpuNodeState]]:
        nodes = self._run.progress.nodes if self._run.progress else ()
        rows = [
            (node, room)
            for node, room in nodes
            if row_filter(f"{node.name} {node.labels.get(GPU_MODEL, '')}", node.labels)
        ]
        widest = max([7, *(2 * len(room.free) for _, room in rows)])
        columns: list[Column[tuple[Node, GpuNodeState]]] = [
            name_column("node", lambda row: row[0].name, rows),
            Column("model", lambda row: [(row[0].labels.get(GPU_MODEL, ""), "dim")], 10),
            Column(
                "devices",
                lambda row: [s for share in _shares(row[1]) for s in (heat.heat_cell(share), (" ", ""))],
                min(32, widest),
            ),
            Column(
                "idle GPUs",
                lambda row: [(f"{sum(row[1].free) / MILLI_PER_GPU:.2f}", "")],
                9,
                right=True,
                sort=lambda row: sum(row[1].free),
            ),
            Column(
                "free cpu",
                lambda row: [(format_amount(CPU, row[1].cpu), "")],
                8,
                right=True,
                sort=lambda row: row[1].cpu,
            ),
        ]
        return Listing(columns, rows, lambda row: row[0].name, legend=heat.LEGEND, detail=f"{len(rows):,}")


def _shares(room: GpuNodeState) -> list[float]:
    return [1 - free / MILLI_PER_GPU for free in room.free]


def _failure_page(phase: str, event: SimulationEvent) -> View:
    pod, ask = event.task.pod, event.task.request
    gpus = f"{ask.count} × {ask.milli / MILLI_PER_GPU:g}" + f" of {ask.models}" * bool(ask.models) if ask.milli else ""
    about = [
        ("Phase", phase, ""),
        ("Requests", format_amounts(pod.requests), ""),
        ("GPUs", gpus, ""),
        ("Why", event.reason, "warn"),
    ]
    return View(pod.name, TextPanel(pod.key, lambda _: draw_labeled_texts(about)))
