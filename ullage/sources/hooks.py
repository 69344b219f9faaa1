"""Says when a hook of Helm or Argo CD runs. `helm template` prints hooks along with a chart's other objects."""

from collections.abc import Mapping
from enum import Enum, auto


class HookTime(Enum):
    """When an object is created, compared with the ordinary objects of its release."""

    BEFORE = auto()
    WITH = auto()
    """It is no hook, or it runs while the release's pods do."""
    NEVER = auto()
    """An install or an upgrade does not create it. It is for a test, a rollback or a deletion."""


_HOOK_ANNOTATIONS = ("argocd.argoproj.io/hook", "helm.sh/hook")
_BEFORE = {"pre-install", "pre-upgrade", "presync"}
_NEVER = {
    *("test", "test-success", "test-failure", "pre-delete", "post-delete", "pre-rollback", "post-rollback"),
    *("skip", "syncfail", "predelete", "postdelete"),
}


def hook_time(annotations: Mapping[str, object]) -> HookTime:
    """Return when an object with these annotations is created."""
    values = [str(annotations[key]) for key in _HOOK_ANNOTATIONS if annotations.get(key)]
    events = {event.strip().lower() for value in values for event in value.split(",")}
    if not events:
        return HookTime.WITH
    if events <= _NEVER:
        return HookTime.NEVER
    return HookTime.BEFORE if events <= _BEFORE | _NEVER else HookTime.WITH
