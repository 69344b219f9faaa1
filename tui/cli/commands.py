"""The commands and their exit statuses."""

import dataclasses
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter
from msgspec.structs import replace

from tui.cli.answering import DEFAULTS, Exit, Format, answer, answer_from, open_source, show, tell
from tui.cli.options import Options
from tui.settings import read_settings, wants_ascii
from tui.target import Target, deferred, fixed
from tui.themes import ThemeName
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
    options: Options = DEFAULTS,
    theme: Annotated[ThemeName | None, Parameter(env_var="ULLAGE_THEME", help="The console's colours.")] = None,
    ascii: Annotated[bool, Parameter(help="Draw with ASCII alone. Or set ULLAGE_ASCII=1.")] = False,
    no_mouse: Annotated[bool, Parameter(help="Leave the mouse to the terminal, for selecting text.")] = False,
) -> int:
    if not sys.stdout.isatty():
        raise UllageError(
            "the console needs a terminal; for a pipe or a script use triage, why, nodes, throttles or quotas"
        )
    from tui.app import Console
    from tui.launch import launch

    def cluster() -> Target:
        from tui.live_target import live

        return live(options.access(), options.prepare, settings=saved)

    saved = read_settings()
    settings = replace(saved, ascii=ascii or wants_ascii(saved), mouse=saved.mouse and not no_mouse)
    target = deferred(cluster) if options.live else fixed(options.prepare(options.open()))
    return launch(Console(target, options.namespace, theme, settings))


@app.command
def nodes(
    *,
    options: Options = DEFAULTS,
    output: Format = "table",
    selector: Annotated[str, Parameter(alias="-l", help="Only the nodes that this label selector matches.")] = "",
    group_by: Annotated[str, Parameter(help="Sum by this label, or by `standing`.")] = "",
) -> int:
    """Allocatable, requested, free and used, for each node."""
    from tui.cli.nodes import report

    return answer(options, output, lambda source: report(source, selector, group_by))


@app.command
def throttles(
    *,
    options: Options = DEFAULTS,
    output: Format = "table",
    cpu: Annotated[bool, Parameter(help="List the containers held to their CPU limit instead.")] = False,
) -> int:
    """kube-throttler's throttles, used against the threshold in force."""
    from tui.cli.throttles import cpu_report, report

    return answer(options, output, lambda source: (cpu_report if cpu else report)(source, options.namespace))


@app.command
def quotas(
    *,
    options: Options = DEFAULTS,
    output: Format = "table",
    charges: Annotated[bool, Parameter(help="What Kubernetes and AAQ each charge every pod.")] = False,
) -> int:
    """Quotas, used against hard, fullest first."""
    from tui.cli.quotas import report

    return answer(options, output, lambda source: report(source, options.namespace, with_charges=charges))


@app.command
def why(
    pod: Annotated[str, Parameter(help="NAMESPACE/NAME of a pod or workload. Without it, all that wait.")] = "",
    /,
    *,
    options: Options = DEFAULTS,
    output: Format = "table",
    manifest: Annotated[
        tuple[str, ...], Parameter(alias="-f", allow_leading_hyphen=True, help="Judge objects not yet created.")
    ] = (),
) -> int:
    """Why a pod waits, and what would free it."""
    from tui.cli.why import namespace_in, report
    from ullage.sources.manifests import read_manifests

    if pod and manifest:
        raise UllageError("give a pod or --manifest, not both")
    # Rights in the pod's own namespace may be all that the user has.
    source = open_source(dataclasses.replace(options, namespace=namespace_in(pod) or options.namespace))
    manifests = read_manifests(manifest, options.namespace or source.namespace) if manifest else None
    options.prepare(source, manifests.documents if manifests else None)
    return answer_from(source, output, lambda source: report(source, pod, options.namespace, manifests, output))


@app.command
def triage(
    *,
    options: Options = DEFAULTS,
    output: Annotated[
        Literal["table", "json", "yaml", "csv", "markdown"],
        Parameter(name=["--output", "-o"], help="The form of the answer. Markdown is for a ticket."),
    ] = "table",
) -> int:
    """What needs attention, the worst first."""
    from tui.cli.triage import report

    return answer(options, output, lambda source: report(source, options.namespace))


app.command(
    "tui.cli.whatif:whatif", name="whatif", help="Try changes on a copy of the cluster. Exits 1 if they don't fit."
)


@app.command
def colocation(node: str, /, *, options: Options = DEFAULTS, output: Format = "table") -> int:
    """Where a node's room goes, under Katalyst or Caelus."""
    from tui.cli.colocation import report

    return answer(options, output, lambda source: report(source, node))


app.command(
    "tui.cli.reporter.commands:app", name="reporter", help="Lint, replay, tune and apply Katalyst's reporter settings."
)
app.command("tui.cli.record:record", name="record", help="Save what Ullage sees, once or over a period, for --from.")


@app.command
def doctor(*, options: Options = DEFAULTS, output: Format = "table") -> int:
    """What can be reached and read, and what each gap costs."""
    from tui.cli.doctor import report

    return answer(options, output, report)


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
    output: Format = "table",
    repack: Annotated[bool, Parameter(help="Schedule the pods that are bound too, and not only the others.")] = False,
    log: Annotated[bool, Parameter(help="Write Simon's [Report] and [Alloc] lines and analyses to stderr.")] = False,
    interactive: Annotated[bool, Parameter(alias="-i", help="Ask which apps to schedule.")] = False,
    extended_resources: Annotated[tuple[str, ...], Parameter(alias="-e", help="No effect, as in Simon.")] = (),
    use_greed: Annotated[bool, Parameter(help="No effect, as in Simon.")] = False,
) -> int:
    """Run a config. The last line is Success! or Failed!, and both exit 0."""
    from tui.cli.simon import apply

    return show(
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

    return show(report(nodes, pods, policy, seeds, ratio, jobs), output)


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
        return int(app(_command_first(list(words)), exit_on_error=False) or Exit.ANSWERED)
    except CycloptsError:
        return Exit.FAILED
    except UllageError as error:
        tell(str(error))
        return Exit.FAILED
    except MemoryError:
        tell("there is not enough memory for this input")
        return Exit.FAILED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
