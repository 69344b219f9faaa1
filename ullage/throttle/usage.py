"""Counts the pods on each throttle, as kube-throttler's controllers do."""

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


class _Account:
    """The pods of one scheduler on one throttle."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.total = RunningTotal()
        self.unsure: dict[str, SelectorMatch] = {}

    def move(self, pod: Pod, match: SelectorMatch, amount: Amounts, sign: int) -> None:
        if match is SelectorMatch.YES:
            self.total.add(amount, sign)
        if sign < 0:
            (self.pods if match is SelectorMatch.YES else self.unsure).pop(pod.key)
        elif match is SelectorMatch.YES:
            self.pods[pod.key] = pod
        else:
            self.unsure[pod.key] = match


class ThrottleCounter:
    """Give it each new snapshot: a pod's change moves the sums of the throttles that select it, and no others.

    It counts for every scheduler apart, since which one the throttler targets may have to be told from the counts.
    """

    def __init__(self) -> None:
        self._snapshot = Snapshot()
        self._basis: object = None
        self._counted: Index[Pod] = Index()
        self.selection = ThrottleIndex((), {})
        self._accounts: dict[str, dict[str, _Account]] = {}

    def update(self, snapshot: Snapshot) -> int:
        """Gives the number of sums that moved."""
        self._snapshot = snapshot
        terms = {throttle.key: throttle.terms for throttle in snapshot.throttles}
        by_namespace = any(term.namespace_selector for throttle in terms.values() for term in throttle)
        basis = terms, snapshot.namespaces if by_namespace else None
        if basis != self._basis:
            self._basis, self._counted = basis, Index()
            self.selection = ThrottleIndex(snapshot.throttles, snapshot.namespaces)
            self._accounts = {key: defaultdict(_Account) for key in terms}
        moved = 0
        # Replicas share their labels and their spec, so each is worked out once.
        matches: dict[tuple[str, int], dict[str, SelectorMatch]] = {}
        amounts: dict[int, Amounts] = {}
        for old, new in snapshot.pods.changes_since(self._counted) if self._accounts else ():
            for pod, sign in ((old, -1), (new, 1)):
                if pod is None or not is_counted(pod):
                    continue
                if (alike := (pod.namespace, id(pod.labels))) not in matches:
                    matches[alike] = self.selection(pod.namespace, pod.labels)
                for key, match in matches[alike].items():
                    amount = amounts.get(id(pod.spec)) or amounts.setdefault(id(pod.spec), throttler_amount(pod))
                    self._accounts[key][pod.spec.scheduler].move(pod, match, amount, sign)
                    moved += 1
        self._counted = snapshot.pods
        return moved

    def pods_by_scheduler(self, throttle: Throttle) -> Mapping[str, int]:
        return {name: len(account.pods) for name, account in self._accounts[throttle.key].items() if account.pods}

    def pods(self, throttle: Throttle, scheduler: str) -> list[Pod]:
        return list(self._accounts[throttle.key][scheduler].pods.values())

    def recount(self, throttle: Throttle, scheduler: str) -> Recount:
        account = self._accounts[throttle.key][scheduler]
        unsure = set(account.unsure.values())
        if not self._snapshot.sync_status(POD).covers(throttle.namespace):
            return Recount(None, ("not all of its pods can be read",))
        if SelectorMatch.UNKNOWN in unsure:
            return Recount(None, ("the labels of the pods' namespaces are not known",))
        if SelectorMatch.INVALID in unsure:
            return Recount(None, ("its selector is invalid",))
        return Recount(account.total.amounts(), why_pods_incomplete(self._snapshot))
