from collections.abc import Iterable
from contextlib import suppress

from ullage.model.pod import Pod
from ullage.model.requests import qos_class
from ullage.model.selector import Requirement, Selector


class ScopeError(ValueError):
    """A scope's selector is malformed. AAQ's CRDs let that through."""


def in_scopes(pod: Pod, scopes: Iterable[Requirement]) -> bool:
    return all(in_scope(pod, scope) for scope in scopes)


def is_counted_in_scopes(pod: Pod, scopes: Iterable[Requirement]) -> bool:
    """For sums, in which a malformed scope matches no pod."""
    with suppress(ScopeError):
        return in_scopes(pod, scopes)
    return False


def in_scope(pod: Pod, scope: Requirement) -> bool:
    match scope.key:
        case "Terminating" | "NotTerminating":
            return (pod.spec.active_deadline_seconds is not None) == (scope.key == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return ((pod.qos_class or qos_class(pod.spec)) == "BestEffort") == (scope.key == "BestEffort")
        case "PriorityClass":
            if scope.operator != "Exists" and (problem := Selector(match_expressions=(scope,)).problem):
                raise ScopeError(problem)
            return scope.matches({scope.key: pod.spec.priority_class} if pod.spec.priority_class else {})
        case "CrossNamespacePodAffinity":
            return _crosses_namespaces(pod)
    return False


def _crosses_namespaces(pod: Pod) -> bool:
    return any(term.namespaces or term.namespace_selector is not None for term in pod.spec.affinity.pod_terms)
