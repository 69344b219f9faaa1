"""Runs a program on a pseudo-terminal, as an SSH session would."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

ULLAGE = str(Path(sys.executable).with_name("ullage"))
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|\(B)")


class Terminal:
    def __init__(self, command, size=(160, 45), env=None, stdin=None, controlling=True):
        self._master, slave = os.openpty()
        self.resize(*size)
        self.output = b""
        """All that was written since the last key."""
        self.started = time.monotonic()
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            command,
            stdin=stdin or slave,
            stdout=slave,
            stderr=slave,
            env=inherited | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: controlling and fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._master is not None:
            self._master = os.close(self._master)

    def resize(self, width, height):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", height, width, 0, 0))

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    @property
    def text(self):
        return _ESCAPES.sub("", self.output.decode(errors="replace"))

    def type(self, keys):
        self.read(0)
        self.output = b""
        os.write(self._master, keys if isinstance(keys, bytes) else keys.encode())

    def read(self, seconds, *, once=False):
        deadline = time.monotonic() + seconds
        while select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
            try:
                self.output += os.read(self._master, 1 << 20)
            except OSError:  # The program has ended.
                return
            if once:
                return

    def wait_for(self, pattern, seconds=30):
        """When the pattern was written."""
        deadline = time.monotonic() + seconds
        while not re.search(pattern, self.text):
            assert time.monotonic() < deadline, f"no {pattern!r} in: {self.text[-2000:]}"
            self.read(0.1, once=True)
        return time.monotonic()

    def exit_status(self, seconds=10):
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            self.read(0.05)
        self.read(0)
        return self.process.returncode
