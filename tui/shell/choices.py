"""What the pickers for commands, contexts and namespaces offer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from tui.shell.keys import KeyAction
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.target import ConsoleTarget

if TYPE_CHECKING:
    from tui.shell.session import ViewContext

Handler = Callable[[], object]


def contexts(target: ConsoleTarget, switch: Callable[[str], object]) -> PickerRequest:
    servers = sorted(target.contexts().items())
    return PickerRequest("Context", [PickerChoice(name, server, partial(switch, name)) for name, server in servers])


def namespaces(scene: ViewContext | None, show: Callable[[str | None], object]) -> PickerRequest:
    def choice(name: str) -> PickerChoice:
        return PickerChoice(name, "", partial(show, name))

    names = {name for index in scene.snapshot.objects.values() for name in index.groups if name} if scene else set()
    everything = PickerChoice("all", "every namespace", partial(show, None))
    return PickerRequest("Namespace", [everything, *map(choice, sorted(names))], choice)


def commands(
    actions: Iterable[tuple[KeyAction, Handler]], context: PickerRequest, namespace: PickerRequest
) -> PickerRequest:
    def typed_namespace(text: str) -> PickerChoice | None:
        word, _, name = text.partition(" ")
        return namespace.from_text(name) if namespace.from_text and name and word in ("ns", "namespace") else None

    choices = [
        PickerChoice(a.label, a.help, handler, a.spelled_keys[0], a.aliases) for a, handler in actions if a.in_palette
    ]
    for word, alias, question in (("context", "ctx", context), ("namespace", "ns", namespace)):
        choices += [choice._replace(label=f"{word} {choice.label}", aliases=alias) for choice in question.choices]
    return PickerRequest("Command", choices, typed_namespace)
