"""The one list of the console's panes and the commands. To add a feature, write its folder and add an entry here.

Code is named as `module:name`, and is imported only when it is needed. Plain imports would make every command load
Textual, and would make the console's first frame wait for most of the library.
"""

from typing import NamedTuple

from tui.shell.pane_entry import PaneEntry


class TuiFeature(NamedTuple):
    """What one folder of `tui/` adds to the console and to the command line."""

    pane: PaneEntry | None = None
    controls: tuple[str, ...] = ()
    """Subclasses of `GlobalControls`, for keys that work in every view."""


FEATURES = (
    TuiFeature(
        pane=PaneEntry(
            "1", "Overview", "tui.overview.pane:OverviewPane", "Room, limits and what needs attention", "All"
        ),
    ),
    TuiFeature(
        pane=PaneEntry(
            "2", "Nodes", "tui.nodes.pane:NodesPane", "Allocatable, requested, free and used on each node", aliases="no"
        ),
    ),
    TuiFeature(
        pane=PaneEntry(
            "3",
            "Throttles",
            "tui.throttles.pane:ThrottlesPane",
            "Throttles, and CPU-throttled containers",
            "Thr",
            "thr",
        ),
    ),
    TuiFeature(
        pane=PaneEntry("4", "Quotas", "tui.quotas.pane:QuotasPane", "Quotas, fullest first"),
    ),
    TuiFeature(
        pane=PaneEntry(
            "5", "Pending", "tui.pending.pane:PendingPane", "Pending pods: why they wait, and the fixes", "Why", "why"
        ),
    ),
    TuiFeature(
        pane=PaneEntry(
            "6", "What-if", "tui.whatif.pane:WhatIfPane", "Try changes on a copy of the cluster", "If", "whatif"
        ),
        controls=("tui.whatif.controls:WhatIfControls",),
    ),
    TuiFeature(
        pane=PaneEntry("7", "Simon", "tui.simon.pane:SimonPane", "Simulate GPU scheduling policies", "Sim"),
    ),
    TuiFeature(
        pane=PaneEntry(
            "8", "Reporter", "tui.reporter.pane:ReporterPane", "Tune Katalyst's headroom reporter", "Rep", "katalyst"
        ),
    ),
    TuiFeature(
        controls=("tui.recording.controls:ReplayControls", "tui.recording.controls:RecordingControls"),
    ),
)


def pane_entries() -> list[PaneEntry]:
    """Return the panes in the order of their tabs."""
    return [feature.pane for feature in FEATURES if feature.pane]


def global_controls() -> list[str]:
    return [path for feature in FEATURES for path in feature.controls]
