"""Quota scopes, which restrict a quota to some pods: those of one PriorityClass, for example."""

from collections.abc import Iterable

from ullage.model.pod import Pod
from ullage.model.requests import qos_class
from ullage.model.selector import Requirement, Selector


class ScopeError(ValueError):
    """A quota's scope selector is invalid. AAQ's CRDs accept such selectors."""


def in_scopes(pod: Pod, scopes: Iterable[Requirement]) -> bool:
    """Return whether the pod matches all the scopes. Raise ScopeError for an invalid one."""
    return all(in_scope(pod, scope) for scope in scopes)


def is_counted_in_scopes(pod: Pod, scopes: Iterable[Requirement]) -> bool:
    """Return whether the pod counts towards the usage of a quota with these scopes. An invalid scope matches no pod."""
    try:
        return in_scopes(pod, scopes)
    except ScopeError:
        return False


def in_scope(pod: Pod, scope: Requirement) -> bool:
    """Return whether the pod matches one scope. Raise ScopeError if it is invalid. An unknown scope matches no pod."""
    match scope.key:
        case "Terminating":
            return pod.spec.active_deadline_seconds is not None
        case "NotTerminating":
            return pod.spec.active_deadline_seconds is None
        case "BestEffort":
            return _is_best_effort(pod)
        case "NotBestEffort":
            return not _is_best_effort(pod)
        case "PriorityClass":
            return _matches_priority_class(pod, scope)
        case "CrossNamespacePodAffinity":
            return any(term.namespaces or term.namespace_selector is not None for term in pod.spec.affinity.pod_terms)
    return False


def _is_best_effort(pod: Pod) -> bool:
    return (pod.qos_class or qos_class(pod.spec)) == "BestEffort"


def _matches_priority_class(pod: Pod, scope: Requirement) -> bool:
    """Test the scope as Kubernetes does: as a label selector, on a label whose value is the pod's class."""
    if scope.operator != "Exists":
        problem = Selector(match_expressions=(scope,)).problem
        if problem:
            raise ScopeError(problem)
    labels = {scope.key: pod.spec.priority_class} if pod.spec.priority_class else {}
    return scope.matches(labels)
