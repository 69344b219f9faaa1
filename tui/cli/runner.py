"""From a command's report to its output and exit status."""

import sys
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tui.cli.options import CommonOptions
from tui.settings import read_settings, wants_ascii
from ullage.sources.kube.login_programs import use_own_terminal
from widgets.glyphs import in_ascii
from widgets.text import printable

if TYPE_CHECKING:
    from tui.cli.report import CommandReport
    from ullage.sources.source import Source


class ExitStatus(IntEnum):
    OK = 0
    NO = 1
    ERROR = 2
    UNKNOWN = 3
    INTERRUPTED = 130


OutputFormat = Annotated[
    Literal["table", "json", "yaml", "csv"], Parameter(name=["--output", "-o"], help="The form of the answer.")
]
DEFAULT_OPTIONS = CommonOptions()


def open_source(options: CommonOptions) -> "Source":
    source = options.open(use_own_terminal if sys.stdin.isatty() else None)
    if source.caveat:
        print_note(source.caveat)
    return source


def run_report(options: CommonOptions, output: str, ask: Callable[["Source"], "CommandReport"]) -> int:
    return run_report_on(options.apply_assumptions(open_source(options)), output, ask)


def run_report_on(source: "Source", output: str, ask: Callable[["Source"], "CommandReport"]) -> int:
    try:
        report = ask(source)
    finally:
        source.stop()
    return print_report(report, output)


def print_report(report: "CommandReport", output: str) -> int:
    from tui.cli.output import render

    # A script that merges the two streams must still find Simon's verdict on the last line.
    for note in report.notes * report.notes_first:
        print_note(note)
    text = render(report, output)
    print(in_ascii(text) if output == "table" and wants_ascii(read_settings()) else text, end="", flush=True)
    for note in report.notes * (not report.notes_first):
        print_note(note)
    if report.failed:
        return ExitStatus.ERROR
    return ExitStatus.NO if report.answer_is_no else ExitStatus.OK if report.decided else ExitStatus.UNKNOWN


def print_note(message: str) -> None:
    print(f"ullage: {printable(message)}", file=sys.stderr)
