import shlex
from contextlib import suppress
from datetime import timedelta
from multiprocessing.pool import ThreadPool
from typing import Annotated

from cyclopts import Parameter

from tui.cli.exit_status import ExitStatus
from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, parse_duration_option
from tui.cli.output import print_note
from tui.cli.report import not_evaluated, raise_if_failed
from tui.cli.sources import apply_assumptions, open_source
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.model.wording import pluralize
from ullage.recording.recorder import MAX_DURATION, Recorder, default_recording_path
from ullage.registry import all_inputs
from ullage.sources.kinds import POD
from widgets.text import printable


def record(
    file: Annotated[str, Parameter(help="Where to. Without it, a name is made of the context and the time.")] = "",
    /,
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    period: Annotated[str, Parameter(name="--for", help="How long, such as 10m. Without it, one moment.")] = "0",
    every: Annotated[str, Parameter(show_default=True, help="The time between frames.")] = "5s",
) -> int:
    """Save what Ullage sees to a file, once or over a period. Replay the file with --from."""
    span, step = parse_duration_option("--for", period), parse_duration_option("--every", every)
    if not timedelta(0) <= span <= MAX_DURATION or step < timedelta(seconds=1):
        raise UllageError("a recording spans at most 24h, with frames at least 1s apart")
    source = apply_assumptions(options, open_source(options))
    if span and not source.is_live:
        raise UllageError("--for needs a live cluster, or the demo")
    recorder = Recorder(source, expand_home(file) if file else default_recording_path(source))
    try:
        if span:
            source.follow()
            source.store.wait_for(all_inputs())
        snapshot = source.store.snapshot() if span else source.load()
        raise_if_failed(snapshot, [POD])
        for gap in not_evaluated(snapshot, all_inputs()):
            print_note(f"incomplete: {gap}")
        if options.namespace:
            print_note("-n does not narrow a recording: it holds every namespace that may be read")
        if span:
            print_note(f"recording for {period}; ctrl+c ends it sooner")
        with suppress(KeyboardInterrupt, SystemExit):
            _until_interrupted(recorder, span, step)
    finally:
        recorder.close()
        source.stop()
    if not recorder.frames:
        return ExitStatus.INTERRUPTED
    print_note(
        f"recorded {pluralize(recorder.frames, 'frame')}; replay with ullage --from {shlex.quote(str(recorder.path))}"
    )
    print(printable(str(recorder.path)))
    return ExitStatus.OK


def _until_interrupted(recorder: Recorder, span: timedelta, step: timedelta) -> None:
    """The first signal asks for a last frame, and a second doesn't wait for it."""
    with ThreadPool(1) as pool:
        running = pool.apply_async(recorder.run, (span, step))
        with suppress(KeyboardInterrupt, SystemExit):
            running.wait()
        recorder.stopped.set()
        running.get()
