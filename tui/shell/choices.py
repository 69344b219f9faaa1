"""The shell's own pickers: for a context, for a namespace, and the command palette."""

from collections.abc import Callable, Mapping
from functools import partial

from tui.shell.context import ViewContext
from tui.shell.keys import ActionHandler, KeyAction
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.target import ConsoleTarget


def context_picker(target: ConsoleTarget, switch: Callable[[str], object]) -> PickerRequest:
    """Return a picker of the kubeconfig's contexts, each with its server."""
    servers = sorted(target.contexts().items())
    return PickerRequest("Context", [PickerChoice(name, server, partial(switch, name)) for name, server in servers])


def namespace_picker(context: ViewContext | None, show: Callable[[str | None], object]) -> PickerRequest:
    """Return a picker of the namespaces that hold any object. Another name may be typed."""

    def choice(name: str) -> PickerChoice:
        return PickerChoice(name, "", partial(show, name))

    indexes = context.snapshot.objects.values() if context else []
    names = {name for index in indexes for name in index.groups if name}
    everything = PickerChoice("all", "every namespace", partial(show, None))
    return PickerRequest("Namespace", [everything, *map(choice, sorted(names))], choice)


def command_palette(
    handlers: Mapping[KeyAction, ActionHandler], contexts: PickerRequest, namespaces: PickerRequest
) -> PickerRequest:
    """Return a picker of every available action, which also takes `ctx NAME` and `ns NAME`."""

    def typed_namespace(text: str) -> PickerChoice | None:
        command, _, name = text.partition(" ")
        if command in ("ns", "namespace") and name and namespaces.from_text:
            return namespaces.from_text(name)
        return None

    choices = [
        PickerChoice(action.label, action.help, handler, action.key_symbols[0], action.aliases)
        for action, handler in handlers.items()
        if action.in_palette
    ]
    choices += [choice._replace(label=f"context {choice.label}", aliases="ctx") for choice in contexts.choices]
    choices += [choice._replace(label=f"namespace {choice.label}", aliases="ns") for choice in namespaces.choices]
    return PickerRequest("Command", choices, typed_namespace)
