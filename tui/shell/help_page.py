from tui.shell.filtering import RowFilter
from tui.shell.keys import ACTIONS
from tui.shell.panels import Listing, ListPanel
from tui.shell.session import ViewContext
from tui.shell.view import View
from widgets.columns import Column
from widgets.gauge import HOLLOW, SOLID, TRACK

_Entry = tuple[str, str]

_KEYS = [(" ".join(action.spelled_keys), action.help) for action in ACTIONS]
_TERMS = [
    ("alloc", "Allocatable: what a node offers to pods"),
    ("req", "Requested by its pods, added up as the scheduler does"),
    ("free", "Allocatable less requested: what a new pod can ask for"),
    ("usable", "Free on nodes that are ready, uncordoned and untainted"),
    ("used", "Measured by Prometheus or metrics-server"),
    ("limit", "The resource with the largest share requested"),
    (f"{SOLID} {HOLLOW} {TRACK}", "Used, requested but idle, and free"),
    ("↺", "Reclaimable: idle room that Katalyst or Caelus offers offline pods"),
    ("?", "Unknown, which is not zero; press i to see why"),
    ("≥", "At least: some pods are not measured, or it may have begun earlier"),
    ("–", "Not there, such as a GPU on a node without one"),
    ("✖ ⊘ ◇ ▲", "A node is not ready, cordoned, tainted, or out of pod slots"),
    ("recount", "Usage counted from the pods: ≠ if the status differs, ~ if incomplete"),
    ("▲", "On a throttle: its page has a warning"),
    ("▲2", "On a fix: it has two cautions, which enter shows"),
    ("shut", "A limit of zero, which allows nothing"),
    ("arq acrq", "AAQ's quota in a namespace, and across namespaces"),
    ("starved", "Throttled in a quarter of periods, at over half its CPU limit"),
    ("bursty", "Throttled as often, though mostly idle"),
]


class HelpPage(View):
    def __init__(self) -> None:
        super().__init__("Help", ListPanel("Keys and terms", _entries, header=False))


def _entries(_: ViewContext, keep: RowFilter) -> Listing[_Entry]:
    columns: list[Column[_Entry]] = [
        Column("key", lambda entry: [(entry[0], "key" if entry in _KEYS else "strong")], 15, right=True),
        Column("meaning", lambda entry: [(entry[1], "")], 20, 70),
    ]
    return Listing(columns, [entry for entry in _KEYS + _TERMS if keep(" ".join(entry), {})], " ".join)
