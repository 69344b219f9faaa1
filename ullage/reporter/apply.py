"""Changes the Katalyst agent's arguments in its DaemonSet, and undoes such a change.

`plan_apply` and `plan_undo` run every check and a server-side dry run. Only `execute_plan` writes.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

import msgspec

from ullage.errors import UllageError, log_exception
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
from ullage.reporter.writing import NothingWrittenError, lint_cautions, refusal, reporting_outcome, require_confirmation
from ullage.sources.kinds import DAEMON_SET
from ullage.sources.kube.api_errors import ApiError
from ullage.sources.source import Source

_HOW_TO_CHECK = "check with `ullage reporter show`"


@dataclass(frozen=True)
class PatchPlan:
    """A change to the agent's arguments that has passed every check, and waits for the user to confirm it."""

    daemon_set: Workload
    agent: KatalystAgent
    old: Sequence[AgentArgument]
    """The arguments to remove."""
    new: Sequence[AgentArgument]
    """The arguments to add."""
    cautions: Sequence[str]
    document: Json = field(repr=False)
    """The DaemonSet as the server returned it when the plan was made."""
    undo_files: Sequence[Path] = ()
    """For an undo, the file that it restores, after any newer files that have nothing to restore."""

    @property
    def diff(self) -> list[str]:
        """A line for each argument that is removed (`-`) or added (`+`), grouped by flag."""
        lines = []
        for flag in FLAGS:
            lines += [f"- {argument}" for argument in self.old if argument.flag == flag]
            lines += [f"+ {argument}" for argument in self.new if argument.flag == flag]
        return lines

    @property
    def restart_summary(self) -> str:
        """A sentence that says how many agents the change restarts."""
        strategy = self.daemon_set.strategy
        agents = self.daemon_set.wanted
        if not strategy.automatic:
            return (
                f"None of the {pluralize(agents, 'agent')} will restart now. The update strategy is OnDelete, "
                "so each gets the change when its pod is deleted"
            )
        return f"{pluralize(agents, 'agent')} will restart, {strategy.daemon_set_batch_size(agents):,} at once"


def plan_apply(source: Source, target: Workload, changes: Sequence[AgentArgument]) -> PatchPlan:
    """Return a plan that makes these changes to the DaemonSet. Raise UllageError if any check refuses them."""
    document, daemon_set, agent = _fetch_daemon_set(source, target)
    setup = deployed_setup(daemon_set, source.store.snapshot(), source.now()).with_changes(changes)
    _refuse_dynamic_settings(setup)
    cautions = _lint_and_list_cautions(source, setup, daemon_set, refuse_at=LintLevel.ERROR)
    values = changed_flags(setup)
    if not values:
        raise UllageError(f"DaemonSet {daemon_set.key} already has these settings, so there is nothing to write")
    old = arguments_for_flags(agent, values)
    new = position_arguments(agent, old, as_arguments(values))
    plan = PatchPlan(daemon_set, agent, old, new, cautions, document)
    _send_patch(source, plan, document, dry_run=True)
    return plan


def plan_undo(source: Source, target: Workload, path: Path | None = None) -> PatchPlan:
    """Return a plan that restores an undo file; by default, the DaemonSet's latest one that has not been used."""
    document, daemon_set, agent = _fetch_daemon_set(source, target)
    uid = document["metadata"]["uid"]
    # A write or an undo that was interrupted leaves a file that would restore what is already there.
    passed_over: list[Path] = []
    for candidate in [path] if path else undo.undo_files_for(uid):
        record = _read_checked_undo(candidate, uid)
        if not _has_arguments(agent, record.flags, record.before):
            path = candidate
            break
        passed_over.append(candidate)
    else:
        reason = f"{undo.undo_folder()} has no file for DaemonSet {daemon_set.key}"
        if passed_over:
            reason = f"DaemonSet {daemon_set.key} already has the arguments that {passed_over[0]} would restore"
        raise UllageError(f"there is nothing to undo: {reason}")
    old = arguments_for_flags(agent, record.flags)
    if not _has_arguments(agent, record.flags, record.after):
        raise UllageError(
            f"the arguments of DaemonSet {daemon_set.key} have changed since {path} was saved; "
            "set the values that you want with `ullage reporter apply`"
        )
    untouched = tuple(argument for argument in agent.arguments if argument not in old)
    restored_agent = msgspec.structs.replace(agent, arguments=untouched + record.before)
    restored_daemon_set = msgspec.structs.replace(daemon_set, agent=restored_agent)
    setup = deployed_setup(restored_daemon_set, source.store.snapshot(), source.now())
    # An undo may be urgent, so it is refused only if the agent would not run.
    cautions = _lint_and_list_cautions(source, setup, daemon_set, refuse_at=LintLevel.FATAL)
    if passed_over:
        cautions.insert(0, "the latest apply is already undone, or never happened; this undoes the one before it")
    new = position_arguments(agent, old, record.before)
    plan = PatchPlan(daemon_set, agent, old, new, cautions, document, (*passed_over, path))
    _send_patch(source, plan, document, dry_run=True)
    return plan


