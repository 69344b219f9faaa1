"""The commands and their exit statuses."""

import dataclasses
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter
from msgspec.structs import replace

from tui.cli.options import CommonOptions
from tui.cli.runner import (
    DEFAULT_OPTIONS,
    ExitStatus,
    OutputFormat,
    open_source,
    print_note,
    print_report,
    run_report,
    run_report_on,
)
from tui.settings import read_settings, wants_ascii
from tui.shell.target import ConsoleTarget, deferred_target, fixed_target
from tui.shell.themes import ThemeName
from ullage import __version__
from ullage.errors import UllageError

_POLICIES = "fgd,bestfit,dotproduct,gpupacking,gpuclustering,random"
_TAKES_A_VALUE = re.compile(
    r"(?!--demo$|--ascii$|--strict$|--no-mouse$|--allow-writes$|--all-namespaces$|-A$|--help$|-h$)(--[\w-]+|-\w)"
)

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
    options: CommonOptions = DEFAULT_OPTIONS,
    theme: Annotated[ThemeName | None, Parameter(env_var="ULLAGE_THEME", help="The console's colours.")] = None,
    ascii: Annotated[bool, Parameter(help="Draw with ASCII alone. Or set ULLAGE_ASCII=1.")] = False,
    no_mouse: Annotated[bool, Parameter(help="Leave the mouse to the terminal, for selecting text.")] = False,
) -> int:
    if not sys.stdout.isatty():
        raise UllageError(
            "the console needs a terminal; for a pipe or a script use triage, why, nodes, throttles or quotas"
        )
    from tui.shell.app import ConsoleApp
    from tui.shell.launch import launch

    def cluster() -> ConsoleTarget:
        from tui.shell.live_target import live_target

        return live_target(options.access(), options.apply_assumptions, settings=saved)

    saved = read_settings()
    settings = replace(saved, ascii=ascii or wants_ascii(saved), mouse=saved.mouse and not no_mouse)
    target = deferred_target(cluster) if options.is_live else fixed_target(options.apply_assumptions(options.open()))
    return launch(ConsoleApp(target, options.namespace, theme, settings))


@app.command
def nodes(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    selector: Annotated[str, Parameter(alias="-l", help="Only the nodes that this label selector matches.")] = "",
    group_by: Annotated[str, Parameter(help="Sum by this label, or by `standing`.")] = "",
) -> int:
    """Allocatable, requested, free and used, for each node."""
    from tui.nodes.command import nodes_report

    return run_report(options, output, lambda source: nodes_report(source, selector, group_by))


@app.command
def throttles(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    cpu: Annotated[bool, Parameter(help="List the containers held to their CPU limit instead.")] = False,
) -> int:
    """kube-throttler's throttles, used against the threshold in force."""
    from tui.throttles.command import cpu_throttling_report, throttles_report

    return run_report(
        options, output, lambda source: (cpu_throttling_report if cpu else throttles_report)(source, options.namespace)
    )


@app.command
def quotas(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    charges: Annotated[bool, Parameter(help="What Kubernetes and AAQ each charge every pod.")] = False,
) -> int:
    """Quotas, used against hard, fullest first."""
    from tui.quotas.command import quotas_report

    return run_report(options, output, lambda source: quotas_report(source, options.namespace, with_charges=charges))


@app.command
def why(
    pod: Annotated[str, Parameter(help="NAMESPACE/NAME of a pod or workload. Without it, all that wait.")] = "",
    /,
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    manifest: Annotated[
        tuple[str, ...], Parameter(alias="-f", allow_leading_hyphen=True, help="Judge objects not yet created.")
    ] = (),
) -> int:
    """Why a pod waits, and what would free it."""
    from tui.pending.command import namespace_of_subject, why_report
    from ullage.sources.manifests import read_manifests

    if pod and manifest:
        raise UllageError("give a pod or --manifest, not both")
    # Rights in the pod's own namespace may be all that the user has.
    source = open_source(dataclasses.replace(options, namespace=namespace_of_subject(pod) or options.namespace))
    manifests = read_manifests(manifest, options.namespace or source.namespace) if manifest else None
    options.apply_assumptions(source, manifests.documents if manifests else None)
    return run_report_on(source, output, lambda source: why_report(source, pod, options.namespace, manifests, output))


