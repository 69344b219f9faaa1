"""`ullage reporter` and its subcommands, which check, replay, tune and apply the settings of Katalyst's agent."""

import sys
from collections.abc import Callable
from typing import Annotated, Literal

from cyclopts import App, Parameter

from tui.cli.exit_status import ExitStatus
from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.output import print_note
from tui.cli.runner import print_report
from tui.reporter.options import AgentSettingsOptions, HistoryOptions, load_setup
from tui.reporter.replay_report import replay_report
from tui.reporter.settings_reports import lint_report, settings_report
from tui.reporter.tune_report import tune_report
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.katalyst.setup import AgentSetup
from ullage.model.workload import Workload
from ullage.reporter.apply import PatchPlan, execute_plan, plan_apply, plan_undo
from ullage.reporter.export import EXPORT_FORMATS
from ullage.reporter.lint import lint as lint_setup
from ullage.sources.source import Source
from widgets.text import printable

_DEFAULT_SETTINGS = AgentSettingsOptions()
_DEFAULT_HISTORY = HistoryOptions()
_AgentOption = Annotated[str, Parameter(help="The agent's DaemonSet, if the cluster has more than one.")]

app = App(
    name="reporter",
    help="Check and tune Katalyst's headroom reporter.\n\n"
    "Katalyst's agent measures each node's spare capacity (the raw headroom), and smooths that into the room that "
    "it offers to low-priority pods. Offering more than the raw headroom is an over-promise.",
)


@app.command
def show(
    *,
    settings: AgentSettingsOptions = _DEFAULT_SETTINGS,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    node: Annotated[str, Parameter(help="Show only the settings on this node.")] = "",
) -> int:
    """Show the agent's settings, and where each value comes from."""
    with load_setup(options, settings) as loaded:
        return print_report(settings_report(loaded, node), output, options.settings)


@app.command
def lint(
    *,
    settings: AgentSettingsOptions = _DEFAULT_SETTINGS,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
) -> int:
    """Find settings that would crash the agent, or that don't do what they seem to."""
    with load_setup(options, settings) as loaded:
        return print_report(lint_report(loaded), output, options.settings)


@app.command
def replay(
    *,
    settings: AgentSettingsOptions = _DEFAULT_SETTINGS,
    history_options: HistoryOptions = _DEFAULT_HISTORY,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
) -> int:
    """Show what the agent would have reported with these settings.

    The table has only the scores. The other output formats have the agent's values at every tick.
    """
    with load_setup(options, settings, history_options) as loaded:
        history = history_options.read(loaded.source, loaded.setup)
        report = replay_report(loaded, history, with_ticks=output != "table")
        return print_report(report, output, options.settings)


@app.command
def tune(
    *,
    settings: AgentSettingsOptions = _DEFAULT_SETTINGS,
    history_options: HistoryOptions = _DEFAULT_HISTORY,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    accept: Annotated[
        float | None,
        Parameter(
            help="The largest acceptable over-promise, in percent of the raw headroom. "
            "By default, that of the current settings."
        ),
    ] = None,
) -> int:
    """Search for the settings that offer the most room, within a limit on over-promising."""
    with load_setup(options, settings, history_options) as loaded:
        history = history_options.read(loaded.source, loaded.setup)
        return print_report(tune_report(loaded, history, accept), output, options.settings)


@app.command
def export(
    form: Annotated[
        Literal["flags", "values", "colocation-values", "patch", "qos-patch"], Parameter(help="The format to print.")
    ] = "flags",
    /,
    *,
    settings: AgentSettingsOptions = _DEFAULT_SETTINGS,
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """Print your changes as flags, Helm values, or a patch for the DaemonSet or an AdminQoSConfiguration."""
    with load_setup(options, settings) as loaded:
        _print_lines(*EXPORT_FORMATS[form].render(loaded.setup).splitlines())
        messages = lint_setup(loaded.setup)
    for message in messages:
        print_note(f"{message.severity}: {message}")
    return ExitStatus.NO if any(message.is_error for message in messages) else ExitStatus.OK


@app.command
def apply(
    *,
    changes: Annotated[
        tuple[str, ...],
        Parameter(
            name="--set",
            allow_leading_hyphen=True,
            help="Change one of the agent's flags: FLAG=VALUE, without the flag's dashes. Repeatable.",
        ),
    ],
    agent: _AgentOption = "",
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """Patch the agent's DaemonSet with your changes.

    This needs --allow-writes. It shows the diff first, and writes only after you type the context's name.
    """
    settings = AgentSettingsOptions(changes=changes, agent=agent)
    return _confirm_and_write(
        options, settings, lambda source, target, setup: plan_apply(source, target, setup.changes)
    )


@app.command
def undo(
    file: Annotated[str, Parameter(help="An undo file. By default, the latest one for the DaemonSet.")] = "",
    /,
    *,
    agent: _AgentOption = "",
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """Restore the arguments that `apply` changed.

    This needs --allow-writes. It shows the diff first, and writes only after you type the context's name.
    """
    path = expand_home(file) if file else None
    settings = AgentSettingsOptions(agent=agent)
    return _confirm_and_write(options, settings, lambda source, target, _: plan_undo(source, target, path))


def _confirm_and_write(
    options: CommonOptions,
    settings: AgentSettingsOptions,
    make_plan: Callable[[Source, Workload, AgentSetup], PatchPlan],
) -> int:
    """Make a plan, print it, ask for the context's name, and execute the plan."""
    with load_setup(options, settings) as loaded:
        source = loaded.source
        daemon_set = loaded.setup.daemon_set
        if not source or not daemon_set:
            raise UllageError("there is no agent DaemonSet to patch")
        plan = make_plan(source, daemon_set, loaded.setup)
        _print_lines(
            f"DaemonSet {daemon_set.key} in {source.name} ({source.address}); the server's dry run passed",
            "",
            *plan.diff,
            "",
            plan.restart_summary,
            *(f"caution: {caution}" for caution in plan.cautions),
            "",
        )
        print(printable(f"Type the context's name, {source.name}, to write: "), end="", flush=True)
        confirmation = sys.stdin.readline()
        if not sys.stdin.isatty():
            print()  # A terminal would have echoed the user's newline.
        _print_lines(execute_plan(source, plan, confirmation))
    return ExitStatus.OK


def _print_lines(*lines: str) -> None:
    for line in lines:
        print(printable(line))
