import sys
from collections.abc import Callable
from typing import Annotated, Literal

from cyclopts import App, Parameter

from tui.cli import answering
from tui.cli.answering import DEFAULTS, Exit, Format
from tui.cli.options import Options
from tui.cli.reporter import replays, settings
from tui.cli.reporter.given import Given, Past, opened
from ullage.errors import UllageError
from ullage.katalyst.setup import Setup
from ullage.model.workload import Workload
from ullage.reporter.apply import Plan, carry_out, plan_apply, plan_undo
from ullage.reporter.export import EXPORTS
from ullage.reporter.lint import lint as problems_of
from ullage.reporter.problem import Level
from ullage.sources.documents import at_home
from ullage.sources.source import Source
from widgets.text import printable

_GIVEN, _PAST = Given(), Past()
_Agent = Annotated[str, Parameter(help="The agent's DaemonSet, where there are several.")]

app = App(name="reporter", help="Lint, replay, tune and apply Katalyst's reporter settings.")


@app.command
def show(
    *,
    given: Given = _GIVEN,
    options: Options = DEFAULTS,
    output: Format = "table",
    node: Annotated[str, Parameter(help="Only what holds on this node.")] = "",
) -> int:
    """The settings in force, and where each comes from."""
    with opened(options, given) as found:
        return answering.show(settings.show(found, node), output)


@app.command
def lint(*, given: Given = _GIVEN, options: Options = DEFAULTS, output: Format = "table") -> int:
    """What would crash the agent, or silently mean something else."""
    with opened(options, given) as found:
        return answering.show(settings.problems(found), output)


@app.command
def replay(*, given: Given = _GIVEN, past: Past = _PAST, options: Options = DEFAULTS, output: Format = "table") -> int:
    """What the agent would have reported. The table has the scores; the other forms have every tick."""
    with opened(options, given, past) as found:
        return answering.show(replays.replayed(found, past.read(found.source, found.setup), output), output)


@app.command
def tune(
    *,
    given: Given = _GIVEN,
    past: Past = _PAST,
    options: Options = DEFAULTS,
    output: Format = "table",
    accept: Annotated[
        float | None, Parameter(help="The over-promise to accept, in percent of raw headroom. By default, today's.")
    ] = None,
) -> int:
    """Search for the settings that offer most within an over-promise."""
    with opened(options, given, past) as found:
        return answering.show(replays.tuned(found, past.read(found.source, found.setup), accept), output)


@app.command
def export(
    form: Literal["flags", "values", "colocation-values", "patch", "qos-patch"] = "flags",
    /,
    *,
    given: Given = _GIVEN,
    options: Options = DEFAULTS,
) -> int:
    """The changes as flags, Helm values, or a patch for the DaemonSet or an AdminQoSConfiguration."""
    with opened(options, given) as found:
        _say(*EXPORTS[form][0](found.setup).splitlines())
        problems = problems_of(found.setup)
    for problem in problems:
        answering.tell(f"{problem.severity}: {problem}")
    return Exit.NO if any(problem.level <= Level.ERROR for problem in problems) else Exit.ANSWERED


@app.command
def apply(
    *,
    changes: Annotated[
        tuple[str, ...], Parameter(name="--set", allow_leading_hyphen=True, help="FLAG=VALUE. Repeatable.")
    ],
    agent: _Agent = "",
    options: Options = DEFAULTS,
) -> int:
    """Patch the agent's reporter arguments. Needs --allow-writes, and the context's name typed."""
    given = Given(changes=changes, agent=agent)
    return _write(options, given, lambda source, target, setup: plan_apply(source, target, setup.changes))


@app.command
def undo(
    file: Annotated[str, Parameter(help="An undo file. Without one, the latest for this DaemonSet.")] = "",
    /,
    *,
    agent: _Agent = "",
    options: Options = DEFAULTS,
) -> int:
    """Restore what apply changed, with the same guards."""
    path = at_home(file) if file else None
    return _write(options, Given(agent=agent), lambda source, target, _: plan_undo(source, target, path))


def _write(options: Options, given: Given, planner: Callable[[Source, Workload, Setup], Plan]) -> int:
    with opened(options, given) as found:
        source, target = found.source, found.setup.daemon_set
        if not (source and target):
            raise UllageError("there is no DaemonSet to write to")
        plan = planner(source, target, found.setup)
        _say(f"DaemonSet {target.key} in {source.name} ({source.address}); the server's dry run passed", "")
        _say(*plan.diff, "", plan.restarts, *(f"caution: {caution}" for caution in plan.cautions), "")
        print(printable(f"Type the context's name, {source.name}, to write: "), end="", flush=True)
        typed = sys.stdin.readline()
        _say(*[""] * (not sys.stdin.isatty()))
        _say(carry_out(source, plan, typed))
    return Exit.ANSWERED


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))
