"""The page that `?` opens: the keys and terms of the current pane, then the common ones, then the other panes'."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import HelpTerm, KeyAction
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from widgets.columns import Column

_COMMON_TERMS = (
    HelpTerm("?", "Unknown, which is not the same as zero. Press i to see why"),
    HelpTerm("≥", "At least: a part is not measured, or it began earlier"),
    HelpTerm("–", "Does not apply, such as GPUs on a node that has none"),
)


class _HelpRow(NamedTuple):
    section: str
    name: str
    """The keys or the term. It is empty in the row that holds the section's heading."""
    text: str
    name_tone: str = ""
    text_tone: str = ""


class HelpPage(View):
    """A list of every key and term, in one section for each pane."""

    def __init__(
        self,
        current_view: type[View],
        current_pane: str,
        panes: Mapping[str, type[View]],
        common_actions: Sequence[KeyAction],
    ) -> None:
        """`panes` has every pane by its label. `current_view` is the pane or page that the user asked from."""
        super().__init__("Help", ListPanel("Keys and terms", self._listing, header=False))
        self._rows = _pane_section(current_pane, [current_view, panes[current_pane]])
        self._rows += _section("Every pane", common_actions, _COMMON_TERMS)
        for label, pane in panes.items():
            if label != current_pane:
                self._rows += _pane_section(label, [pane])

    def _listing(self, _: ViewContext, row_filter: RowFilter) -> Listing[_HelpRow]:
        columns: list[Column[_HelpRow]] = [
            Column("key", lambda row: [(row.name, row.name_tone)], width=15, right=True),
            Column("meaning", lambda row: [(row.text, row.text_tone)], width=20, max_width=70),
        ]
        matching = {row for row in self._rows if row_filter(f"{row.name} {row.text}")}
        sections = {row.section for row in matching}
        rows = [row for row in self._rows if row in matching or (not row.name and row.section in sections)]
        return Listing(columns, rows, lambda row: f"{row.name} {row.text}".strip(), key=str)


def _pane_section(heading: str, views: Sequence[type[View]]) -> list[_HelpRow]:
    """Return the keys and terms of these views and of their pages, each once."""
    views = [*views, *(page for view in views for page in view.page_types)]
    actions = dict.fromkeys(action for view in views for action in view.keys)
    terms = dict.fromkeys(term for view in views for term in view.terms)
    return _section(heading, actions, terms)


def _section(heading: str, actions: Iterable[KeyAction], terms: Iterable[HelpTerm]) -> list[_HelpRow]:
    rows = [_HelpRow(heading, " ".join(action.key_symbols), action.help, "key") for action in actions]
    rows += [_HelpRow(heading, term, meaning, "strong") for term, meaning in terms]
    if not rows:
        return []
    return [_HelpRow(heading, "", f"── {heading} ──", text_tone="accent strong"), *rows]
