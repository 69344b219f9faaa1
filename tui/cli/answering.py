"""From a command's report to its output and exit status."""

import sys
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tui.cli.options import Options
from tui.settings import read_settings, wants_ascii
from ullage.sources.kube.programs import own_terminal
from widgets.glyphs import in_ascii
from widgets.text import printable

if TYPE_CHECKING:
    from tui.cli.report import Report
    from ullage.sources.source import Source


class Exit(IntEnum):
    ANSWERED = 0
    NO = 1
    FAILED = 2
    CANT_TELL = 3
    INTERRUPTED = 130


Format = Annotated[
    Literal["table", "json", "yaml", "csv"], Parameter(name=["--output", "-o"], help="The form of the answer.")
]
DEFAULTS = Options()


def open_source(options: Options) -> "Source":
    source = options.open(own_terminal if sys.stdin.isatty() else None)
    if source.caveat:
        tell(source.caveat)
    return source


def answer(options: Options, output: str, ask: Callable[["Source"], "Report"]) -> int:
    return answer_from(options.prepare(open_source(options)), output, ask)


def answer_from(source: "Source", output: str, ask: Callable[["Source"], "Report"]) -> int:
    try:
        report = ask(source)
    finally:
        source.stop()
    return show(report, output)


def show(report: "Report", output: str) -> int:
    from tui.cli.output import render

    # A script that merges the two streams must still find Simon's verdict on the last line.
    for note in report.notes * report.notes_first:
        tell(note)
    text = render(report, output)
    print(in_ascii(text) if output == "table" and wants_ascii(read_settings()) else text, end="", flush=True)
    for note in report.notes * (not report.notes_first):
        tell(note)
    if report.failed:
        return Exit.FAILED
    return Exit.NO if report.refused else Exit.ANSWERED if report.decided else Exit.CANT_TELL


def tell(message: str) -> None:
    print(f"ullage: {printable(message)}", file=sys.stderr)
