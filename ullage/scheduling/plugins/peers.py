"""Counting the pods that a spread constraint or an affinity term is about."""

from collections.abc import Iterable, Mapping, Sequence

from ullage.model.pod import Pod
from ullage.model.record import Labels, Record
from ullage.model.selector import Requirement, Selector
from ullage.scheduling.state import ALL_PODS, IndexKey, in_namespace


class MatchingPods(Record, frozen=True):
    namespaces: frozenset[str] | None
    """None is all."""
    requirements: tuple[Requirement, ...] | None
    """None matches no pod, and an empty tuple every pod."""
    terminating: bool = True

    @property
    def shelves(self) -> Sequence[IndexKey]:
        return [ALL_PODS] if self.namespaces is None else [in_namespace(name) for name in sorted(self.namespaces)]

    def includes(self, pod: Pod) -> bool:
        if self.requirements is None or not (self.namespaces is None or pod.namespace in self.namespaces):
            return False
        for requirement in self.requirements:  # noqa: SIM110  # A generator would double the cost of a census.
            if not requirement.matches(pod.labels):
                return False
        return True

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return {"": 1} if self.includes(pod) and (self.terminating or not pod.deleted) else {}

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements or ())) or ("nothing" if self.requirements is None else "anything")


def selector_requirements(
    selector: Selector | None, labels: Labels, same: Iterable[str], different: Iterable[str] = ()
) -> tuple[Requirement, ...] | None:
    """With `matchLabelKeys` and its opposite merged in, unless the API server has done so."""
    if selector is None:
        return None
    written = selector.requirements
    keys = [*((key, "In") for key in same), *((key, "NotIn") for key in different)]
    return written + tuple(
        Requirement(key, operator, (labels[key],))
        for key, operator in keys
        if key in labels and all(requirement.key != key for requirement in written)
    )
