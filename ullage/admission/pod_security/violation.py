"""One way in which a pod breaks a Pod Security level, and the phrases that the API server's messages are made of."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from ullage.model.security import SecurityContext, TemplateSecurity


class Violation(NamedTuple):
    """One failed control, in the API server's words."""

    reason: str
    detail: str

    def __str__(self) -> str:
        return f"{self.reason} ({self.detail})"


Control = Callable[[TemplateSecurity, int], Violation | None]
"""One rule of the standards. It is given a pod and the policy's minor version, such as 34 for v1.34."""
ContextTest = Callable[[SecurityContext], object]
"""Returns a true value for a security context that breaks a rule."""


def quoted(words: Iterable[str]) -> str:
    """Return text such as `"a", "b"`."""
    return ", ".join(f'"{word}"' for word in words)


def noun_for(noun: str, items: Collection[object]) -> str:
    """Return the noun, in the plural unless there is exactly one item."""
    return noun if len(items) == 1 else f"{noun}s"


def named(noun: str, names: Collection[str]) -> str:
    """Return text such as `containers "a", "b"`."""
    return f"{noun_for(noun, names)} {quoted(names)}"


def named_users(noun: str, names: Collection[str]) -> str:
    """Return text such as `container "a" uses` or `containers "a", "b" use`."""
    return f"{named(noun, names)} {'uses' if len(names) == 1 else 'use'}"


def all_contexts(pod: TemplateSecurity) -> Iterator[SecurityContext]:
    """Yield the pod's own security context, and then each container's."""
    yield pod.security_context
    for container in pod.containers:
        yield container.security_context


def containers_where(pod: TemplateSecurity, breaks_rule: ContextTest) -> list[str]:
    """Return the names of the containers whose security context breaks a rule."""
    return [container.name for container in pod.containers if breaks_rule(container.security_context)]


def offenders(pod: TemplateSecurity, breaks_rule: ContextTest) -> str:
    """Return whose security context breaks a rule, such as `pod and container "a"`. It is empty if none does."""
    parts = []
    if breaks_rule(pod.security_context):
        parts.append("pod")
    if names := containers_where(pod, breaks_rule):
        parts.append(named("container", names))
    return " and ".join(parts)
