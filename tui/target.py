"""What the console is pointed at, before anything is read from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ullage.sources.kube.programs import Terminal

if TYPE_CHECKING:
    from ullage.sources.source import Source


@dataclass(frozen=True)
class Target:
    name: str
    address: str
    open: Callable[[Terminal], "Source"]
    contexts: Callable[[], dict[str, str]] = dict
    """Those that can be switched to, each with its server."""
    switch: Callable[[str, str | None], "Target"] | None = None
    """Takes a context, or nothing for the same one, and the namespace to read if not all may be."""
    resolve: Callable[[], "Target"] | None = None
    """Gives the real target, where this one only stands in for it during the first frame."""
    context: str = ""
    """Whose settings apply."""


def deferred(resolve: Callable[[], Target]) -> Target:
    return Target("", "", lambda terminal: resolve().open(terminal), resolve=resolve)


def fixed(source: "Source") -> Target:
    return Target(source.name, source.address, lambda _: source, context=source.name)
