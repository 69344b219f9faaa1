"""The commands and their exit statuses."""

import re
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from tui.cli.options import Options
from tui.target import fixed, live
from tui.themes import ThemeName
from ullage import __version__
from ullage.errors import UllageError
from widgets.text import printable

if TYPE_CHECKING:
    from tui.cli.report import Report
    from ullage.sources.source import Source


class Exit(IntEnum):
    ANSWERED = 0
    FAILED = 2
    CANT_TELL = 3
    INTERRUPTED = 130


Format = Annotated[
    Literal["table", "json", "yaml", "csv"], Parameter(name=["--output", "-o"], help="The form of the answer.")
]
_DEFAULTS = Options()
_TAKES_A_VALUE = re.compile(r"(?!--demo$|--help$|-h$)(--[\w-]+|-\w)")

app = App(
    name="ullage",
    help="How much room a Kubernetes cluster has left, and what holds work back. With no command, opens the console.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False, consume_multiple=False),
    result_action="return_value",
)


@app.default
def console(
    *,
    options: Options = _DEFAULTS,
    theme: Annotated[ThemeName, Parameter(env_var="ULLAGE_THEME", help="The console's colours.")] = "dark",
) -> int:
    if not sys.stdout.isatty():
        raise UllageError("the console needs a terminal; for a pipe or a script use nodes, throttles or quotas")
    from tui.launch import launch

    return launch(live(options.access()) if options.live else fixed(options.open()), options.namespace, theme)


@app.command
def nodes(
    *,
    options: Options = _DEFAULTS,
    output: Format = "table",
    selector: Annotated[str, Parameter(alias="-l", help="Only the nodes that this label selector matches.")] = "",
    group_by: Annotated[str, Parameter(help="Sum by this label, or by `standing`.")] = "",
) -> int:
    """Allocatable, requested, free and used, for each node."""
    from tui.cli.nodes import report

    return _answer(options, output, lambda source: report(source, selector, group_by))


@app.command
def throttles(
    *,
    options: Options = _DEFAULTS,
    output: Format = "table",
    cpu: Annotated[bool, Parameter(help="List the containers held to their CPU limit instead.")] = False,
) -> int:
    """kube-throttler's throttles, used against the threshold in force."""
    from tui.cli.throttles import cpu_report, report

    return _answer(options, output, lambda source: (cpu_report if cpu else report)(source, options.namespace))


@app.command
def quotas(*, options: Options = _DEFAULTS, output: Format = "table") -> int:
    """Quotas, used against hard, fullest first."""
    from tui.cli.quotas import report

    return _answer(options, output, lambda source: report(source, options.namespace))


def _answer(options: Options, output: str, ask: Callable[["Source"], "Report"]) -> int:
    from tui.cli.output import render

    source = options.open(terminal=(lambda login: login()) if sys.stdin.isatty() else None)
    try:
        report = ask(source)
    finally:
        source.stop()
    sys.stdout.write(render(report, output))
    for note in report.notes:
        _tell(note)
    return Exit.ANSWERED if report.decided else Exit.CANT_TELL


def _tell(message: str) -> None:
    print(f"ullage: {printable(message)}", file=sys.stderr)


def _command_first(words: list[str]) -> list[str]:
    """As with kubectl, options may also stand before the command's name."""
    for at, (before, word) in enumerate(pairwise(["", *words])):
        is_value = _TAKES_A_VALUE.fullmatch(before)
        if not is_value and not word.startswith("-") and word in app:
            return [word, *words[:at], *words[at + 1 :]]
    return words


def run(words: Sequence[str]) -> int:
    try:
        return int(app(_command_first(list(words)), exit_on_error=False) or Exit.ANSWERED)
    except CycloptsError:
        return Exit.FAILED
    except UllageError as error:
        _tell(str(error))
        return Exit.FAILED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
