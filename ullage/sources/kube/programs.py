"""Runs a login program so that it can neither hang the console nor outlive it."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ullage.errors import UllageError

Terminal = Callable[[Callable[[], bytes]], bytes]
"""Calls its argument while the terminal is free for a program to prompt on."""

UNATTENDED_SECONDS = 30.0
ATTENDED_SECONDS = 300.0
_PROMPT_SECONDS = 2.0


class ProgramFailedError(UllageError):
    """The program ran and gave no answer. It may have wanted to ask something."""


class Programs:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()

    def unattended(self, argv: Sequence[str], env: Mapping[str, str], *, yield_to_prompt: bool = False) -> bytes:
        """In a session of its own, so that it can't open the terminal behind the console's back."""
        pipe, deadline = subprocess.PIPE, time.monotonic() + UNATTENDED_SECONDS
        with subprocess.Popen(
            argv, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        ) as child:
            self._running.add(child)
            try:
                while True:
                    try:
                        output, errors = child.communicate(timeout=min(_PROMPT_SECONDS, UNATTENDED_SECONDS))
                        return _answer(argv, child.returncode, output, errors)
                    except subprocess.TimeoutExpired as waiting:
                        # One that has spoken and now waits is showing a code or an address to visit.
                        if time.monotonic() >= deadline or (yield_to_prompt and waiting.stderr):
                            _end(child)
                            raise _failure(argv, "gave no answer in time", waiting.stderr) from None
            finally:
                self._running.discard(child)

    def attended(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
        try:
            done = subprocess.run(argv, env=env, stdout=subprocess.PIPE, timeout=ATTENDED_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise _failure(argv, "gave no answer in time", None) from None
        return _answer(argv, done.returncode, done.stdout, None)

    def end_all(self) -> None:
        for child in list(self._running):
            _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def _answer(argv: Sequence[str], status: int, output: bytes, errors: bytes | None) -> bytes:
    if status:
        raise _failure(argv, f"failed with status {status}", errors)
    return output


def _failure(argv: Sequence[str], what: str, errors: bytes | None) -> ProgramFailedError:
    # Never its arguments or its output: either may hold a credential.
    said = " ".join((errors or b"").decode(errors="replace").split())[-400:]
    return ProgramFailedError(f"the login program {Path(argv[0]).name} {what}" + (f": {said}" if said else ""))
