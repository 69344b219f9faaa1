"""Runs a login program so that it can neither hang the console nor outlive it."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ullage.errors import UllageError

TerminalLender = Callable[[Callable[[], bytes]], bytes]
"""Calls its argument while the terminal is free for a program to prompt on."""

SILENT_SECONDS = 30.0
LOGIN_SECONDS = 300.0
"""For a program that has asked something of the user."""
_GLANCE_SECONDS = 0.25


def use_own_terminal(login: Callable[[], bytes]) -> bytes:
    """For a command, which has no screen to put away."""
    return login()


class LoginProgramError(UllageError):
    """The program ran and gave no answer. It may have wanted to ask something."""


class LoginProgramRunner:
    def __init__(self) -> None:
        self.notice = ""
        """What a program that is still running has said, such as an address to visit."""
        self._running: set[subprocess.Popen[bytes]] = set()

    def run_in_background(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
        """In a session of its own, so that it can't open the terminal behind the console's back."""
        pipe, began = subprocess.PIPE, time.monotonic()
        with subprocess.Popen(
            argv, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        ) as child:
            self._running.add(child)
            try:
                while True:
                    ended = child.poll()
                    try:
                        output, errors = child.communicate(timeout=_GLANCE_SECONDS)
                        return _answer(argv, child.returncode, output, errors)
                    except subprocess.TimeoutExpired as so_far:
                        if ended is not None:  # Something that it started, such as an agent, holds the pipes open.
                            return _answer(argv, ended, so_far.stdout or b"", so_far.stderr)
                        self.notice = _said(so_far.stderr)
                        if time.monotonic() - began > (LOGIN_SECONDS if self.notice else SILENT_SECONDS):
                            _end(child)
                            raise _failure(argv, "gave no answer in time", so_far.stderr) from None
            finally:
                self.notice = ""
                self._let_go(child)

    def run_on_terminal(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as child:
            self._running.add(child)
            try:
                output, _ = child.communicate(timeout=LOGIN_SECONDS)
            except subprocess.TimeoutExpired:
                raise _failure(argv, "gave no answer in time", None) from None
            finally:
                self._let_go(child)
        return _answer(argv, child.returncode, output, None)

    def _let_go(self, child: subprocess.Popen[bytes]) -> None:
        self._running.discard(child)
        if child.poll() is None:
            _end(child)

    def kill_all(self) -> None:
        for child in list(self._running):
            _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()  # One with the terminal has no group of its own.


def _answer(argv: Sequence[str], status: int, output: bytes, errors: bytes | None) -> bytes:
    if status:
        raise _failure(argv, f"failed with status {status}", errors)
    return output


def _failure(argv: Sequence[str], what: str, errors: bytes | None) -> LoginProgramError:
    # Never its arguments or its output: either may hold a credential.
    return LoginProgramError(": ".join(filter(None, [f"the login program {Path(argv[0]).name} {what}", _said(errors)])))


def _said(errors: bytes | None) -> str:
    return " ".join((errors or b"").decode(errors="replace").split())[-400:]
