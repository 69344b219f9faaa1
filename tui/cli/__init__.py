"""The command line. Only opening the console imports Textual."""

import gc
import io
import signal
import sys


def main() -> None:
    # Start-up makes many objects and no garbage, so collecting then only costs time.
    gc.set_threshold(200_000)
    from tui.cli.commands import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a locale that lacks a name's letters.
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # `ullage nodes | head` should end as other tools do: quietly.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    sys.exit(status)
