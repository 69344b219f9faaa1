import sys
from collections.abc import Callable
from typing import Annotated, Literal

from cyclopts import App, Parameter

from tui.cli.exit_status import ExitStatus
from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.output import print_note
from tui.cli.runner import print_report
from tui.reporter import replay_reports, settings_reports
from tui.reporter.options import AgentSettingsOptions, HistoryOptions, load_setup
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.katalyst.setup import AgentSetup
from ullage.model.workload import Workload
from ullage.reporter.apply import PatchPlan, execute_plan, plan_apply, plan_undo
from ullage.reporter.export import EXPORT_FORMATS
from ullage.reporter.lint import lint as problems_of
from ullage.reporter.lint_message import LintLevel
from ullage.sources.source import Source
from widgets.text import printable

_GIVEN, _PAST = AgentSettingsOptions(), HistoryOptions()
_Agent = Annotated[str, Parameter(help="The agent's DaemonSet, where there are several.")]

app = App(name="reporter", help="Lint, replay, tune and apply Katalyst's reporter settings.")


@app.command
def show(
    *,
    given: AgentSettingsOptions = _GIVEN,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    node: Annotated[str, Parameter(help="Only what holds on this node.")] = "",
) -> int:
    """The settings in force, and where each comes from."""
    with load_setup(options, given) as found:
        return print_report(settings_reports.settings_report(found, node), output, options.settings)


@app.command
def lint(
    *, given: AgentSettingsOptions = _GIVEN, options: CommonOptions = DEFAULT_OPTIONS, output: OutputFormat = "table"
) -> int:
    """What would crash the agent, or silently mean something else."""
    with load_setup(options, given) as found:
        return print_report(settings_reports.lint_report(found), output, options.settings)


@app.command
def replay(
    *,
    given: AgentSettingsOptions = _GIVEN,
    past: HistoryOptions = _PAST,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
) -> int:
    """What the agent would have reported. The table has the scores; the other forms have every tick."""
    with load_setup(options, given, past) as found:
        return print_report(
            replay_reports.replay_report(found, past.read(found.source, found.setup), output), output, options.settings
        )


@app.command
def tune(
    *,
    given: AgentSettingsOptions = _GIVEN,
    past: HistoryOptions = _PAST,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    accept: Annotated[
        float | None, Parameter(help="The over-promise to accept, in percent of raw headroom. By default, today's.")
    ] = None,
) -> int:
    """Search for the settings that offer most within an over-promise."""
    with load_setup(options, given, past) as found:
        return print_report(
            replay_reports.tune_report(found, past.read(found.source, found.setup), accept), output, options.settings
        )


@app.command
def export(
    form: Literal["flags", "values", "colocation-values", "patch", "qos-patch"] = "flags",
    /,
    *,
    given: AgentSettingsOptions = _GIVEN,
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """The changes as flags, Helm values, or a patch for the DaemonSet or an AdminQoSConfiguration."""
    with load_setup(options, given) as found:
        _say(*EXPORT_FORMATS[form][0](found.setup).splitlines())
        problems = problems_of(found.setup)
    for problem in problems:
        print_note(f"{problem.severity}: {problem}")
    return ExitStatus.NO if any(problem.level <= LintLevel.ERROR for problem in problems) else ExitStatus.OK


@app.command
def apply(
    *,
    changes: Annotated[
        tuple[str, ...], Parameter(name="--set", allow_leading_hyphen=True, help="FLAG=VALUE. Repeatable.")
    ],
    agent: _Agent = "",
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """Patch the agent's reporter arguments. Needs --allow-writes, and the context's name typed."""
    given = AgentSettingsOptions(changes=changes, agent=agent)
    return _write(options, given, lambda source, target, setup: plan_apply(source, target, setup.changes))


@app.command
def undo(
    file: Annotated[str, Parameter(help="An undo file. Without one, the latest for this DaemonSet.")] = "",
    /,
    *,
    agent: _Agent = "",
    options: CommonOptions = DEFAULT_OPTIONS,
) -> int:
    """Restore what apply changed, with the same guards."""
    path = expand_home(file) if file else None
    return _write(options, AgentSettingsOptions(agent=agent), lambda source, target, _: plan_undo(source, target, path))


def _write(
    options: CommonOptions, given: AgentSettingsOptions, planner: Callable[[Source, Workload, AgentSetup], PatchPlan]
) -> int:
    with load_setup(options, given) as found:
        source, target = found.source, found.setup.daemon_set
        if not (source and target):
            raise UllageError("there is no DaemonSet to write to")
        plan = planner(source, target, found.setup)
        _say(f"DaemonSet {target.key} in {source.name} ({source.address}); the server's dry run passed", "")
        _say(*plan.diff, "", plan.restart_summary, *(f"caution: {caution}" for caution in plan.cautions), "")
        print(printable(f"Type the context's name, {source.name}, to write: "), end="", flush=True)
        typed = sys.stdin.readline()
        _say(*[""] * (not sys.stdin.isatty()))
        _say(execute_plan(source, plan, typed))
    return ExitStatus.OK


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))
