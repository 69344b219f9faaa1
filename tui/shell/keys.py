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


class KeyAction(NamedTuple):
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
    KeyAction("overview", ("1",), "overview", "Room, trouble and limits at a glance"),
    KeyAction("nodes", ("2",), "nodes", "Allocatable, requested, free and used on each node", aliases="no"),
    KeyAction("throttles", ("3",), "throttles", "Throttles, and containers held to their CPU limit", aliases="thr"),
    KeyAction("quotas", ("4",), "quotas", "Quotas, fullest first"),
    KeyAction("pending", ("5",), "pending", "What waits, why, and what would free it", aliases="why"),
    KeyAction("whatif", ("6",), "what-if", "Try changes on a fork of the cluster", aliases="whatif"),
    KeyAction("simon", ("7",), "simon", "Simulate GPU scheduling policies, as Simon does"),
    KeyAction("reporter", ("8",), "reporter", "Replay and tune Katalyst's headroom reporter", aliases="katalyst"),
)

ACTIONS = (
    *PANES,
    KeyAction("down", ("j", "down"), "down", "Next row", in_palette=False),
    KeyAction("up", ("k", "up"), "up", "Previous row", in_palette=False),
    KeyAction("page_down", ("ctrl+f", "pagedown"), "page down", "A page down", in_palette=False),
    KeyAction("page_up", ("ctrl+b", "pageup"), "page up", "A page up", in_palette=False),
    KeyAction("first", ("g", "home"), "first", "First row", in_palette=False),
    KeyAction("last", ("G", "end"), "last", "Last row", in_palette=False),
    KeyAction(
        "open", ("enter",), "open", "Open the row, or change a setting", changes_rows=True, footer=2, in_palette=False
    ),
    KeyAction("back", ("escape",), "back", "Clear the filter, or go back", footer=2, in_palette=False),
    KeyAction("next_panel", ("tab",), "panel", "Next panel", footer=4, in_palette=False),
    KeyAction("previous_panel", ("shift+tab",), "previous panel", "Previous panel", in_palette=False),
    KeyAction("filter", ("slash",), "filter", "Filter by words, !word, or a label selector such as pool=gpu", footer=2),
    KeyAction("sort", ("s",), "sort", "Sort by a column", footer=5),
    KeyAction("reverse", ("S",), "reverse", "Reverse the order", changes_rows=True),
    KeyAction("group", ("b",), "group", "Group nodes by a label, or by standing", footer=4),
    KeyAction("resources", ("r",), "resource", "Bring the next resource to the front", footer=3, changes_rows=True),
    KeyAction("run", ("x",), "run", "Run these settings", footer=2),
    KeyAction("compare", ("C",), "compare", "Run the paper's six policies on them", footer=2, changes_rows=True),
    KeyAction("cancel", ("X",), "cancel", "Stop what is running", footer=2, changes_rows=True),
    KeyAction("save", ("W",), "save", "Write the scenario, or Simon's settings, to a file", footer=3),
    KeyAction("devices", ("d",), "devices", "List a run's nodes with their devices", footer=3),
    KeyAction("less", ("left", "h"), "less", "Lower the setting", footer=2, in_palette=False, changes_rows=True),
    KeyAction("more", ("right", "l"), "more", "Raise the setting", footer=2, in_palette=False, changes_rows=True),
    KeyAction("try", ("w",), "what if", "Try a change that suits the row, on a fork", footer=2),
    KeyAction("switch", ("space",), "on/off", "Switch a change off or on", footer=2, changes_rows=True),
    KeyAction("remove", ("delete", "backspace"), "remove", "Remove a change", footer=4, changes_rows=True),
    KeyAction("fork", ("F",), "fork again", "Fork from the cluster as it is now", footer=2, changes_rows=True),
    KeyAction("load", ("O",), "load", "Open a saved scenario", footer=6),
    KeyAction("undo", ("u",), "undo", "Take back the last change", footer=2, changes_rows=True),
    KeyAction("reset", ("U",), "reset", "Take back all changes", footer=4, changes_rows=True),
    KeyAction("zoom", ("z",), "zoom", "Look closer at the worst over-promise", footer=3, changes_rows=True),
    KeyAction("earlier", ("left_square_bracket",), "earlier", "Move back in time", changes_rows=True),
    KeyAction("later", ("right_square_bracket",), "later", "Move on in time", changes_rows=True),
    KeyAction("history", ("H",), "history", "Fetch the history again, or from elsewhere", footer=6),
    KeyAction("agent", ("D",), "agent", "Choose among several DaemonSets of the agent", footer=3),
    KeyAction("tune", ("T",), "tune", "Search for better settings", footer=2),
    KeyAction("export", ("E",), "export", "The changes as flags, Helm values or a patch", footer=3),
    KeyAction("apply", ("A",), "apply", "Patch the agent with the changes; needs --allow-writes", footer=3),
    KeyAction("restore", ("Z",), "restore", "Undo the last patch of the agent; needs --allow-writes"),
    KeyAction("colocation", ("o",), "room goes", "Where the node's room goes, under Katalyst or Caelus", footer=2),
    KeyAction("pause", ("p",), "play/pause", "Play or pause a recording", footer=2, aliases="play"),
    KeyAction("rewind", ("less_than_sign",), "rewind", "A tenth of the recording back", footer=6),
    KeyAction("forward", ("greater_than_sign",), "forward", "A tenth of the recording on", footer=6),
    KeyAction("go_to", ("at",), "go to", "Seek to a time, or to an outage", footer=3, aliases="seek"),
    KeyAction("previous_frame", ("comma",), "previous frame", "Pause, one frame back"),
    KeyAction("next_frame", ("full_stop",), "next frame", "Pause, one frame on"),
    KeyAction("record", ("R",), "record", "Save what Ullage sees to a file; again to stop"),
    KeyAction("expand", ("e",), "expand", "Show the whole of a page's notes, or the lists again"),
    KeyAction("copy", ("y",), "copy", "Copy the row's name, or a fix's commands", footer=3),
    KeyAction("copy_table", ("Y",), "copy table", "Copy the whole table as text"),
    KeyAction("palette", ("colon",), "command", "Run any of these by name", footer=7, in_palette=False),
    KeyAction("namespace", ("n",), "namespace", "Show one namespace, or all", aliases="ns"),
    KeyAction("context", ("c",), "context", "Switch to another context", aliases="ctx"),
    KeyAction("reconnect", ("ctrl+r",), "reconnect", "Read the kubeconfig again, and log in if asked to"),
    KeyAction("sources", ("i",), "sources", "What is being read, what is missing, and why", footer=8),
    KeyAction("theme", ("t",), "theme", "Dark, light, or the terminal's own colours"),
    KeyAction("help", ("question_mark",), "help", "Keys and symbols", footer=1),
    KeyAction("quit", ("q", "ctrl+c"), "quit", "Leave", footer=1, aliases="q exit"),
)

AT_ONCE = {*(pane.name for pane in PANES), "quit", "back", "filter", "first", "help", "sources", "reconnect"}
"""Any other waits until the screen shows what was last asked for, so that keys typed ahead act on the right thing.

Cancel must wait too: the work that it is meant to stop starts only when the screen catches up.
"""

BY_KEY = {key: action for action in ACTIONS for key in action.keys}