@app.command
def triage(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: Annotated[
        Literal["table", "json", "yaml", "csv", "markdown"],
        Parameter(name=["--output", "-o"], help="The form of the answer. Markdown is for a ticket."),
    ] = "table",
) -> int:
    """What needs attention, the worst first."""
    from tui.overview.command import triage_report

    return run_report(options, output, lambda source: triage_report(source, options.namespace))


app.command(
    "tui.whatif.command:whatif", name="whatif", help="Try changes on a copy of the cluster. Exits 1 if they don't fit."
)


@app.command
def colocation(node: str, /, *, options: CommonOptions = DEFAULT_OPTIONS, output: OutputFormat = "table") -> int:
    """Where a node's room goes, under Katalyst or Caelus."""
    from tui.colocation.command import colocation_report

    return run_report(options, output, lambda source: colocation_report(source, node))


app.command(
    "tui.reporter.command:app", name="reporter", help="Lint, replay, tune and apply Katalyst's reporter settings."
)
app.command(
    "tui.recording.command:record", name="record", help="Save what Ullage sees, once or over a period, for --from."
)


@app.command
def doctor(*, options: CommonOptions = DEFAULT_OPTIONS, output: OutputFormat = "table") -> int:
    """What can be reached and read, and what each gap costs."""
    from tui.doctor.command import doctor_report

    return run_report(options, output, doctor_report)


@app.command
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and options in that shell."""
    print(app.generate_completion(shell=shell))


simon = App(name="simon", help="Simon's scheduling simulations, in this process.")
app.command(simon)


@simon.command
def apply(
    *,
    config: Annotated[str, Parameter(name=["--simon-config", "-f"], help="Simon's config file.")],
    scheduler_config: Annotated[
        str, Parameter(name=["--default-scheduler-config", "-s"], help="Its scheduler config. Without it, FGD.")
    ] = "",
    output: OutputFormat = "table",
    repack: Annotated[bool, Parameter(help="Schedule the pods that are bound too, and not only the others.")] = False,
    log: Annotated[bool, Parameter(help="Write Simon's [Report] and [Alloc] lines and analyses to stderr.")] = False,
    interactive: Annotated[bool, Parameter(alias="-i", help="Ask which apps to schedule.")] = False,
    extended_resources: Annotated[tuple[str, ...], Parameter(alias="-e", help="No effect, as in Simon.")] = (),
    use_greed: Annotated[bool, Parameter(help="No effect, as in Simon.")] = False,
) -> int:
    """Run a config. The last line is Success! or Failed!, and both exit 0."""
    from tui.simon.command import apply_report

    return print_report(
        apply_report(config, scheduler_config, repack=repack, interactive=interactive, log=log),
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
    output: OutputFormat = "table",
) -> int:
    """Policies × seeds on a trace: allocation and fragmentation against arrived load."""
    from tui.simon.sweep_command import sweep_report

    return print_report(sweep_report(nodes, pods, policy, seeds, ratio, jobs), output)


def _command_first(words: list[str], group: App = app) -> list[str]:
    """As with kubectl, options may also stand before the command's name."""
    for at, (before, word) in enumerate(pairwise(["", *words])):
        is_value = _TAKES_A_VALUE.fullmatch(before)
        if not is_value and not word.startswith("-") and word in group:
            return [word, *_command_first([*words[:at], *words[at + 1 :]], group[word])]
    return words


def run(words: Sequence[str]) -> int:
    try:
        if not {"--help", "-h", "--version"} & {*words}:
            read_settings()  # A slip in them is told before any work is done.
        return int(app(_command_first(list(words)), exit_on_error=False) or ExitStatus.OK)
    except CycloptsError:
        return ExitStatus.ERROR
    except UllageError as error:
        print_note(str(error))
        return ExitStatus.ERROR
    except MemoryError:
        print_note("there is not enough memory for this input")
        return ExitStatus.ERROR
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
