"""How figures look wherever they appear. Each colour comes with a word or a symbol."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from ullage.headroom.availability import NodeAvailability
from ullage.model import wording
from ullage.model.limits import NEARLY_FULL
from ullage.model.sync_status import SyncState
from widgets.canvas import Drawing
from widgets.columns import Column, Row
from widgets.text import Line, max_text_width, wrapped

LabeledText = tuple[str, str, str]
"""A label, a text and its tone."""

UNKNOWN: Line = [("?", "dim")]
NOT_APPLICABLE: Line = [("–", "faint")]

SYNC_STATE_SYMBOLS = {
    SyncState.LOADING: ("◌", "dim"),
    SyncState.CURRENT: ("●", "ok"),
    SyncState.STALE: ("▲", "warn"),
    SyncState.FORBIDDEN: ("⊘", "warn"),
    SyncState.ABSENT: ("○", "dim"),
    SyncState.FAILED: ("✖", "bad"),
}
AVAILABILITY_SYMBOLS = {
    NodeAvailability.USABLE: ("●", "ok"),
    NodeAvailability.NOT_READY: ("✖", "bad"),
    NodeAvailability.CORDONED: ("⊘", "warn"),
    NodeAvailability.TAINTED: ("◇", "dim"),
    NodeAvailability.NO_SLOTS: ("▲", "warn"),
}


def amount_cell(resource: str, amount: int | None, tone: str = "", *, steady: bool = False) -> Line:
    if amount is None:
        return UNKNOWN
    return [(wording.format_amount(resource, amount, steady=steady), "bad" if amount < 0 else tone)]


def amount_width(resource: str) -> int:
    return 6 if wording.is_in_bytes(resource) else 5


def fullness_tone(share: float | None, calm: str = "") -> str:
    """The tone for how full something is."""
    if share is None or share < NEARLY_FULL:
        return calm
    return "bad" if share >= 1 else "warn"


def percent_cell(share: float | None) -> Line:
    return UNKNOWN if share is None else [(wording.percent(share), fullness_tone(share))]


def age_cell(now: datetime, moment: datetime | None) -> Line:
    return [(wording.format_age(now - moment), "dim")] if moment else []


def namespaced_name_cell(key: str) -> Line:
    """`namespace/name`, with the namespace in the background."""
    namespace, slash, name = key.rpartition("/")
    return [(namespace + slash * bool(namespace), "dim"), (name, "")]


def name_column(title: str, name: Callable[[Row], str], rows: Iterable[Row], least: int = 22) -> Column[Row]:
    return sized_name_column(title, name, max_text_width(map(name, rows)), least)


def sized_name_column(title: str, name: Callable[[Row], str], longest: int, least: int = 22) -> Column[Row]:
    longest = max(len(title) + 1, longest)
    return Column(
        title, lambda row: namespaced_name_cell(name(row)), min(least, longest), longest, cut="middle", sort=name
    )


def draw_labeled_texts(pairs: Sequence[LabeledText], gap: int = 3) -> Drawing:
    """Long texts wrap, and empty ones are left out."""
    margin = max((len(label) for label, text, _ in pairs if text), default=0) + gap

    def draw(width: int, _: int) -> list[Line]:
        return [
            [(f" {'' if at else label}".ljust(margin), "dim"), *line]
            for label, text, tone in pairs
            for at, line in enumerate(wrapped(text, tone, width - margin - 1))
        ]

    return draw


def draw_notice(text: str, tone: str = "dim") -> Drawing:
    return lambda width, _: [[(" ", ""), *line] for line in wrapped(text, tone, width - 2)]
