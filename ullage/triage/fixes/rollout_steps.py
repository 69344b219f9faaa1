"""The steps of a fix that change how a Deployment rolls out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from ullage.framework.kubectl import CommandLine, patch_command
from ullage.framework.steps import ClusterStep
from ullage.model.pod import Pod
from ullage.model.wording import pluralize
from ullage.triage.fixes.target import TargetWorkload


class RolloutStep(ClusterStep, frozen=True):
    """A step that changes the workload object, but not the spec of its pods."""

    target: TargetWorkload

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        """Return the workload as it is after this step."""
        raise NotImplementedError


class RaiseMaxUnavailable(RolloutStep, frozen=True):
    """Lets the rollout stop one more old pod, for when old pods take the room that the new ones need."""

    cost = 2.5

    @property
    def unavailable(self) -> int:
        return self.target.strategy.unavailable(self.target.replicas) + 1

    @property
    def summary(self) -> str:
        return f"let its rollout have {pluralize(self.unavailable, 'pod')} unavailable"

    @property
    def cautions(self) -> Iterable[str]:
        replicas = self.target.replicas
        serving = replicas - self.unavailable
        effect = f"as few as {serving:,} of its {replicas:,} pods serve" if serving else "it is down for a while"
        return [f"In this rollout, and in every later one, {effect}."]

    @property
    def commands(self) -> Sequence[CommandLine]:
        patch = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": self.unavailable}}}}
        return [patch_command("Deployment", self.target.namespace, self.target.name, patch)]

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        return replace(target, strategy=structs.replace(target.strategy, max_unavailable=str(self.unavailable)))


class RollBack(RolloutStep, frozen=True):
    """Goes back to an earlier revision that still has running pods."""

    revision: str
    running_pod: Pod
    """A pod of that revision."""
    cost = 2.4
    cautions = ("Only the new revision is stuck. Rolling back undoes every change in that revision.",)

    @property
    def summary(self) -> str:
        return f"roll back to revision {self.revision}"

    @property
    def commands(self) -> Sequence[CommandLine]:
        namespace = f"--namespace={self.target.namespace}"
        return [(namespace, "rollout", "undo", f"deployment/{self.target.name}", f"--to-revision={self.revision}")]

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        return replace(target, example_pod=self.running_pod)
