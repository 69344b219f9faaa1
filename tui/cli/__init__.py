"""The command line. Only opening the console imports Textual."""

import gc
import io
import os
import signal
import sys


def main() -> None:
    # Start-up makes many objects and no garbage, so collecting then only costs time.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread a core, for algebra we never do.
    os.environ.setdefault("TEXTUAL_FPS", "240")  # A key waits for the next frame. None is drawn while nothing changes.
    from tui.cli.commands import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a locale that lacks a name's letters.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            # By an exception, so that a login program or a worker is ended on the way out.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # `ullage nodes | head` should end as other tools do: quietly.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    sys.exit(status)
