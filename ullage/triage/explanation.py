"""Where a pod stands at each link of the chain: admission, gates, throttles, nodes."""

from dataclasses import dataclass
from functools import cached_property

from ullage import compat
from ullage.model.pod import Pod
from ullage.quota.admission import AdmissionVerdict
from ullage.quota.checks import AdmissionRefusal
from ullage.scheduling.cycle import ScheduleResult
from ullage.scheduling.preemption import PreemptionResult, simulate_preemption
from ullage.scheduling.ranking import NodeRanking
from ullage.scheduling.scheduler import Scheduler
from ullage.throttle.plugin import ThrottleCheck, ThrottleVerdict
from ullage.triage.obstacle import Obstacle
from ullage.triage.scheduler_message import count_reasons, most_useful_first


@dataclass(frozen=True, eq=False)
class NodeVerdict:
    """Replicas share one, and its slower parts are worked out only when asked for."""

    scheduler: Scheduler
    pod: Pod
    result: ScheduleResult
    trusted: bool
    """False where the pod's own scheduler may see things otherwise."""

    @cached_property
    def ranking(self) -> NodeRanking:
        return NodeRanking(self.result)

    @cached_property
    def preemption(self) -> PreemptionResult | None:
        """None where the question doesn't arise."""
        if (
            self.result.fits
            or self.result.pre_filter_message
            or self.pod.node
            or not (self.trusted and len(self.result.node_table))
        ):
            return None
        return simulate_preemption(self.scheduler.state, self.pod, self.scheduler.profile, self.result)

    @cached_property
    def cause(self) -> str:
        fleet, best = self.result.node_table, self.result.best
        if self.result.fits:
            return f"{fleet.nodes[best[0]].name} has room" if best else "a node has room"
        if self.result.pre_filter_message or not len(fleet):
            return self.result.pre_filter_message or "there are no nodes"
        nearest = self.ranking.order[0]
        return f"{'; '.join(self.ranking.reasons(nearest))} (nearest: {fleet.nodes[nearest].name})"


@dataclass(frozen=True)
class Explanation:
    subject: str
    admission: AdmissionVerdict | None
    """None if what decides it can't be read."""
    refusal: AdmissionRefusal | None = None
    checks: tuple[ThrottleCheck, ...] = ()
    nodes: NodeVerdict | None = None
    """None if they can't be judged, or need not be."""
    pod: Pod | None = None
    node: str = ""
    """The one that it is bound to."""
    scheduler_message: str = ""
    """What the scheduler last said of it."""
    replicas: int = 1
    passing: int | None = None
    """For a manifest: how many of its pods would get a node before one is stopped."""
    crowded_out: str = ""
    """What would stop it once the objects before it in the manifest are created too."""
    cautions: tuple[str, ...] = ()
    not_evaluated: tuple[str, ...] = ()

    @property
    def holding(self) -> list[ThrottleCheck]:
        return [check for check in self.checks if check.verdict is not ThrottleVerdict.PASSES]

    @cached_property
    def obstacle(self) -> Obstacle:
        if self.node:
            return Obstacle.START if self.pod and self.pod.phase == "Pending" else Obstacle.NONE
        if self.admission in (AdmissionVerdict.FORBIDDEN, AdmissionVerdict.GATED):
            return Obstacle.GATE if self.admission is AdmissionVerdict.GATED else Obstacle.ADMISSION
        if self.holding:
            return Obstacle.THROTTLE
        if self.nodes and self.nodes.trusted and not self.nodes.result.fits:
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
        return self.nodes.result.message if tried and self.nodes and self.nodes.trusted else None

    @property
    def differs_from_scheduler(self) -> bool:
        """The scheduler's message is not the one that we would expect now. It may only be older."""
        return bool(self.scheduler_message) and dict(count_reasons(self.scheduler_message)) != dict(
            count_reasons(self.summary or "")
        )

    @cached_property
    def cause_key(self) -> str:
        """The cause without its figures: equal for pods that wait for the same thing."""
        nodes, refusal = self.nodes, self.refusal
        if self.obstacle is Obstacle.THROTTLE:
            return f"throttle {', '.join(check.throttle.key for check in self.holding)}"
        if self.obstacle is Obstacle.NODES and nodes and nodes.ranking.order and not nodes.result.pre_filter_message:
            nearest = nodes.ranking.order[0]
            pool, against = nodes.result.node_table.nodes[nearest].pool, nodes.ranking.failures_on(nearest)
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
                return (
                    f"its scheduler says: {most_useful_first(self.scheduler_message)}"
                    if self.scheduler_message
                    else self.not_evaluated[0]
                )
        return self.nodes.cause if self.nodes else f"it is on {self.node}" if self.node else "it needs no node"


# Names from the first release.
compat.keep_old_attributes(
    Explanation, gist="cause_key", caveats="cautions", reported="scheduler_message", disputed="differs_from_scheduler"
)
compat.keep_old_attributes(NodeVerdict, misses="ranking", attempt="result")
