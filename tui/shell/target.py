"""What the console should connect to: a cluster, files, a recording or the demo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ullage.sources.kube.login_programs import TerminalLender

if TYPE_CHECKING:
    from ullage.sources.source import Source


@dataclass(frozen=True)
class ConsoleTarget:
    """A source that is not open yet: its name and address for the header, and the function that opens it."""

    name: str
    address: str
    open: Callable[[TerminalLender], "Source"]
    """Opens the source. It takes the function that gives the terminal to a login program."""
    contexts: Callable[[], dict[str, str]] = dict
    """Returns the kubeconfig contexts that the user can switch to, each with its server."""
    switch: Callable[[str, str | None], "ConsoleTarget"] | None = None
    """Returns the target for a context (empty for the same one) and a namespace to read if not all can be read."""
    resolve: Callable[[], "ConsoleTarget"] | None = None
    """Returns the real target, if this one is only a placeholder for the first frame."""
    context: str = ""
    """The name under `contexts` in the settings file that applies to this target."""


def deferred_target(resolve: Callable[[], ConsoleTarget]) -> ConsoleTarget:
    """Return a placeholder, so that the first frame does not wait for the kubeconfig to be read."""
    return ConsoleTarget("", "", lambda terminal: resolve().open(terminal), resolve=resolve)


def fixed_target(source: "Source") -> ConsoleTarget:
    """Return the target for a source that exists already. It has no other contexts to switch to."""
    return ConsoleTarget(source.name, source.address, lambda _: source, context=source.name)
