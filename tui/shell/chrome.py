"""The lines around the panes: header, tabs, the banner of trouble, and the footer."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from tui.shell.cells import SYNC_STATE_SYMBOLS
from tui.shell.keys import PANES, KeyAction
from ullage.model.incomplete import IncompleteInput
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.sync_status import SyncState
from ullage.model.wording import format_age, pluralize
from ullage.registry import first_kinds
from ullage.sources.kinds import NODE, POD
from widgets.text import Line, fit, left_and_right, width_of

if TYPE_CHECKING:
    from tui.shell.session import ViewContext
    from ullage.recording.replay import Recording


def _hint(key: str, word: str) -> Line:
    return [(f" {key}", "key"), (f" {word} ", "dim")]


_SHORT_LABELS = {
    "overview": "All",
    "throttles": "Thr",
    "pending": "Why",
    "whatif": "If",
    "simon": "Sim",
    "reporter": "Rep",
}
_WRITABLE = "  writes"
_GAP: Line = [("   ", "")]
PICKER_KEYS: Line = [
    (" type to narrow  ", "dim"),
    *(span for key, word in (("↑↓", "move"), ("enter", "choose"), ("esc", "cancel")) for span in _hint(key, word)),
]
TYPING_KEYS: Line = [*_hint("enter", "keep"), *_hint("esc", "undo"), *_hint("ctrl+u", "clear")]


def title_line(name: str, address: str, scene: ViewContext | None, deck: Line, width: int) -> Line:
    states = [
        *deck,
        *(_GAP if deck else ()),
        *(_api(scene) + _GAP + _metrics(scene) if scene else [("api ◌ connecting", "dim")]),
        (" ", ""),
    ]
    room = width - width_of(states) - len(" ullage  ") - 1
    # Contexts of one cloud account differ at the end.
    left = [(" ullage ", "badge"), (" ", ""), (name if len(name) <= room else f"…{name[1 - max(2, room) :]}", "strong")]
    room -= len(name) + 2
    if room >= 12:
        server = address.removeprefix("https://")
        writable = bool(scene and scene.source.writable)
        room -= len(_WRITABLE) * writable
        extra = (_WRITABLE, "warn") if writable else ("  read-only" * (room >= len(server) + 11), "dim")
        left += [("  ", ""), *fit([(server, "dim")], min(room, len(server)), cut="middle"), extra]
    return left_and_right(left, [(" ", ""), *states], width)


def replay_mark(recording: Recording) -> Line:
    """It must never pass for the cluster as it is now."""
    position = f"{recording.frame + 1}/{len(recording.times)} " * (len(recording.times) > 1)
    symbol = "▶" if recording.playing else "‖"
    return [(f" replay {symbol} {recording.now():%m-%d %H:%M:%S}Z {position}", "reclaim inverse")]


def recording_mark(frames: int) -> Line:
    return [(f"● rec {frames}", "bad")]


def tabs_line(pane: str, trail: Sequence[str], scene: ViewContext | None, width: int) -> Line:
    def tabs_of(form: str) -> Line:
        tabs: Line = []
        for action in PANES:
            here, label = action.name == pane, action.label.capitalize()
            if here or not trail or width >= 120:
                name = f" {label} " if here else form.format(label=label, short=_SHORT_LABELS.get(action.name, label))
                tabs += [(f" {action.keys[0]}", "tab" if here else "dim"), (name, "tab" * here)]
        return tabs

    counts = [(" ", ""), *(cluster_counts(scene) if scene else []), (" ", "")]
    # The sizes give way before the tabs' names do, but what is toned must be seen.
    vital = [span for span in counts if span[1]]
    tries = [
        (tabs_of(" {label} "), counts),
        *((tabs_of(form), kept) for form in (" {label}", " {short}") for kept in (counts, vital)),
    ]
    tabs, counts = next((pair for pair in tries if width_of(pair[0] + pair[1]) <= width), (tabs_of(" "), vital))
    room = width - width_of(tabs) - width_of(counts)
    while trail[1:] and sum(len(page) + 3 for page in trail) > room:
        trail = trail[1:]
    pages = [span for page in trail for span in ((" › ", "dim"), (page, "strong"))]
    return left_and_right(tabs + fit(pages, max(0, room), cut="middle"), counts, width)


def cluster_counts(scene: ViewContext) -> Line:
    snapshot = scene.snapshot
    nodes, pods = snapshot.sync_status(NODE), snapshot.sync_status(POD)
    if scene.is_loading:
        return []
    scope = scene.namespace or pods.namespace
    known = pods.covers(scope)
    number = len(snapshot.pods.group(scope)) if scope else len(snapshot.pods)
    return [
        (pluralize(len(snapshot.nodes), "node") if nodes.has_data else "? nodes", ""),
        (f"  {pluralize(number, 'pod') if known else '? pods'}", ""),
        (f" in {scope}" if scope else "", "accent"),
    ]


def _api(scene: ViewContext) -> Line:
    heard, now = scene.source.last_heard(), scene.source.now()
    feeds = [feed for source, feed in scene.snapshot.sync_statuses.items() if source not in METRICS_INPUTS]
    states = {feed.state for feed in feeds}
    if scene.recording and scene.recording.is_in_a_gap:
        return _state("api", SyncState.STALE, f"unseen {format_age(scene.recording.lag)}")
    if SyncState.STALE in states:
        # As the banner has it: a quiet kind was last heard of longer ago, but it is the main ones that are on screen.
        main = [feed for feed in map(scene.snapshot.sync_status, first_kinds()) if feed.state is SyncState.STALE]
        since = min((feed.since for feed in main or feeds if feed.state is SyncState.STALE and feed.since), default=now)
        return _state("api", SyncState.STALE, f"stale {format_age(now - since)}")
    if SyncState.FAILED in states:
        return _state("api", SyncState.FAILED, "partial" if SyncState.CURRENT in states else "failed")
    if scene.is_loading:
        expected = scene.snapshot.sync_status(POD).expected
        progress = f" {min(99, 100 * len(scene.snapshot.pods) // expected)}%" if expected else ""
        return _state("api", SyncState.LOADING, f"loading{progress}")
    if heard is None:
        return _state("files", SyncState.CURRENT, f"at {now:%Y-%m-%d %H:%M %Z}")
    if SyncState.FORBIDDEN in states or any(feed.namespace for feed in feeds):
        return _state("api", SyncState.FORBIDDEN, f"limited {format_age(now - heard)}")
    return _state("api", SyncState.CURRENT, "ok" if scene.recording else f"live {format_age(now - heard):>3}")


def _metrics(scene: ViewContext) -> Line:
    metrics, now = scene.snapshot.metrics, scene.source.now()
    feeds = {source: scene.snapshot.sync_status(source) for source in METRICS_INPUTS}
    if metrics:
        feed, old = feeds[metrics.source], format_age(now - metrics.taken)
        if feed.state is SyncState.STALE or feed.problem:
            return _state(
                metrics.source, SyncState.STALE, f"{'stale' if feed.state is SyncState.STALE else 'partial'} {old}"
            )
        return _state(metrics.source, SyncState.CURRENT, f"{old:>3}")
    for source, feed in feeds.items():
        if feed.state in (SyncState.FAILED, SyncState.FORBIDDEN):
            return _state(source, feed.state, feed.state)
    loading = any(feed.state is SyncState.LOADING for feed in feeds.values())
    return _state("usage", SyncState.LOADING, "loading") if loading else _state("usage", SyncState.ABSENT, "unknown")


def _state(name: str, state: SyncState, words: str) -> Line:
    symbol, tone = SYNC_STATE_SYMBOLS[state]
    return [(f"{name} ", "dim"), (symbol, tone), (f" {words}", "" if state is SyncState.CURRENT else tone)]


def banner_line(gaps: Sequence[IncompleteInput], now: datetime, width: int) -> Line:
    worst = min(
        gaps, key=lambda gap: (gap.state is not SyncState.STALE, gap.state is not SyncState.FAILED, gap.since or now)
    )
    symbol, tone = SYNC_STATE_SYMBOLS[SyncState.STALE if worst.state is SyncState.CURRENT else worst.state]
    stale = f"as of {format_age(now - worst.since)} ago: " if worst.state is SyncState.STALE and worst.since else ""
    more = f"{len(gaps) - 1} more " if gaps[1:] else "details "
    return left_and_right([(f" {symbol} {stale}{worst.text}", tone)], [("  i ", "key"), (more, "dim")], width)


def footer_line(actions: Sequence[KeyAction], filter_text: str, width: int, *, ascii: bool) -> Line:
    def key(action: KeyAction) -> str:
        """An arrow's stand-in would name another key."""
        return next(key for key in action.spelled_keys if key.isascii() or not ascii)

    def hints(shown: Sequence[KeyAction]) -> Line:
        return [span for action in shown for span in _hint(key(action), action.label)]

    lead: Line = [(f" /{filter_text[:30]} ", "tab")] if filter_text else []
    shown = [action for action in actions if action.footer]
    while shown and width_of(lead + hints(shown)) > width:
        shown.remove(max(shown, key=lambda action: action.footer))
    return lead + hints(shown)


def prompt_line(text: str, width: int) -> Line:
    hint = "" if text else "words, !word or label=value"
    keys = _hint("enter", "keep") + _hint("esc", "clear")
    return left_and_right(
        [(" / ", "key"), (text[-max(1, width - 28) :], ""), ("▏", "accent"), (hint, "dim")], keys, width
    )
