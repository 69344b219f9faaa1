"""The changes that a fix may make to a Deployment's rollout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.wording import count
from ullage.triage.fixes.kubectl import Arguments, patch
from ullage.triage.fixes.step import Change
from ullage.triage.fixes.target import Target


class StopMore(Change, frozen=True):
    """For old pods that stand in the way of their successors."""

    target: Target

    cost = 2.5

    @property
    def unavailable(self) -> int:
        return self.target.strategy.unavailable(self.target.replicas) + 1

    @property
    def summary(self) -> str:
        return f"let its rollout have {count(self.unavailable, 'pod')} unavailable"

    @property
    def cautions(self) -> Iterable[str]:
        left = self.target.replicas - self.unavailable
        effect = f"as few as {left:,} of its {self.target.replicas:,} pods serve" if left else "it is down for a while"
        return [f"In this rollout, and in every later one, {effect}."]

    @property
    def commands(self) -> Sequence[Arguments]:
        change = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": self.unavailable}}}}
        return [patch("Deployment", self.target.namespace, self.target.name, change)]

    def aim(self, target: Target) -> Target:
        return replace(target, strategy=structs.replace(target.strategy, max_unavailable=str(self.unavailable)))


class RollBack(Change, frozen=True):
    target: Target
    revision: str
    survivor: Pod
    """One of that revision's, which still runs."""

    cost = 2.4
    cautions = ("Only its new revision is stuck. This withdraws all that the revision changed.",)

    @property
    def summary(self) -> str:
        return f"roll back to revision {self.revision}"

    @property
    def commands(self) -> Sequence[Arguments]:
        scope, subject = f"--namespace={self.target.namespace}", f"deployment/{self.target.name}"
        return [(scope, "rollout", "undo", subject, f"--to-revision={self.revision}")]

    def aim(self, target: Target) -> Target:
        return replace(target, model=self.survivor)
