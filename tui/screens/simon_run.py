"""One run of Simon: its curves as they grow, its devices, its fragments by class, and what failed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tui.cells import facts, name_column
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.simon.runs import Run
from tui.view import View
from ullage.model.node import Node
from ullage.model.resources import CPU
from ullage.model.wording import amount, listed
from ullage.simon.task import MODEL, WHOLE
from widgets import heat
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.plot import LinePlot, Series
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.simon.rooms import Room
    from ullage.simon.simulation import Event

_CLASSES = {
    "q3_satisfied": "usable",
    "q2_lack_gpu": "GPU too small",
    "q4_lack_cpu": "lacks CPU",
    "q1_lack_both": "lacks both",
    "no_access": "other model",
    "xl_satisfied": "CPU pod fits",
    "xr_lack_cpu": "CPU pod lacks",
}


def progress(run: Run, width: int) -> Line:
    return gauge(width, run.picture.done / max(1, run.picture.planned)) if run.picture else [("waiting", "dim")]


def curves(runs: Sequence[tuple[Run, str]], figure: str) -> Drawing:
    """Each run in its tone."""
    pictures = [(run.picture, tone) for run, tone in runs if run.picture]
    if not any(picture.analysis.allocation["gpus"][1] for picture, _ in pictures):
        return facts([("", "There are no GPUs." * bool(pictures), "dim")])
    series = [Series(getattr(picture, figure), tone) for picture, tone in pictures]
    ends = "0", f"arrived load {len(series[-1].values) - 1}%"
    return LinePlot(series, 100 if figure == "allocation" else 1, "{:.0f}%".format, ends)


class RunPage(View):
    def __init__(self, run: Run) -> None:
        self._run, self._map = run, TextPanel("Devices", self._devices, "devices")
        self._head = TextPanel("Run", self._status, "status")
        super().__init__(
            str(run.policy),
            self._head,
            TextPanel("Allocated GPUs", lambda _: curves([(run, "ok")], "allocation")),
            TextPanel("Fragmented GPUs", lambda _: curves([(run, "warn")], "fragmentation")),
            self._map,
            ListPanel("Idle GPUs", self._by_class, header=False),
            ListPanel("Failed", self._failures, "failed", header=False),
        )
        self.active = self.lists[-1]

    def on_mount(self) -> None:
        self.call_after_refresh(self._map.caption, "", heat.LEGEND)
        self.call_after_refresh(self._head.caption, self._run.title)

    def offers(self, action: str) -> bool:
        return not self._run.is_over if action == "cancel" else super().offers(action)

    def action_cancel(self) -> None:
        self._run.cancelled = True

    def action_expand(self) -> View:
        return View("notes", TextPanel("Run", self._status))

    def action_devices(self) -> View:
        return View("nodes", ListPanel("Nodes", self._node_rows))

    def _status(self, _: Scene) -> Drawing:
        run, picture = self._run, self._run.picture
        if run.error:
            return facts([("", run.error, "bad")], 1)
        ended = run.verdict or "Cancelled", "ok" if run.succeeded else "warn"
        state: Line = [ended] if run.is_over else progress(run, 20)
        if picture and not run.is_over:
            state.append((f" {picture.phase} {picture.done:,} of {picture.planned:,}", ""))
        if picture and (allocated := picture.analysis.allocated) is not None:
            state.append((f"  {allocated:.2f}% of GPUs allocated", "strong"))
        if picture and (fragmented := picture.analysis.fragmented) is not None:
            state.append((f"  {fragmented:.2f}% fragmented", "dim"))
        notes = facts([("", text, "dim") for text in (*run.remarks, *run.notes)], 1)
        return lambda width, height: [[(" ", ""), *state], *notes(width, height)]

    def _devices(self, _: Scene) -> Drawing:
        nodes = self._run.picture.nodes if self._run.picture else ()
        groups = [_shares(room) for _, room in nodes if room.free]
        return heat.HeatMap(groups, "node")

    def _by_class(self, _: Scene, keep: Keep) -> Listing[str]:
        if not (self._run.picture and (analysis := self._run.picture.analysis).idle):
            return Listing((), (), str, ("None is idle." * bool(self._run.picture), "dim"))

        def bar(name: str, width: int) -> Line:
            return gauge(width, analysis.classes[name] / analysis.idle, tone="ok" if name == "q3_satisfied" else "warn")

        columns: list[Column[str]] = [
            Column("class", lambda name: [("" if name == "no_access" else name[:2], "dim")], 2),
            Column("for a typical pod", lambda name: [(_CLASSES[name], "")], 13),
            Column("", lambda name: partial(bar, name), 8, 40, picture=True),
            Column("GPUs", lambda name: [(f"{analysis.classes[name] / WHOLE:,.1f}", "")], 7, right=True),
        ]
        rows = sorted(_CLASSES, key=lambda name: -analysis.classes[name])
        return Listing(columns, rows, str, detail=f"{analysis.idle / WHOLE:,.1f}, for typical pods")

    def _failures(self, _: Scene, keep: Keep) -> Listing[tuple[str, Event]]:
        failures = self._run.picture.failures if self._run.picture else ()
        rows = [(tag, one) for tag, one in failures if keep(f"{one.task.pod.name} {one.reason}", one.task.pod.labels)]
        columns: list[Column[tuple[str, Event]]] = [
            name_column("pod", lambda row: row[1].task.pod.name, rows, least=14),
            Column("phase", lambda row: [(row[0], "dim")], 19, optional=1),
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

    def _node_rows(self, _: Scene, keep: Keep) -> Listing[tuple[Node, Room]]:
        nodes = self._run.picture.nodes if self._run.picture else ()
        rows = [(node, room) for node, room in nodes if keep(f"{node.name} {node.labels.get(MODEL, '')}", node.labels)]
        widest = max([7, *(2 * len(room.free) for _, room in rows)])
        columns: list[Column[tuple[Node, Room]]] = [
            name_column("node", lambda row: row[0].name, rows),
            Column("model", lambda row: [(row[0].labels.get(MODEL, ""), "dim")], 10),
            Column(
                "devices",
                lambda row: [s for share in _shares(row[1]) for s in (heat.cell(share), (" ", ""))],
                min(32, widest),
            ),
            Column(
                "idle GPUs",
                lambda row: [(f"{sum(row[1].free) / WHOLE:.2f}", "")],
                9,
                right=True,
                sort=lambda row: sum(row[1].free),
            ),
            Column("free cpu", lambda row: [(amount(CPU, row[1].cpu), "")], 8, right=True, sort=lambda row: row[1].cpu),
        ]
        return Listing(columns, rows, lambda row: row[0].name, legend=heat.LEGEND, detail=f"{len(rows):,}")


def _shares(room: Room) -> list[float]:
    return [1 - free / WHOLE for free in room.free]


def _failure_page(phase: str, event: Event) -> View:
    pod, ask = event.task.pod, event.task.ask
    gpus = f"{ask.count} × {ask.milli / WHOLE:g}" + f" of {ask.models}" * bool(ask.models) if ask.milli else ""
    about = [
        ("Phase", phase, ""),
        ("Requests", listed(pod.requests), ""),
        ("GPUs", gpus, ""),
        ("Why", event.reason, "warn"),
    ]
    return View(pod.name, TextPanel(pod.key, lambda _: facts(about)))
