"""What the pickers for commands, contexts and namespaces offer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from tui.actions import Action
from tui.picker import Choice, Choose
from tui.target import Target

if TYPE_CHECKING:
    from tui.scene import Scene

Handler = Callable[[], object]


def contexts(target: Target, switch: Callable[[str], object]) -> Choose:
    servers = sorted(target.contexts().items())
    return Choose("Context", [Choice(name, server, partial(switch, name)) for name, server in servers])


def namespaces(scene: Scene | None, show: Callable[[str | None], object]) -> Choose:
    def choice(name: str) -> Choice:
        return Choice(name, "", partial(show, name))

    names = {name for index in scene.snapshot.objects.values() for name in index.groups if name} if scene else set()
    everything = Choice("all", "every namespace", partial(show, None))
    return Choose("Namespace", [everything, *map(choice, sorted(names))], choice)


def commands(actions: Iterable[tuple[Action, Handler]], context: Choose, namespace: Choose) -> Choose:
    def typed_namespace(text: str) -> Choice | None:
        word, _, name = text.partition(" ")
        return namespace.otherwise(name) if namespace.otherwise and name and word in ("ns", "namespace") else None

    choices = [Choice(a.label, a.help, handler, a.spelled_keys[0], a.aliases) for a, handler in actions if a.in_palette]
    for word, alias, question in (("context", "ctx", context), ("namespace", "ns", namespace)):
        choices += [choice._replace(label=f"{word} {choice.label}", aliases=alias) for choice in question.choices]
    return Choose("Command", choices, typed_namespace)