def execute_plan(source: Source, plan: PatchPlan, confirmation: str) -> str:
    """Patch the DaemonSet, and return a message that says what was done.

    `confirmation` is what the user typed. It must be the name of the context.
    """
    require_confirmation(source, confirmation)
    document, _, _ = _fetch_daemon_set(source, plan.daemon_set)
    if _without_status(document) != _without_status(plan.document):
        raise UllageError(_conflict_message(plan.daemon_set))
    key = plan.daemon_set.key
    if plan.undo_files:
        done = f"Restored DaemonSet {key}"
        _write(source, plan, document, done, f"DaemonSet {key} may have been restored: {_HOW_TO_CHECK}")
        for path in plan.undo_files:
            _mark_as_used(path)
        return done
    path = _save_undo(source, plan)  # It is saved first, so that no write is ever without one.
    done = f"Patched DaemonSet {key}. To restore it from {path}, run `ullage reporter undo`"
    unknown = f"DaemonSet {key} may have been patched: {_HOW_TO_CHECK}. The undo file is {path}"
    try:
        _write(source, plan, document, done, unknown)
    except NothingWrittenError:
        path.unlink()
        raise
    return done


def _save_undo(source: Source, plan: PatchPlan) -> Path:
    record = undo.UndoRecord(
        version=undo.VERSION,
        saved=source.now(),
        context=source.name,
        daemon_set=plan.daemon_set.key,
        uid=plan.document["metadata"]["uid"],
        before=tuple(plan.old),
        after=tuple(plan.new),
    )
    return undo.save_undo(record)


def _write(source: Source, plan: PatchPlan, document: Json, if_written: str, if_unknown: str) -> None:
    def is_written() -> bool:
        _, _, agent = _fetch_daemon_set(source, plan.daemon_set)
        return _has_arguments(agent, {argument.flag for argument in (*plan.old, *plan.new)}, plan.new)

    with reporting_outcome(is_written, if_written, if_unknown):
        _send_patch(source, plan, document, dry_run=False)


def _has_arguments(agent: KatalystAgent, flags: Collection[str], arguments: Sequence[AgentArgument]) -> bool:
    """Return whether the container sets these flags by exactly these arguments."""
    present = arguments_for_flags(agent, flags)
    return sorted(argument.words for argument in present) == sorted(argument.words for argument in arguments)


def _mark_as_used(undo_file: Path) -> None:
    """Rename the file, so that the next undo takes back the write before it."""
    try:
        undo_file.rename(f"{undo_file}.undone")
    except OSError as error:
        log_exception(f"renaming the undo file {undo_file}", error)


def _fetch_daemon_set(source: Source, target: Workload) -> tuple[Json, Workload, KatalystAgent]:
    """Get the DaemonSet from the server. Return it as JSON, the same decoded, and its agent's container."""
    source.require_writes()
    document = source.document(DAEMON_SET, target.namespace, target.name)
    daemon_set = DAEMON_SET.decode(document)
    if not daemon_set.agent or daemon_set.agent.scripted:
        raise UllageError(
            f"DaemonSet {target.key} does not pass the agent's flags as container arguments, so Ullage can't patch "
            "them; use `ullage reporter export` instead"
        )
    return msgspec.json.decode(document), daemon_set, daemon_set.agent


