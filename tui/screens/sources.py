"""What is being read, and in full, what is wrong with it."""

from tui.cells import STATES, facts, since
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.view import View
from ullage.model.gaps import gaps, why_no_usage
from ullage.model.snapshot import METRICS_INPUTS, Input
from ullage.model.wording import age
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line


class Sources(View):
    def __init__(self) -> None:
        super().__init__("Sources", TextPanel("Connection", _connection, snug=True), ListPanel("Inputs", _inputs))


def _connection(scene: Scene) -> Drawing:
    snapshot, metrics = scene.snapshot, scene.snapshot.metrics
    usage = f"unknown: {why_no_usage(snapshot)}"
    if metrics:
        unmatched = f"; {metrics.unmatched:,} series match no pod or node" if metrics.unmatched else ""
        usage = f"from {metrics.address or metrics.source}, {age(scene.now - metrics.taken)} ago{unmatched}"
    problems = [("Login", scene.source.notice(), "warn")]
    problems += [("Problem", gap.text, "warn") for gap in gaps(snapshot, Input)]
    return facts([("Reading", f"{scene.source.name}: {scene.source.address}", ""), *problems, ("Usage", usage, "")])


def _inputs(scene: Scene, keep: Keep) -> Listing[Input]:
    snapshot = scene.snapshot

    def state(source: Input) -> Line:
        feed = snapshot.feed(source)
        symbol, tone = STATES[feed.state]
        return [(f"{symbol} {feed.state}", tone)]

    def objects(source: Input) -> Line:
        counted = snapshot.feed(source).has_data and source not in METRICS_INPUTS
        return [(f"{len(snapshot.objects.get(source, ())):,}", "")] if counted else []

    columns: list[Column[Input]] = [
        Column(
            "input", lambda source: [(source.replace("ApplicationAware", "AAQ "), "")], 24, 31, cut="middle", sort=str
        ),
        Column("state", state, 11, sort=lambda source: snapshot.feed(source).state),
        Column("for", lambda source: since(scene.now, snapshot.feed(source).since), 4, right=True),
        Column("objects", objects, 7, right=True),
        Column("note", lambda source: [(snapshot.feed(source).problem, "dim")], 20, 140),
    ]
    rows = [source for source in Input if keep(f"{source} {snapshot.feed(source).state}", {})]
    return Listing(columns, rows, lambda source: snapshot.feed(source).problem or source, key=str)
