"""Pieces of the kubectl commands that fixes print."""

import json
import shlex
from collections.abc import Sequence

CommandLine = tuple[str, ...]
"""The words of one command, before any quoting for a shell."""


def patch_command(kind: str, namespace: str, name: str, patch: object) -> CommandLine:
    """Return the arguments of `kubectl patch`. A list is sent as a JSON patch, and a mapping as a merge patch."""
    scope = [f"--namespace={namespace}"] if namespace else []
    patch_type = "json" if isinstance(patch, list) else "merge"
    return *scope, "patch", f"{kind.lower()}/{name}", f"--type={patch_type}", "--patch", compact_json(patch)


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def shell_script(commands: Sequence[CommandLine]) -> str:
    """Return the commands as text to paste into a shell. It stops at the first one that fails."""
    return " &&\n".join(map(_shell_line, commands))


def _shell_line(words: CommandLine) -> str:
    match words:
        case ("sh", "-c", line):
            return line
    return shlex.join(words)
