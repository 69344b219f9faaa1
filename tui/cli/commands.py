"""The commands and their exit statuses."""

import re
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from tui.cli.options import Options
from tui.target import Target, deferred, fixed
from tui.themes import ThemeName
from ullage import __version__
from ullage.errors import UllageError
from ullage.sources.kube.programs import own_terminal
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
_DEFAULTS = Options()
_POLICIES = "fgd,bestfit,dotproduct,gpupacking,gpuclustering,random"
_TAKES_A_VALUE = re.compile(r"(?!--demo$|--all-namespaces$|-A$|--help$|-h$)(--[\w-]+|-\w)")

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
        raise UllageError(
            "the console needs a terminal; for a pipe or a script use triage, why, nodes, throttles or quotas"
        )
    from tui.launch import launch

    def cluster() -> Target:
        from tui.live_target import live

        return live(options.access(), options.prepare)

    target = deferred(cluster) if options.live else fixed(options.prepare(options.open()))
    return launch(target, options.namespace, theme)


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
def quotas(
    *,
    options: Options = _DEFAULTS,
    output: Format = "table",
    charges: Annotated[bool, Parameter(help="What Kubernetes and AAQ each charge every pod.")] = False,
) -> int:
    """Quotas, used against hard, fullest first."""
    from tui.cli.quotas import report

    return _answer(options, output, lambda source: report(source, options.namespace, with_charges=charges))


@app.command
def why(
    pod: Annotated[str, Parameter(help="NAMESPACE/NAME of a pod or workload. Without it, all that wait.")] = "",
    /,
    *,
    options: Options = _DEFAULTS,
    output: Format = "table",
    manifest: Annotated[
        tuple[str, ...], Parameter(alias="-f", allow_leading_hyphen=True, help="Judge objects not yet created.")
    ] = (),
) -> int:
    """Why a pod waits, and what would free it."""
    from tui.cli.why import report
    from ullage.sources.manifests import read_manifests

    if pod and manifest:
        raise UllageError("give a pod or --manifest, not both")
    source = _open(options)
    manifests = read_manifests(manifest, options.namespace or source.namespace) if manifest else None
    options.prepare(source, manifests.documents if manifests else None)
    return _print(source, output, lambda source: report(source, pod, options.namespace, manifests, output))


@app.command
def triage(
    *,
    options: Options = _DEFAULTS,
    output: Annotated[
        Literal["table", "json", "yaml", "csv", "markdown"],
        Parameter(name=["--output", "-o"], help="The form of the answer. Markdown is for a ticket."),
    ] = "table",
) -> int:
    """What needs attention, the worst first."""
    from tui.cli.triage import report

    return _answer(options, output, lambda source: report(source, options.namespace))


simon = App(name="simon", help="Simon's scheduling simulations, in this process.")
app.command(simon)


@simon.command
def apply(
    *,
    config: Annotated[str, Parameter(name=["--simon-config", "-f"], help="Simon's config file.")],
    scheduler_config: Annotated[
        str, Parameter(name=["--default-scheduler-config", "-s"], help="Its scheduler config. Without it, FGD.")
    ] = "",
    output: Format = "table",
    repack: Annotated[bool, Parameter(help="Schedule the pods that are bound too, and not only the others.")] = False,
    log: Annotated[bool, Parameter(help="Write Simon's [Report] and [Alloc] lines and analyses to stderr.")] = False,
    interactive: Annotated[bool, Parameter(alias="-i", help="Ask which apps to schedule.")] = False,
    extended_resources: Annotated[tuple[str, ...], Parameter(alias="-e", help="No effect, as in Simon.")] = (),
    use_greed: Annotated[bool, Parameter(help="No effect, as in Simon.")] = False,
) -> int:
    """Run a config. The last line is Success! or Failed!, and both exit 0."""
    from tui.cli.simon import apply

    return _show(
        apply(config, scheduler_config, repack=repack, interactive=interactive, log=log),
        output,
    )


@simon.command
def sweep(
    *,
    nodes: Annotated[str, Parameter(help="The trace's CSV of nodes.")],
    pods: Annotated[str, Parameter(help="Its CSV of pods.")],
    policy: Annotated[str, Parameter(show_default=True, help="Names, joined by commas.")] = _POLICIES,
    seeds: Annotated[str, Parameter(show_default=True, help="One, a range, or several of those.")] = "42-51",
    ratio: Annotated[float, Parameter(show_default=True, help="The load to tune to; 0 leaves it as it is.")] = 1.3,
    jobs: Annotated[int | None, Parameter(help="Runs at once. Without it, one for each core.")] = None,
    output: Format = "table",
) -> int:
    """Policies × seeds on a trace: allocation and fragmentation against arrived load."""
    from tui.cli.sweep import report

    return _show(report(nodes, pods, policy, seeds, ratio, jobs), output)


def _open(options: Options) -> "Source":
    return options.open(own_terminal if sys.stdin.isatty() else None)


def _answer(options: Options, output: str, ask: Callable[["Source"], "Report"]) -> int:
    return _print(options.prepare(_open(options)), output, ask)


def _print(source: "Source", output: str, ask: Callable[["Source"], "Report"]) -> int:
    try:
        report = ask(source)
    finally:
        source.stop()
    return _show(report, output)


def _show(report: "Report", output: str) -> int:
    from tui.cli.output import render

    # A script that merges the two streams must still find Simon's verdict on the last line.
    for note in report.notes * report.notes_first:
        _tell(note)
    print(render(report, output), end="", flush=True)
    for note in report.notes * (not report.notes_first):
        _tell(note)
    return Exit.NO if report.refused else Exit.ANSWERED if report.decided else Exit.CANT_TELL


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
