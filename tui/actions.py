"""The one table behind the keys, the footer, the help and the palette.

An action runs as `action_NAME` on the active panel, the view or the app, whichever has that first.
Where none has, it is not offered.
"""

from typing import NamedTuple

_SPELLINGS = {
    "slash": "/",
    "colon": ":",
    "question_mark": "?",
    "escape": "esc",
    "delete": "del",
    "up": "↑",
    "down": "↓",
}
_SPELLINGS |= {"left": "←", "right": "→", "left_square_bracket": "[", "right_square_bracket": "]"}
_SPELLINGS |= {"less_than_sign": "<", "greater_than_sign": ">", "at": "@", "comma": ",", "full_stop": "."}


class Action(NamedTuple):
    name: str
    keys: tuple[str, ...]
    label: str
    help: str
    footer: int = 0
    """Its rank in a footer too narrow for all: 1 is kept longest. Zero is never there."""
    in_palette: bool = True
    aliases: str = ""
    changes_rows: bool = False

    @property
    def spelled_keys(self) -> list[str]:
        return [_SPELLINGS.get(key, key) for key in self.keys]


PANES = (
    Action("overview", ("1",), "overview", "Room, trouble and limits at a glance"),
    Action("nodes", ("2",), "nodes", "Allocatable, requested, free and used on each node", aliases="no"),
    Action("throttles", ("3",), "throttles", "Throttles, and containers held to their CPU limit", aliases="thr"),
    Action("quotas", ("4",), "quotas", "Quotas, fullest first"),
    Action("pending", ("5",), "pending", "What waits, why, and what would free it", aliases="why"),
    Action("whatif", ("6",), "what-if", "Try changes on a fork of the cluster", aliases="whatif"),
    Action("simon", ("7",), "simon", "Simulate GPU scheduling policies, as Simon does"),
    Action("reporter", ("8",), "reporter", "Replay and tune Katalyst's headroom reporter", aliases="katalyst"),
)

