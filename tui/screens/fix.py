"""A list of fixes, and one fix with its cautions and commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tui.cells import facts
from tui.filtering import Keep
from tui.panels import Clipping, Listing, TextPanel
from tui.view import View
from ullage.model.wording import count
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.triage.fixes.search import Fix, Fixes


def fix_listing(fixes: Fixes | None, error: str, keep: Keep) -> Listing[Fix]:
    if fixes is None:
        return Listing((), (), str, (f"? Unknown: {error}", "warn") if error else ("Trying fixes…", "dim"))
    rows = [fix for fix in fixes.found if keep(fix.summary, {})]
    columns: list[Column[Fix]] = [
        Column("fix", lambda fix: [(fix.summary, "")], 30, 200),
        Column("restarts", _restarts, 12, right=True),
        Column("cautions", lambda fix: [(f"▲{len(fix.cautions)}", "warn")] * bool(fix.cautions), 2),
    ]
    return Listing(
        columns,
        rows,
        lambda fix: fix.summary,
        (" ".join(fixes.notes), "dim"),
        FixPage,
        key=lambda fix: "".join(filter(str.isalpha, fix.summary)),
        legend=[(" ".join(fixes.notes), "dim")] if fixes.notes else None,
        detail="proved in simulation, least invasive first" if rows else "",
        clipping=_clipping,
    )


def _restarts(fix: Fix) -> Line:
    return [(f"restarts {fix.restarts:,}", "warn")] if fix.restarts else [("no restarts", "dim")]


def _clipping(fix: Fix, *, read: bool = False) -> Clipping:
    if not fix.commands:
        return Clipping(fix.summary, "the summary: this fix has no command")
    unread = f". ▲ enter shows {count(len(fix.cautions), 'caution')}" if fix.cautions and not read else ""
    return Clipping(fix.script, f"{count(len(fix.commands), 'command')}{unread}")


class FixPage(View):
    """It holds still, so that what is copied is what was read."""

    def __init__(self, fix: Fix) -> None:
        restarts = count(fix.restarts, "running pod") if fix.restarts else "no running pod"
        about = [
            *((f"Step {at}" if fix.steps[1:] else "Fix", step, "strong") for at, step in enumerate(fix.steps, start=1)),
            ("Restarts", restarts, "warn" if fix.restarts else "ok"),
            *(("Caution", f"▲ {caution}", "warn") for caution in fix.cautions),
        ]
        lines = [("", line, "accent") for line in fix.script.split("\n") if line] or [("", "None is needed.", "dim")]
        super().__init__(
            "fix",
            TextPanel("Fix", lambda _: facts(about), snug=True),
            TextPanel("Commands, never run by Ullage", lambda _: facts(lines)),
        )
        self._fix = fix

    def clipping(self) -> Clipping:
        return _clipping(self._fix, read=True)
