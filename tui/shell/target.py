"""What the console is pointed at, before anything is read from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ullage.sources.kube.login_programs import TerminalLender

if TYPE_CHECKING:
    from ullage.sources.source import Source


@dataclass(frozen=True)
class ConsoleTarget:
    name: str
    address: str
    open: Callable[[TerminalLender], "Source"]
    contexts: Callable[[], dict[str, str]] = dict
    """Those that can be switched to, each with its server."""
    switch: Callable[[str, str | None], "ConsoleTarget"] | None = None
    """Takes a context, or nothing for the same one, and the namespace to read if not all may be."""
    resolve: Callable[[], "ConsoleTarget"] | None = None
    """Gives the real target, where this one only stands in for it during the first frame."""
    context: str = ""
    """Whose settings apply."""


def deferred_target(resolve: Callable[[], ConsoleTarget]) -> ConsoleTarget:
    return ConsoleTarget("", "", lambda terminal: resolve().open(terminal), resolve=resolve)


def fixed_target(source: "Source") -> ConsoleTarget:
    return ConsoleTarget(source.name, source.address, lambda _: source, context=source.name)
