"""Counts the pods that each throttle selects, and adds up their requests, as kube-throttler's controllers do."""

from collections import defaultdict
from collections.abc import Mapping

from ullage.model.incomplete import why_pods_incomplete
from ullage.model.limits import Recount
from ullage.model.pod import Pod
from ullage.model.resources import Amounts, RunningTotal
from ullage.model.snapshot import Index, Snapshot
from ullage.model.throttle import Throttle
from ullage.sources.kinds import POD
from ullage.throttle.selection import SelectorMatch, ThrottleIndex, is_counted, throttler_amount


class _Usage:
    """The pods of one scheduler that one throttle selects, and the sum of their requests."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.total = RunningTotal()
        self.undecided: dict[str, SelectorMatch] = {}
        """For each pod that the throttle may or may not select, the reason why that is not known."""

    def add(self, pod: Pod, match: SelectorMatch, amount: Amounts) -> None:
        if match is SelectorMatch.YES:
            self.total.add(amount)
            self.pods[pod.key] = pod
        else:
            self.undecided[pod.key] = match

    def remove(self, pod: Pod, match: SelectorMatch, amount: Amounts) -> None:
        if match is SelectorMatch.YES:
            self.total.add(amount, -1)
            del self.pods[pod.key]
        else:
            del self.undecided[pod.key]


class ThrottleCounter:
    """Keeps the usage of every throttle up to date. Call `update` with each new snapshot.

    When a pod changes, only the sums of the throttles that select it are adjusted. The pods of each scheduler are
    counted separately, because the counts are needed to guess which scheduler a throttler serves.
    """

    def __init__(self) -> None:
        self.selection = ThrottleIndex((), {})
        """Finds the throttles that select a pod, in the latest snapshot."""
        self._snapshot = Snapshot()
        self._selection_inputs: object = None
        self._counted_pods: Index[Pod] = Index()
        self._usage: dict[str, dict[str, _Usage]] = {}
        """By throttle key and scheduler name."""

    def update(self, snapshot: Snapshot) -> int:
        """Count the pods that have changed since the last snapshot. Return the number of adjustments to the sums."""
        self._snapshot = snapshot
        self._reset_if_selectors_changed(snapshot)
        adjustments = self._count_changed_pods(snapshot) if self._usage else 0
        self._counted_pods = snapshot.pods
        return adjustments

    def pods_by_scheduler(self, throttle: Throttle) -> Mapping[str, int]:
        """Return how many running pods the throttle selects, for each scheduler that has any."""
        return {scheduler: len(usage.pods) for scheduler, usage in self._usage[throttle.key].items() if usage.pods}

    def pods(self, throttle: Throttle, scheduler: str) -> list[Pod]:
        """Return the running pods of one scheduler that the throttle selects."""
        return list(self._usage[throttle.key][scheduler].pods.values())

    def recount(self, throttle: Throttle, scheduler: str) -> Recount:
        """Return the throttle's usage, given that its throttler serves this scheduler."""
        usage = self._usage[throttle.key][scheduler]
        undecided = set(usage.undecided.values())
        if not self._snapshot.sync_status(POD).covers(throttle.namespace):
            return Recount(None, ("not all of its pods can be read",))
        if SelectorMatch.UNKNOWN in undecided:
            return Recount(None, ("the labels of the pods' namespaces are not known",))
        if SelectorMatch.INVALID in undecided:
            return Recount(None, ("its selector is invalid",))
        return Recount(usage.total.amounts(), why_pods_incomplete(self._snapshot))

    def _reset_if_selectors_changed(self, snapshot: Snapshot) -> None:
        """Forget all counts if a throttle may now select other pods than before."""
        terms_by_throttle = {throttle.key: throttle.terms for throttle in snapshot.throttles}
        selects_namespaces = any(term.namespace_selector for terms in terms_by_throttle.values() for term in terms)
        inputs = (terms_by_throttle, snapshot.namespaces if selects_namespaces else None)
        if inputs != self._selection_inputs:
            self._selection_inputs = inputs
            self._counted_pods = Index()
            self._usage = {key: defaultdict(_Usage) for key in terms_by_throttle}
            self.selection = ThrottleIndex(snapshot.throttles, snapshot.namespaces)

    def _count_changed_pods(self, snapshot: Snapshot) -> int:
        adjustments = 0
        # Replicas share one object for their labels and one for their spec, so results are cached by identity.
        matches_by_labels: dict[tuple[str, int], dict[str, SelectorMatch]] = {}
        amount_by_spec: dict[int, Amounts] = {}
        for old, new in snapshot.pods.changes_since(self._counted_pods):
            for pod, adjust in ((old, _Usage.remove), (new, _Usage.add)):
                if pod is None or not is_counted(pod):
                    continue
                labels_id = (pod.namespace, id(pod.labels))
                if labels_id not in matches_by_labels:
                    matches_by_labels[labels_id] = self.selection(pod.namespace, pod.labels)
                for key, match in matches_by_labels[labels_id].items():
                    spec_id = id(pod.spec)
                    if spec_id not in amount_by_spec:
                        amount_by_spec[spec_id] = throttler_amount(pod)
                    adjust(self._usage[key][pod.spec.scheduler], pod, match, amount_by_spec[spec_id])
                    adjustments += 1
        return adjustments
