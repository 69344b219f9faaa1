"""Which throttles select a pod, and how much the pod counts against their thresholds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from ullage.model.admission import Namespace
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Labels
from ullage.model.resources import PODS, Amounts, max_amounts, total
from ullage.model.selector import Selector
from ullage.model.throttle import Throttle, ThrottleSelectorTerm

_EVERYTHING = Selector()

_Label = tuple[str, str]
"""A label's key and value."""


class SelectorMatch(Enum):
    """The result of testing a pod against a throttle's selector. No result at all means that it does not match."""

    YES = auto()
    INVALID = auto()
    """The test came to an invalid pod selector before any term matched. kube-throttler treats that as an error."""
    UNKNOWN = auto()
    """The result depends on the labels of a namespace that Ullage could not read."""


class _Term(NamedTuple):
    """A throttle's selector term, with defaults applied."""

    namespace_selector: Selector
    pod_selector: Selector | None
    """None if the pod selector is invalid."""


def is_counted(pod: Pod) -> bool:
    """Return whether kube-throttler counts the pod in a throttle's usage: it is bound and has not finished."""
    return bool(pod.node) and not pod.finished


def throttler_amount(pod: Pod) -> Amounts:
    """Return the pod's requests as kube-throttler adds them up.

    Unlike the scheduler, it treats sidecars as ordinary init containers, and ignores pod-level requests and resizes.
    """
    spec = pod.spec
    main_containers = total(container.requests for container in spec.containers)
    peak = max_amounts([main_containers, *(container.requests for container in spec.init_containers)])
    return total([peak, spec.overhead]) | {PODS: UNIT}


def namespace_selector(throttle: Throttle, term: ThrottleSelectorTerm) -> Selector:
    """Return the namespace selector that applies to a term. A namespaced Throttle ignores the term's own."""
    if throttle.namespace or term.namespace_selector is None:
        return _EVERYTHING
    return term.namespace_selector


class ThrottleIndex:
    """Finds the throttles that select a pod. Call it with the pod's namespace and labels.

    Each throttle is filed under a label that a matching pod must have, so a pod is tested against only a few of them.
    """

    def __init__(self, throttles: Iterable[Throttle], namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces
        self._terms: dict[str, list[_Term]] = {}
        self._keys: dict[tuple[str, _Label | None], set[str]] = defaultdict(set)
        """The keys of throttles, by their namespace and a label that they need. None stands for any pod."""
        for throttle in throttles:
            self._terms[throttle.key] = list(_effective_terms(throttle))
            for term in self._terms[throttle.key]:
                for label in _index_labels(term.pod_selector):
                    self._keys[throttle.namespace, label].add(throttle.key)

    def __call__(self, namespace: str, labels: Labels) -> dict[str, SelectorMatch]:
        """Return the match of each throttle, by key. The throttles that don't select the pod are left out."""
        candidates: set[str] = set()
        for throttle_namespace in (namespace, ""):
            for label in (None, *labels.items()):
                candidates.update(self._keys.get((throttle_namespace, label), ()))
        namespace_record = self._namespaces.get(namespace)
        matches = {}
        for key in sorted(candidates):
            if match := _match_terms(self._terms[key], namespace_record, labels):
                matches[key] = match
        return matches


def _effective_terms(throttle: Throttle) -> Iterator[_Term]:
    for term in throttle.terms:
        namespaces = namespace_selector(throttle, term)
        pods = term.pod_selector or _EVERYTHING
        # kube-throttler silently skips a term whose namespace selector is invalid.
        if not namespaces.problem:
            yield _Term(namespaces, None if pods.problem else pods)


def _index_labels(selector: Selector | None) -> list[_Label | None]:
    """Return labels of which every matching pod has at least one, or `[None]` if there are no such labels."""
    if selector is None:
        return [None]
    if selector.match_labels:
        return [next(iter(selector.match_labels.items()))]
    for requirement in selector.match_expressions:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None]


def _match_terms(terms: list[_Term], namespace: Namespace | None, labels: Labels) -> SelectorMatch | None:
    """Test a pod against the terms in order, as kube-throttler does. `namespace` is None if it could not be read."""
    result = None
    for namespaces, pods in terms:
        if pods is not None and not pods.matches(labels):
            continue
        if namespaces == _EVERYTHING or (namespace and namespaces.matches(namespace.labels)):
            return SelectorMatch.INVALID if pods is None else SelectorMatch.YES
        if namespace is None:
            result = SelectorMatch.UNKNOWN
    return result