ACTIONS = (
    *PANES,
    Action("down", ("j", "down"), "down", "Next row", in_palette=False),
    Action("up", ("k", "up"), "up", "Previous row", in_palette=False),
    Action("page_down", ("ctrl+f", "pagedown"), "page down", "A page down", in_palette=False),
    Action("page_up", ("ctrl+b", "pageup"), "page up", "A page up", in_palette=False),
    Action("first", ("g", "home"), "first", "First row", in_palette=False),
    Action("last", ("G", "end"), "last", "Last row", in_palette=False),
    Action(
        "open", ("enter",), "open", "Open the row, or change a setting", changes_rows=True, footer=2, in_palette=False
    ),
    Action("back", ("escape",), "back", "Clear the filter, or go back", footer=2, in_palette=False),
    Action("next_panel", ("tab",), "panel", "Next panel", footer=4, in_palette=False),
    Action("previous_panel", ("shift+tab",), "previous panel", "Previous panel", in_palette=False),
    Action("filter", ("slash",), "filter", "Filter by words, !word, or a label selector such as pool=gpu", footer=2),
    Action("sort", ("s",), "sort", "Sort by a column", footer=5),
    Action("reverse", ("S",), "reverse", "Reverse the order", changes_rows=True),
    Action("group", ("b",), "group", "Group nodes by a label, or by standing", footer=4),
    Action("resources", ("r",), "resource", "Bring the next resource to the front", footer=3, changes_rows=True),
    Action("run", ("x",), "run", "Run these settings", footer=2),
    Action("compare", ("C",), "compare", "Run the paper's six policies on them", footer=2, changes_rows=True),
    Action("cancel", ("X",), "cancel", "Stop what is running", footer=2, changes_rows=True),
    Action("save", ("W",), "save", "Write the scenario, or Simon's settings, to a file", footer=3),
    Action("devices", ("d",), "devices", "List a run's nodes with their devices", footer=3),
    Action("less", ("left", "h"), "less", "Lower the setting", footer=2, in_palette=False, changes_rows=True),
    Action("more", ("right", "l"), "more", "Raise the setting", footer=2, in_palette=False, changes_rows=True),
    Action("try", ("w",), "what if", "Try a change that suits the row, on a fork", footer=2),
    Action("switch", ("space",), "on/off", "Switch a change off or on", footer=2, changes_rows=True),
    Action("remove", ("delete", "backspace"), "remove", "Remove a change", footer=4, changes_rows=True),
    Action("fork", ("F",), "fork again", "Fork from the cluster as it is now", footer=2, changes_rows=True),
    Action("load", ("O",), "load", "Open a saved scenario", footer=6),
    Action("undo", ("u",), "undo", "Take back the last change", footer=2, changes_rows=True),
    Action("reset", ("U",), "reset", "Take back all changes", footer=4, changes_rows=True),
    Action("zoom", ("z",), "zoom", "Look closer at the worst over-promise", footer=3, changes_rows=True),
    Action("earlier", ("left_square_bracket",), "earlier", "Move back in time", changes_rows=True),
    Action("later", ("right_square_bracket",), "later", "Move on in time", changes_rows=True),
    Action("history", ("H",), "history", "Fetch the history again, or from elsewhere", footer=6),
    Action("agent", ("D",), "agent", "Choose among several DaemonSets of the agent", footer=3),
    Action("tune", ("T",), "tune", "Search for better settings", footer=2),
    Action("export", ("E",), "export", "The changes as flags, Helm values or a patch", footer=3),
    Action("apply", ("A",), "apply", "Patch the agent with the changes; needs --allow-writes", footer=3),
    Action("restore", ("Z",), "restore", "Undo the last patch of the agent; needs --allow-writes"),
    Action("colocation", ("o",), "room goes", "Where the node's room goes, under Katalyst or Caelus", footer=2),
    Action("pause", ("p",), "play/pause", "Play or pause a recording", footer=2, aliases="play"),
    Action("rewind", ("less_than_sign",), "rewind", "A tenth of the recording back", footer=6),
    Action("forward", ("greater_than_sign",), "forward", "A tenth of the recording on", footer=6),
    Action("go_to", ("at",), "go to", "Seek to a time, or to an outage", footer=3, aliases="seek"),
    Action("previous_frame", ("comma",), "previous frame", "Pause, one frame back"),
    Action("next_frame", ("full_stop",), "next frame", "Pause, one frame on"),
    Action("record", ("R",), "record", "Save what Ullage sees to a file; again to stop"),
    Action("expand", ("e",), "expand", "Show the whole of a page's notes, or the lists again"),
    Action("copy", ("y",), "copy", "Copy the row's name, or a fix's commands", footer=3),
    Action("copy_table", ("Y",), "copy table", "Copy the whole table as text"),
    Action("palette", ("colon",), "command", "Run any of these by name", footer=7, in_palette=False),
    Action("namespace", ("n",), "namespace", "Show one namespace, or all", aliases="ns"),
    Action("context", ("c",), "context", "Switch to another context", aliases="ctx"),
    Action("reconnect", ("ctrl+r",), "reconnect", "Read the kubeconfig again, and log in if asked to"),
    Action("sources", ("i",), "sources", "What is being read, what is missing, and why", footer=8),
    Action("theme", ("t",), "theme", "Dark, light, or the terminal's own colours"),
    Action("help", ("question_mark",), "help", "Keys and symbols", footer=1),
    Action("quit", ("q", "ctrl+c"), "quit", "Leave", footer=1, aliases="q exit"),
)

AT_ONCE = {*(pane.name for pane in PANES), "quit", "back", "filter", "first", "help", "sources", "reconnect"}
"""Any other waits until the screen shows what was last asked for, so that keys typed ahead act on the right thing.

Cancel must wait too: the work that it is meant to stop starts only when the screen catches up.
"""

BY_KEY = {key: action for action in ACTIONS for key in action.keys}
