"""A list of fixes, and one fix with its cautions and commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tui.shell.cells import draw_labeled_texts
from tui.shell.filtering import RowFilter
from tui.shell.panels import ClipboardText, Listing, TextPanel
from tui.shell.view import View
from ullage.model.wording import format_restarts, pluralize
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.triage.fixes.search import Fix, Fixes


class _Step(NamedTuple):
    fix: Fix
    at: int


def fix_listing(fixes: Fixes | None, error: str, keep: RowFilter) -> Listing[_Step]:
    if fixes is None:
        return Listing((), (), str, (f"? Unknown: {error}", "warn") if error else ("Trying fixes…", "dim"))
    rows = [_Step(fix, at) for fix in fixes.found if keep(fix.summary, {}) for at in range(len(fix.steps))]
    columns: list[Column[_Step]] = [
        Column("fix", lambda row: [(_lead(row), "dim"), (row.fix.steps[row.at], "")], 30, 200),
        Column("restarts", lambda row: [] if row.at else _restarts(row.fix), 12, right=True),
        Column(
            "cautions", lambda row: [(f"▲{len(row.fix.cautions)}", "warn")] * (bool(row.fix.cautions) and not row.at), 2
        ),
    ]
    return Listing(
        columns,
        rows,
        lambda row: row.fix.summary,
        (" ".join(fixes.notes), "dim"),
        lambda row: FixPage(row.fix),
        key=lambda row: "".join(filter(str.isalpha, row.fix.summary)) + str(row.at),
        legend=[(" ".join(fixes.notes), "dim")] if fixes.notes else None,
        detail="proved in simulation, least invasive first" if rows else "",
        copy_row=lambda row: _clipping(row.fix),
    )


def _lead(row: _Step) -> str:
    """The rest of a fix may be out of view."""
    steps = len(row.fix.steps)
    return "  and " if row.at else f"{steps} steps: " * (steps > 1)


def _restarts(fix: Fix) -> Line:
    if fix.restarts == 0:
        return [("no restarts", "dim")]
    return [(f"restarts {'?' if fix.restarts is None else fix.restarts}", "warn")]


def _clipping(fix: Fix, *, read: bool = False) -> ClipboardText:
    if not fix.commands:
        return ClipboardText(fix.summary, "the summary: this fix has no command")
    unread = f". ▲ enter shows {pluralize(len(fix.cautions), 'caution')}" if fix.cautions and not read else ""
    return ClipboardText(fix.script, f"{pluralize(len(fix.commands), 'command')}{unread}")


class FixPage(View):
    """It holds still, so that what is copied is what was read."""

    def __init__(self, fix: Fix) -> None:
        about = [
            *((f"Step {at}" if fix.steps[1:] else "Fix", step, "strong") for at, step in enumerate(fix.steps, start=1)),
            ("Restarts", format_restarts(fix.restarts), "ok" if fix.restarts == 0 else "warn"),
            *(("Caution", f"▲ {caution}", "warn") for caution in fix.cautions),
        ]
        lines = [("", line, "accent") for line in fix.script.split("\n") if line] or [("", "It has none.", "dim")]
        super().__init__(
            "fix",
            TextPanel("Fix", lambda _: draw_labeled_texts(about), fit_content=True),
            TextPanel("Commands, never run by Ullage", lambda _: draw_labeled_texts(lines)),
        )
        self._fix = fix

    def clipboard_text(self) -> ClipboardText:
        return _clipping(self._fix, read=True)
