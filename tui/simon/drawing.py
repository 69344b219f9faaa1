"""What both the Simon pane and a run's page draw: a run's progress bar, and its curves against the arrived load."""

from collections.abc import Sequence
from typing import Literal

from tui.shell.cells import draw_labeled_texts
from tui.simon.runs import SimonRun
from widgets.canvas import Drawing
from widgets.gauge import gauge
from widgets.plot import LinePlot, PlotSeries
from widgets.text import Line


def progress_bar(run: SimonRun, width: int) -> Line:
    return gauge(width, run.share_done) if run.progress else [("waiting", "dim")]


def draw_curves(runs: Sequence[tuple[SimonRun, str]], measure: Literal["allocation", "fragmentation"]) -> Drawing:
    """Return a plot with a curve for each run that has begun. Each run comes with the tone of its curve."""
    series = []
    has_gpus = False
    for run, tone in runs:
        if progress := run.progress:
            series.append(PlotSeries(progress.allocation if measure == "allocation" else progress.fragmentation, tone))
            has_gpus = has_gpus or progress.analysis.allocated is not None
    if not has_gpus:
        return draw_labeled_texts([("", "There are no GPUs." if series else "", "dim")])
    # Allocation is always drawn up to 100%. Fragmentation is small, so its axis grows with the values.
    lowest_top = 100 if measure == "allocation" else 1
    x_labels = ("0", f"arrived load {len(series[-1].values) - 1}%")
    return LinePlot(series, lowest_top, "{:.0f}%".format, x_labels)
