"""Which throttles select a pod, and what the pod weighs on them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto

from ullage.model.admission import Namespace
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Labels
from ullage.model.resources import PODS, Amounts, max_amounts, total
from ullage.model.selector import Selector
from ullage.model.throttle import Throttle, ThrottleSelectorTerm

_EVERYTHING = Selector()


class SelectorMatch(Enum):
    YES = auto()
    INVALID = auto()
    """The pod reached an invalid pod selector, which is an error to the plugin."""
    UNKNOWN = auto()
    """It depends on the labels of a namespace that we don't have."""


def is_counted(pod: Pod) -> bool:
    return bool(pod.node) and not pod.finished


def throttler_amount(pod: Pod) -> Amounts:
    """Sidecars are plain init containers to the throttler, and it sees neither pod-level requests nor resizes."""
    spec = pod.spec
    peak = max_amounts([total(c.requests for c in spec.containers), *(c.requests for c in spec.init_containers)])
    return total([peak, spec.overhead]) | {PODS: UNIT}


class ThrottleIndex:
    """Indexes throttles by a label that they need, so that a pod is tested against few of them."""

    def __init__(self, throttles: Iterable[Throttle], namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces
        self._terms: dict[str, list[tuple[Selector, Selector | None]]] = {}
        """Each valid term's namespace selector and its pod selector, which is None if invalid."""
        self._index: dict[tuple[str, tuple[str, str] | None], set[str]] = defaultdict(set)
        for throttle in throttles:
            self._terms[throttle.key] = terms = list(_usable(throttle))
            for _, pods in terms:
                for label in _needed_labels(pods):
                    self._index[throttle.namespace, label].add(throttle.key)

    def __call__(self, namespace: str, labels: Labels) -> dict[str, SelectorMatch]:
        """By throttle key. Those that don't select the pod are left out."""
        places = ((scope, label) for scope in (namespace, "") for label in (None, *labels.items()))
        candidates = {key for place in places for key in self._index.get(place, ())}
        known = self._namespaces.get(namespace)
        matches = ((key, _match(self._terms[key], known, labels)) for key in sorted(candidates))
        return {key: match for key, match in matches if match}


def namespace_selector(throttle: Throttle, term: ThrottleSelectorTerm) -> Selector:
    return _EVERYTHING if throttle.namespace else term.namespace_selector or _EVERYTHING


def _usable(throttle: Throttle) -> Iterator[tuple[Selector, Selector | None]]:
    for term in throttle.terms:
        namespaces, pods = namespace_selector(throttle, term), term.pod_selector or _EVERYTHING
        if not namespaces.problem:  # An invalid one silently never matches.
            yield namespaces, None if pods.problem else pods


def _needed_labels(selector: Selector | None) -> list[tuple[str, str] | None]:
    """A matching pod has one of these. None stands for any pod."""
    if selector and selector.match_labels:
        return [next(iter(selector.match_labels.items()))]
    choice = next((r for r in selector.match_expressions if r.operator == "In"), None) if selector else None
    return [(choice.key, value) for value in choice.values] if choice else [None]


def _match(
    terms: list[tuple[Selector, Selector | None]], namespace: Namespace | None, labels: Labels
) -> SelectorMatch | None:
    doubt = None
    for namespaces, pods in terms:
        if pods is not None and not pods.matches(labels):
            continue
        if namespaces == _EVERYTHING or (namespace and namespaces.matches(namespace.labels)):
            return SelectorMatch.INVALID if pods is None else SelectorMatch.YES
        if namespace is None:
            doubt = SelectorMatch.UNKNOWN
    return doubt
