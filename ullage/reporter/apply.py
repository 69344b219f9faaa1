"""The product's one write. A plan has passed every guard and a dry run; `carry_out` makes it real."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.setup import AgentSetup, agent_pods_by_node, deployed_setup
from ullage.model.duration import format_duration
from ullage.model.encoding import Json
from ullage.model.katalyst import AgentArgument, KatalystAgent
from ullage.model.wording import pluralize
from ullage.model.workload import Workload
from ullage.reporter import undo
from ullage.reporter.argument_edits import (
    arguments_for_flags,
    as_arguments,
    changed_flags,
    patch_operations,
    position_arguments,
)
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from ullage.sources.kinds import DAEMON_SET
from ullage.sources.kube.client import ApiError
from ullage.sources.source import Source

_KIND = DAEMON_SET
_MOVED = "changed after the diff was made, so nothing was written; look again"


@dataclass(frozen=True)
class PatchPlan:
    daemon_set: Workload
    agent: KatalystAgent
    old: Sequence[AgentArgument]
    new: Sequence[AgentArgument]
    cautions: Sequence[str]
    seen: Json = field(repr=False)
    """The object that the diff was made from."""
    undoes: Path | None = None

    @property
    def diff(self) -> list[str]:
        signed = [*((one, "-") for one in self.old), *((one, "+") for one in self.new)]
        return [f"{sign} {one}" for one, sign in sorted(signed, key=lambda pair: [*FLAGS].index(pair[0].flag))]

    @property
    def restart_summary(self) -> str:
        agents, strategy = self.daemon_set.wanted, self.daemon_set.strategy
        if not strategy.automatic:
            return f"None of the {pluralize(agents, 'agent')} restarts: with OnDelete, each changes when its pod is deleted"  # noqa: E501
        return f"{pluralize(agents, 'agent')} will restart, {strategy.daemon_set_batch_size(agents):,} at once"


def plan_apply(source: Source, target: Workload, changes: Sequence[AgentArgument]) -> PatchPlan:
    document, daemon_set, agent = _fetch(source, target)
    setup = deployed_setup(daemon_set, source.store.snapshot(), source.now()).with_changes(changes)
    _refuse_dynamic(setup)
    cautions = _checked(source, setup, daemon_set)
    if not (values := changed_flags(setup)):
        raise UllageError(f"{daemon_set.key} has these settings already; nothing to write")
    old = arguments_for_flags(agent, values)
    plan = PatchPlan(daemon_set, agent, old, position_arguments(agent, old, as_arguments(values)), cautions, document)
    _patch(source, plan, document, dry_run=True)
    return plan


def plan_undo(source: Source, target: Workload, path: Path | None = None) -> PatchPlan:
    """Without a file, it undoes the latest write to that DaemonSet that has not been undone."""
    document, daemon_set, agent = _fetch(source, target)
    uid = document["metadata"]["uid"]
    if not (path := path or next(undo.undo_files_for(uid), None)):
        raise UllageError(f"there is nothing to undo for {daemon_set.key} in {undo.undo_folder()}")
    kept = undo.read_undo(path)
    if kept.uid != uid:
        raise UllageError(f"{path}: it is for {kept.daemon_set} in {kept.context}, which is another object than this")
    names = {argument.flag for argument in (*kept.before, *kept.after)}
    if not all(name in FLAGS and not FLAGS[name].qos_field for name in names) or not all(map(_is_sound, kept.before)):
        raise UllageError(f"{path}: it holds something else than the reporter's arguments")
    old = arguments_for_flags(agent, names)
    if sorted(one.words for one in old) != sorted(one.words for one in kept.after):
        raise UllageError(f"those arguments of {daemon_set.key} are no longer as {path} left them; use apply")
    others = tuple(argument for argument in agent.arguments if argument not in old)
    restored = msgspec.structs.replace(daemon_set, agent=msgspec.structs.replace(agent, arguments=others + kept.before))
    cautions = _checked(
        source, deployed_setup(restored, source.store.snapshot(), source.now()), daemon_set, LintLevel.FATAL
    )
    plan = PatchPlan(daemon_set, agent, old, position_arguments(agent, old, kept.before), cautions, document, path)
    _patch(source, plan, document, dry_run=True)
    return plan


def execute_plan(source: Source, plan: PatchPlan, typed: str) -> str:
    """`typed` is what the user gave as the context's name. Says what was done."""
    if typed.strip() != source.name:
        raise UllageError(f"that is not the context's name, {source.name}; nothing was written")
    document, _, _ = _fetch(source, plan.daemon_set)
    if _intent(document) != _intent(plan.seen):
        raise UllageError(f"{plan.daemon_set.key} {_MOVED}")
    if plan.undoes:
        _patch(source, plan, document, dry_run=False)
        with contextlib.suppress(OSError):
            plan.undoes.rename(f"{plan.undoes}.undone")
        return f"Restored {plan.daemon_set.key}"
    where = source.now(), source.name, plan.daemon_set.key, document["metadata"]["uid"]
    path = undo.save_undo(undo.UndoRecord(undo.VERSION, *where, tuple(plan.old), tuple(plan.new)))
    try:
        _patch(source, plan, document, dry_run=False)
    except _RefusedError:
        path.unlink()
        raise
    except UllageError as error:
        raise UllageError(f"{error}. The write may have landed: see `reporter show`; {path} would undo it") from None
    return f"Patched {plan.daemon_set.key}; `ullage reporter undo` restores it from {path}"


