import shlex
from contextlib import suppress
from datetime import timedelta
from multiprocessing.pool import ThreadPool
from typing import Annotated

from cyclopts import Parameter

from tui.cli.answering import DEFAULTS, Exit, open_source, tell
from tui.cli.options import Options, span_of
from tui.cli.report import not_evaluated, require
from ullage.errors import UllageError
from ullage.model.snapshot import Input
from ullage.model.wording import count
from ullage.recording.recorder import LONGEST, Recorder, usual_path
from ullage.sources.documents import at_home
from widgets.text import printable


def record(
    file: Annotated[str, Parameter(help="Where to. Without it, a name is made of the context and the time.")] = "",
    /,
    *,
    options: Options = DEFAULTS,
    period: Annotated[str, Parameter(name="--for", help="How long, such as 10m. Without it, one moment.")] = "0",
    every: Annotated[str, Parameter(show_default=True, help="The time between frames.")] = "5s",
) -> int:
    span, step = span_of("--for", period), span_of("--every", every)
    if not timedelta(0) <= span <= LONGEST or step < timedelta(seconds=1):
        raise UllageError("a recording spans at most 24h, with frames at least 1s apart")
    source = options.prepare(open_source(options))
    if span and not source.moves:
        raise UllageError("--for needs a live cluster, or the demo")
    recorder = Recorder(source, at_home(file) if file else usual_path(source))
    try:
        if span:
            source.follow()
            source.store.wait_for(tuple(Input))
        snapshot = source.store.snapshot() if span else source.load()
        require(snapshot, [Input.PODS])
        for gap in not_evaluated(snapshot, Input):
            tell(f"incomplete: {gap}")
        if options.namespace:
            tell("-n does not narrow a recording: it holds every namespace that may be read")
        if span:
            tell(f"recording for {period}; ctrl+c ends it sooner")
        with suppress(KeyboardInterrupt, SystemExit):
            _until_interrupted(recorder, span, step)
    finally:
        recorder.close()
        source.stop()
    if not recorder.frames:
        return Exit.INTERRUPTED
    tell(f"recorded {count(recorder.frames, 'frame')}; replay with ullage --from {shlex.quote(str(recorder.path))}")
    print(printable(str(recorder.path)))
    return Exit.ANSWERED


def _until_interrupted(recorder: Recorder, span: timedelta, step: timedelta) -> None:
    """The first signal asks for a last frame, and a second doesn't wait for it."""
    with ThreadPool(1) as pool:
        running = pool.apply_async(recorder.run, (span, step))
        with suppress(KeyboardInterrupt, SystemExit):
            running.wait()
        recorder.stopped.set()
        running.get()
