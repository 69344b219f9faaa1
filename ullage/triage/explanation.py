"""Where a pod stands at each link of the chain: admission, gates, throttles, nodes."""

from dataclasses import dataclass
from functools import cached_property

from ullage.model.pod import Pod
from ullage.quota.admission import Ruling
from ullage.quota.checks import Refusal
from ullage.scheduling.attempt import Attempt
from ullage.scheduling.misses import Misses
from ullage.scheduling.preemption import Preemption, preemption
from ullage.scheduling.scheduler import Scheduler
from ullage.throttle.plugin import Check, Verdict
from ullage.triage.obstacle import Obstacle
from ullage.triage.reported import reasons, telling_first


@dataclass(frozen=True, eq=False)
class NodeVerdict:
    """Replicas share one, and its slower parts are worked out only when asked for."""

    scheduler: Scheduler
    pod: Pod
    attempt: Attempt
    trusted: bool
    """False where the pod's own scheduler may see things otherwise."""

    @cached_property
    def misses(self) -> Misses:
        return Misses(self.attempt)

    @cached_property
    def preemption(self) -> Preemption | None:
        """None where the question doesn't arise."""
        if self.attempt.fits or self.attempt.veto or self.pod.node or not (self.trusted and len(self.attempt.fleet)):
            return None
        return preemption(self.scheduler.state, self.pod, self.scheduler.profile, self.attempt)

    @cached_property
    def cause(self) -> str:
        fleet, best = self.attempt.fleet, self.attempt.best
        if self.attempt.fits:
            return f"{fleet.nodes[best[0]].name} has room" if best else "a node has room"
        if self.attempt.veto or not len(fleet):
            return self.attempt.veto or "there are no nodes"
        nearest = self.misses.order[0]
        return f"{'; '.join(self.misses.reasons(nearest))} (nearest: {fleet.nodes[nearest].name})"


@dataclass(frozen=True)
class Explanation:
    subject: str
    admission: Ruling | None
    """None if what decides it can't be read."""
    refusal: Refusal | None = None
    checks: tuple[Check, ...] = ()
    nodes: NodeVerdict | None = None
    """None if they can't be judged, or need not be."""
    pod: Pod | None = None
    node: str = ""
    """The one that it is bound to."""
    reported: str = ""
    """What the scheduler last said of it."""
    replicas: int = 1
    passing: int | None = None
    """For a manifest: how many of its pods would get a node before one is stopped."""
    crowded_out: str = ""
    """What would stop it once the objects before it in the manifest are created too."""
    caveats: tuple[str, ...] = ()
    not_evaluated: tuple[str, ...] = ()

    @property
    def holding(self) -> list[Check]:
        return [check for check in self.checks if check.verdict is not Verdict.PASSES]

    @cached_property
    def obstacle(self) -> Obstacle:
        if self.node:
            return Obstacle.START if self.pod and self.pod.phase == "Pending" else Obstacle.NONE
        if self.admission in (Ruling.FORBIDDEN, Ruling.GATED):
            return Obstacle.GATE if self.admission is Ruling.GATED else Obstacle.ADMISSION
        if self.holding:
            return Obstacle.THROTTLE
        if self.nodes and self.nodes.trusted and not self.nodes.attempt.fits:
            return Obstacle.NODES
        return Obstacle.UNKNOWN if self.not_evaluated else Obstacle.NONE

    @property
    def blocked(self) -> bool:
        return self.obstacle in (Obstacle.ADMISSION, Obstacle.GATE, Obstacle.THROTTLE, Obstacle.NODES)

    @property
    def schedulable(self) -> bool | None:
        return None if self.obstacle is Obstacle.UNKNOWN else not self.blocked

    @property
    def summary(self) -> str | None:
        """The first sentence of the message that the scheduler would leave, if it would try and fail."""
        tried = self.obstacle in (Obstacle.THROTTLE, Obstacle.NODES)
        return self.nodes.attempt.message if tried and self.nodes and self.nodes.trusted else None

    @property
    def disputed(self) -> bool:
        """The scheduler's message is not the one that we would expect now. It may only be older."""
        return bool(self.reported) and dict(reasons(self.reported)) != dict(reasons(self.summary or ""))

    @cached_property
    def gist(self) -> str:
        """The cause without its figures: equal for pods that wait for the same thing."""
        nodes, refusal = self.nodes, self.refusal
        if self.obstacle is Obstacle.THROTTLE:
            return f"throttle {', '.join(check.throttle.key for check in self.holding)}"
        if self.obstacle is Obstacle.NODES and nodes and nodes.misses.order and not nodes.attempt.veto:
            nearest = nodes.misses.order[0]
            pool, against = nodes.attempt.fleet.nodes[nearest].pool, nodes.misses.against(nearest)
            return f"the nearest nodes{f' (pool {pool})' * bool(pool)} are {' and '.join(one.label for one in against)}"
        if self.obstacle is Obstacle.START and self.pod:
            return ", ".join(sorted({w.reason.replace("ErrImagePull", "ImagePullBackOff") for w in self.pod.waiting}))
        if refusal and refusal.quota:
            return f"{refusal.quota.kind} {refusal.quota.key}"
        return self.cause if self.obstacle is Obstacle.NODES else ""

    @property
    def cause(self) -> str:
        match self.obstacle:
            case Obstacle.ADMISSION | Obstacle.GATE if self.refusal:
                return self.refusal.cause
            case Obstacle.THROTTLE:
                return "; ".join(f"throttle {check.throttle.key.lstrip('/')}: {check.cause}" for check in self.holding)
            case Obstacle.START if self.pod:
                waiting = sorted(self.pod.waiting, key=lambda one: one.reason == "PodInitializing")
                told = (f"{one.container}: {one.reason}{': ' * bool(one.message)}{one.message}" for one in waiting)
                return next(told, f"it is on {self.node}, whose kubelet has not started it")
            case Obstacle.UNKNOWN:
                return f"its scheduler says: {telling_first(self.reported)}" if self.reported else self.not_evaluated[0]
        return self.nodes.cause if self.nodes else f"it is on {self.node}" if self.node else "it needs no node"