class _RefusedError(UllageError):
    """Certainly nothing was written."""


def _fetch(source: Source, target: Workload) -> tuple[Json, Workload, KatalystAgent]:
    source.require_writes()
    document = source.document(_KIND, target.namespace, target.name)
    daemon_set = _KIND.decode(document)
    if not daemon_set.agent or daemon_set.agent.scripted:
        raise UllageError(f"{target.key} does not have the agent's flags as arguments; export them instead")
    return msgspec.json.decode(document), daemon_set, daemon_set.agent


def _intent(document: Json) -> object:
    """All but what its controller writes, which on a large fleet never rests."""
    metadata = {
        key: value for key, value in document["metadata"].items() if key not in ("resourceVersion", "managedFields")
    }
    return metadata, document["spec"]


def _is_sound(argument: AgentArgument) -> bool:
    name = f"--{argument.flag}"
    spellings = (f"{name}={argument.value}",), (name, argument.value), (name,)
    return argument.words in spellings


def _refuse_dynamic(setup: AgentSetup) -> None:
    for name in (change.flag for change in setup.changes if FLAGS[change.flag].qos_field):
        reasons = [problem.what for problem in lint(setup) if problem.flag == name and f"--{name}" in problem.what]
        reason = reasons[0] if reasons else f"--{name} is a dynamic setting"
        raise UllageError(f"refused: {reason}. Dynamic settings are only exported: use `reporter export qos-patch`")


def _checked(
    source: Source, setup: AgentSetup, daemon_set: Workload, refused: LintLevel = LintLevel.ERROR
) -> list[str]:
    """Gives the cautions. An undo may be urgent, so it is refused only where the agent would not start."""
    problems = lint(setup, agent_pods_by_node(daemon_set, source.store.snapshot()))
    if errors := [problem for problem in problems if problem.level <= refused]:
        raise UllageError(f"refused: {f'--{errors[0].flag}: ' * bool(errors[0].flag)}{errors[0]}")
    return [*_cautions(setup, daemon_set), *(f"{problem.what}: {problem.consequence}" for problem in problems)]


def _cautions(setup: AgentSetup, daemon_set: Workload) -> Iterator[str]:
    for tool in daemon_set.managers:
        yield f"{tool} owns this DaemonSet and will undo the change; export values and change them there too"
    own = setup.settings_on(None).headroom
    if warm_up := (own.window // own.period - 1) * own.period:
        yield (
            f"a restarted agent repeats its old report for {format_duration(warm_up)} and then jumps, uncapped; "
            "the rollout does not wait for that"
        )
    if setup.version is None:
        yield "the image's tag names no version, so whether the agent has these flags was not evaluated"


def _patch(source: Source, plan: PatchPlan, document: Json, *, dry_run: bool) -> None:
    pinned = {"op": "replace", "path": "/metadata/resourceVersion", "value": document["metadata"]["resourceVersion"]}
    body = msgspec.json.encode([pinned, *patch_operations(plan.agent, plan.old, plan.new)])
    try:
        source.patch(_KIND, plan.daemon_set.namespace, plan.daemon_set.name, body, dry_run=dry_run)
    except ApiError as error:
        if error.status >= 500 and not dry_run:
            raise
        raise _RefusedError(
            f"{plan.daemon_set.key} {_MOVED}" if error.status == 409 else f"nothing was written: {error}"
        ) from None