def _without_status(document: Json) -> Json:
    """Return the object without the parts that change with its status, as they do all the time in a large cluster."""
    metadata = {
        key: value for key, value in document["metadata"].items() if key not in ("resourceVersion", "managedFields")
    }
    return {"metadata": metadata, "spec": document["spec"]}


def _read_checked_undo(path: Path, uid: str) -> undo.UndoRecord:
    """Read an undo file. Refuse one that is for another object, or that would write anything but reporter flags."""
    record = undo.read_undo(path)
    if record.uid != uid:
        raise UllageError(
            f"{path}: this file is for another object: DaemonSet {record.daemon_set} in context {record.context}, "
            f"with UID {record.uid}"
        )
    has_only_static_flags = all(name in FLAGS and not FLAGS[name].qos_field for name in record.flags)
    if not has_only_static_flags or not all(map(_words_match_flag, record.before)):
        raise UllageError(f"{path}: this file has arguments that are not the reporter's, so Ullage won't restore it")
    return record


def _words_match_flag(argument: AgentArgument) -> bool:
    """Return whether the words that would be written spell the argument's flag and value, and nothing else."""
    option = f"--{argument.flag}"
    spellings = [(f"{option}={argument.value}",), (option, argument.value), (option,)]
    return argument.words in spellings


def _refuse_dynamic_settings(setup: AgentSetup) -> None:
    """Raise UllageError if a change is to a flag that an AdminQoSConfiguration can override."""
    name = next((change.flag for change in setup.changes if FLAGS[change.flag].qos_field), None)
    if not name:
        return
    # Lint may have a more useful reason, such as which configuration overrides the flag.
    descriptions = (message.description for message in lint(setup) if message.flag == name)
    reason = next((text for text in descriptions if f"--{name}" in text), f"--{name} is a dynamic setting")
    raise UllageError(
        f"refused: {reason}. Dynamic settings belong in an AdminQoSConfiguration, so they are only exported: "
        "use `ullage reporter export qos-patch`, or try them on a few nodes with `ullage reporter apply --node`"
    )


def _lint_and_list_cautions(source: Source, setup: AgentSetup, daemon_set: Workload, refuse_at: LintLevel) -> list[str]:
    """Return the cautions for a write. Raise UllageError if lint finds anything as bad as `refuse_at`."""
    messages = lint(setup, agent_pods_by_node(daemon_set, source.store.snapshot()))
    from_lint = lint_cautions(messages, refuse_at)
    return [*_rollout_cautions(setup, daemon_set), *from_lint]


def _rollout_cautions(setup: AgentSetup, daemon_set: Workload) -> Iterator[str]:
    for tool in daemon_set.managers:
        yield f"{tool} owns this DaemonSet and will revert the change; export it as Helm values and put it there too"
    headroom = setup.flag_settings().headroom
    window_size = headroom.window // headroom.period
    warm_up = (window_size - 1) * headroom.period
    if warm_up:
        yield (
            f"a restarted agent repeats its old report for {format_duration(warm_up)}, then jumps to the new value "
            "regardless of the max step; the rollout does not wait for this"
        )
    if setup.version is None:
        yield "the image's tag has no version number, so whether the agent supports these flags was not evaluated"


def _send_patch(source: Source, plan: PatchPlan, document: Json, *, dry_run: bool) -> None:
    # With this operation, the server refuses the patch if the object has changed since it was fetched.
    resource_version = document["metadata"]["resourceVersion"]
    precondition = {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version}
    body = msgspec.json.encode([precondition, *patch_operations(plan.agent, plan.old, plan.new)])
    try:
        source.patch(DAEMON_SET, plan.daemon_set.namespace, plan.daemon_set.name, body, dry_run=dry_run)
    except ApiError as error:
        if error.status == HTTPStatus.CONFLICT:
            raise NothingWrittenError(_conflict_message(plan.daemon_set)) from None
        raise refusal(error, dry_run=dry_run) from None


def _conflict_message(daemon_set: Workload) -> str:
    return f"DaemonSet {daemon_set.key} changed after the diff was made, so nothing was written; try again"
