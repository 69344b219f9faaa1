"""Keeps a fix or a what-if from counting on a volume that the cluster has just failed to provision."""

from collections.abc import Collection, Iterator

from ullage.framework.check import PodCheck
from ullage.framework.current_events import CurrentEvents
from ullage.framework.evaluation import Evaluation
from ullage.framework.status import SUCCESS, ExtensionPoint, Status
from ullage.model.pod import Pod
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS


def failing_claims(evaluation: Evaluation) -> dict[tuple[str, str], str]:
    """Return the last warning about each claim that waits for a pod, by the claim's namespace and name.

    Other unbound claims are left out, since the scheduler's own filter stops their pods.
    """
    snapshot = evaluation.snapshot
    delayed = {
        storage_class.name for storage_class in snapshot.index(STORAGE_CLASS) if storage_class.waits_for_consumer
    }
    events = CurrentEvents(snapshot, evaluation.now)
    warnings: dict[tuple[str, str], str] = {}
    for claim in snapshot.index(PERSISTENT_VOLUME_CLAIM):
        if not claim.bound and claim.storage_class in delayed:
            for event in events.about(claim.namespace, "PersistentVolumeClaim", claim.name, claim):
                if event.warning:
                    warnings.setdefault((claim.namespace, claim.name), event.message)
    return warnings


class ProvisioningCheck(PodCheck):
    """Makes the answer "can't tell" for a pod with such a claim. The next attempt, or one elsewhere, may succeed."""

    name = "VolumeProvisioning"
    title = "Volumes"
    point = ExtensionPoint.PRE_FILTER

    def __init__(self, evaluation: Evaluation) -> None:
        self._warnings = evaluation.memoize(failing_claims)

    def concerns(self, pod: Pod) -> bool:
        return any((pod.namespace, name) in self._warnings for name in pod.claims)

    def check(self, pod: Pod) -> Status:
        return SUCCESS

    def not_evaluated(self, pod: Pod, *, is_new: bool) -> Iterator[str]:
        for name in pod.claims:
            if (pod.namespace, name) in self._warnings:
                warning = self._warnings[pod.namespace, name]
                yield f"whether claim {pod.namespace}/{name} will get a volume, as the last attempt failed: {warning}"

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False
