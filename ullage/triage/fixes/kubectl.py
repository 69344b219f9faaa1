"""Pieces of kubectl commands."""

import json
import shlex
from collections.abc import Sequence

CommandLine = tuple[str, ...]


def patch(kind: str, namespace: str, name: str, change: object) -> CommandLine:
    """A list is a JSON patch, and a mapping a merge patch."""
    scope, form = [f"--namespace={namespace}"] if namespace else [], "json" if isinstance(change, list) else "merge"
    return *scope, "patch", f"{kind.lower()}/{name}", f"--type={form}", "--patch", compact(change)


def compact(change: object) -> str:
    return json.dumps(change, separators=(",", ":"))


def script(commands: Sequence[CommandLine]) -> str:
    """For a shell. It stops at the first command that fails."""
    return " &&\n".join(words[2] if words[:2] == ("sh", "-c") else shlex.join(words) for words in commands)
