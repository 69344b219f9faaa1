"""The changes that a fix may make to a Deployment's rollout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.wording import pluralize
from ullage.triage.fixes.kubectl import CommandLine, patch
from ullage.triage.fixes.step import ClusterStep
from ullage.triage.fixes.target import TargetWorkload


class RaiseMaxUnavailable(ClusterStep, frozen=True):
    """For old pods that stand in the way of their successors."""

    target: TargetWorkload

    cost = 2.5

    @property
    def unavailable(self) -> int:
        return self.target.strategy.unavailable(self.target.replicas) + 1

    @property
    def summary(self) -> str:
        return f"let its rollout have {pluralize(self.unavailable, 'pod')} unavailable"

    @property
    def cautions(self) -> Iterable[str]:
        left = self.target.replicas - self.unavailable
        effect = f"as few as {left:,} of its {self.target.replicas:,} pods serve" if left else "it is down for a while"
        return [f"In this rollout, and in every later one, {effect}."]

    @property
    def commands(self) -> Sequence[CommandLine]:
        change = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": self.unavailable}}}}
        return [patch("Deployment", self.target.namespace, self.target.name, change)]

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        return replace(target, strategy=structs.replace(target.strategy, max_unavailable=str(self.unavailable)))


class RollBack(ClusterStep, frozen=True):
    target: TargetWorkload
    revision: str
    survivor: Pod
    """One of that revision's, which still runs."""

    cost = 2.4
    cautions = ("Only its new revision is stuck. This withdraws all that the revision changed.",)

    @property
    def summary(self) -> str:
        return f"roll back to revision {self.revision}"

    @property
    def commands(self) -> Sequence[CommandLine]:
        scope, subject = f"--namespace={self.target.namespace}", f"deployment/{self.target.name}"
        return [(scope, "rollout", "undo", subject, f"--to-revision={self.revision}")]

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        return replace(target, example_pod=self.survivor)
