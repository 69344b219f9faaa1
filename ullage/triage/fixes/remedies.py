"""What might get a stopped pod one link further. Whether it does is for the proof to say."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache, partial
from itertools import chain, islice

from msgspec.structs import replace

from ullage.model.limits import Shortfall
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.resources import RECLAIMED_RESOURCES, Amounts, subtract, total
from ullage.model.wording import pluralize
from ullage.quota.aaq.setup import managed_quota_name
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_QUOTA
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins.inter_pod_affinity import (
    AntiAffinityViolated,
    ExistingPodsAntiAffinity,
    PodAffinityUnmet,
)
from ullage.scheduling.plugins.node_affinity import NodeAffinityMismatch, NodeSelectorMismatch, unmet_requirements
from ullage.scheduling.plugins.node_ports import HostPortInUse
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.scheduling.plugins.node_unschedulable import NodeCordoned
from ullage.scheduling.plugins.pod_topology_spread import MaxSkewExceeded, MissingTopologyLabel
from ullage.scheduling.plugins.taint_toleration import UntoleratedTaint
from ullage.throttle.threshold import threshold_timeline
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation, NodeVerdict
from ullage.triage.fixes import cluster_steps, pod_steps
from ullage.triage.fixes.proof import ApplyMethod, Proof, apply_method
from ullage.triage.fixes.requests import deepest_cut
from ullage.triage.fixes.rollout_steps import RaiseMaxUnavailable, RollBack
from ullage.triage.fixes.step import FixStep, PodSpecStep
from ullage.triage.fixes.target import TargetWorkload
from ullage.triage.obstacle import Obstacle
from ullage.triage.owners import revision_of

Remedy = Sequence[FixStep]

_KINDS_OF_MISS = 8
_CHANGES_AWAITED, _EXITS_AWAITED = 4, 200
_STUCK_TERMINATING = timedelta(minutes=2)
_NEEDED_TO_RUN = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch")


class Remedies:
    def __init__(self, judge: Explainer, target: TargetWorkload) -> None:
        self._judge, self._target = judge, target
        self._lower = cache(partial(deepest_cut, judge, target))
        self.withheld: dict[str, None] = {}
        """Why changes that one might expect are not offered."""

    def __call__(self, proof: Proof, stopped: Explanation, taken: Sequence[FixStep]) -> Iterator[Remedy]:
        progress = proof.progress
        if stopped.obstacle is Obstacle.THROTTLE:
            found = self._for_throttle(stopped, len(progress.waiting), taken)
        elif stopped.obstacle is Obstacle.NODES and stopped.nodes and not stopped.nodes.result.pre_filter_message:
            found = self._for_nodes(stopped.nodes, len(progress.waiting))
        else:
            found = self._for_quota(stopped, progress.refused or len(progress.waiting))
        found = chain(found, self._for_rollout(proof, taken))
        return (remedy for remedy in found if remedy and self._is_possible([*taken, *remedy]))

    def _for_rollout(self, proof: Proof, taken: Sequence[FixStep]) -> Iterator[Remedy]:
        target = self._target
        if target.kind != "Deployment" or not target.workload or target.why_frozen or not proof.restarts:
            return
        if (looser := RaiseMaxUnavailable(target)).unavailable <= target.replicas:
            yield [looser]
        older = (pod for pod in target.running if not (target.is_current(pod) or pod.unready or taken))
        if (survivor := next(older, None)) and (revision := revision_of(self._judge.snapshot, survivor)):
            yield [RollBack(target, revision, survivor)]

    def _is_possible(self, steps: Sequence[FixStep]) -> bool:
        target, own = (
            self._target,
            [step for step in steps if isinstance(step, PodSpecStep) and step != pod_steps.RecreateOutdatedPods()],
        )
        done = target.workload.succeeded if target.workload and apply_method(target, steps) is ApplyMethod.REMAKE else 0
        if own and (
            why := target.why_frozen or (done and f"making it again would repeat {pluralize(done, 'finished pod')}")
        ):
            self.withheld[f"Some changes to its pods are not offered, since {why}."] = None
            return False
        if own and any(isinstance(step, RollBack) for step in steps):
            return False
        return all(step.edited(target.template) != target.template for step in own)

    def _for_quota(self, stopped: Explanation, pods: int) -> Iterator[Remedy]:
        if (refusal := stopped.refusal) and refusal.quota and refusal.shortfalls:
            yield [
                cluster_steps.RaiseQuota(_enough(refusal.shortfalls, pods), refusal.quota, self._source(refusal.quota))
            ]
            yield self._cuts(entry.resource.removeprefix("requests.") for entry in refusal.shortfalls)

    def _source(self, quota: Quota) -> Quota:
        snapshot = self._judge.snapshot
        if quota.kind == AAQ_APPLIED_QUOTA:
            return replace(quota, kind=AAQ_CLUSTER_QUOTA, namespace="")
        parents = snapshot.index(AAQ_QUOTA).by_name(quota.namespace)
        return next((parent for parent in parents if managed_quota_name(parent) == quota.name), quota)

    def _for_throttle(self, stopped: Explanation, pods: int, taken: Sequence[FixStep]) -> Iterator[Remedy]:
        """An override replaces the threshold, so waiting for one and raising it don't go together."""
        check, now, kinds = stopped.holding[0], self._judge.now, set(map(type, taken))
        if not kinds & {cluster_steps.RaiseThrottle, cluster_steps.WaitForOverride}:
            for moment, _ in threshold_timeline(check.throttle, now)[:_CHANGES_AWAITED]:
                yield [cluster_steps.WaitForOverride(moment, now)]
        if check.shortfalls and cluster_steps.WaitForOverride not in kinds:
            throttle = self._judge.snapshot.index(check.throttle.kind).get(*check.throttle.key.split("/"))
            yield [cluster_steps.RaiseThrottle(_enough(check.shortfalls, pods), throttle or check.throttle, now)]
            yield self._cuts(entry.resource for entry in check.shortfalls)

    def _cuts(self, resources: Iterable[str]) -> Remedy:
        cuts = list(map(self._lower, resources))
        return [cut for cut in cuts if cut] if all(cuts) else []

    def _for_nodes(self, verdict: NodeVerdict, pods: int) -> Iterator[Remedy]:
        """Nodes that miss alike are mended alike, so one of each kind is looked at."""
        nodes, misses, real = verdict.result.node_table.nodes, verdict.ranking, self._judge.snapshot.nodes
        kinds = defaultdict(list)
        for at in misses.order:
            if (node := nodes[at]).name in real and _suits(node, verdict.pod):
                kinds[misses.group_keys[at], node.pool, _is_sound(node)].append(at)
        options = (
            list(
                self._for_kind(
                    [real[nodes[at].name] for at in alike], misses.failures_on(alike[0]), alike[0], verdict.pod, pods
                )
            )
            for alike in kinds.values()
        )
        yield self._exits(verdict)
        yield from chain.from_iterable(islice(filter(None, options), _KINDS_OF_MISS))

    def _for_kind(
        self, alike: Sequence[Node], against: Sequence[FilterFailure], at: int, pod: Pod, pods: int
    ) -> Iterator[Remedy]:
        """To get onto these nodes as they are, and onto new ones like them."""
        node, lasting = alike[0], [objection for objection in against if not spares_a_twin(objection, at)]
        if _is_sound(node) and (steps := self._mends(against, alike)):
            yield steps
        if len(lasting) < len(against) and all(
            taint.is_transient or not taint.is_unsafe_to_tolerate for taint in node.taints
        ):
            twins, steps = self._twins(node, pod, pods), self._mends(lasting, alike)
            if twins and steps is not None:
                yield [*steps, twins]

    def _mends(self, objections: Iterable[FilterFailure], alike: Sequence[Node]) -> Remedy | None:
        mends = [self._mend(objection, alike) for objection in objections]
        return None if None in mends else [step for mend in mends for step in mend or ()]

    def _mend(self, objection: FilterFailure, alike: Sequence[Node]) -> Remedy | None:
        """None where nothing safe would."""
        match objection:
            case NodeCordoned():
                return [cluster_steps.Uncordon(tuple(alike))]
            case UntoleratedTaint() if not (objection.taint.is_unsafe_to_tolerate or objection.taint.marks_platform):
                return [pod_steps.Tolerate(objection.taint)]
            case NodeSelectorMismatch() if objection.key not in _NEEDED_TO_RUN:
                return [pod_steps.DropSelector(objection.key, objection.value)]
            case NodeAffinityMismatch():
                keys = {requirement.key for requirement in unmet_requirements(objection.terms, alike[0])}
                return (
                    list(map(pod_steps.RelaxNodeAffinity, sorted(keys)))
                    if keys and keys.isdisjoint(_NEEDED_TO_RUN)
                    else None
                )
            case InsufficientResource() if (
                alike[0].allocatable.get(objection.resource) or objection.resource in RECLAIMED_RESOURCES
            ):
                return self._cuts([objection.resource]) or None
            case MaxSkewExceeded() | MissingTopologyLabel():
                return [pod_steps.RelaxTopologySpread(objection.constraint.topology_key)]
            case AntiAffinityViolated():
                return [pod_steps.RelaxPodAffinity("pod_anti_affinity", objection.term.topology_key)]
            case PodAffinityUnmet():
                return [pod_steps.RelaxPodAffinity("pod_affinity", objection.topology_key)]
            case ExistingPodsAntiAffinity():
                return []  # If it is its own replicas that shun it, a rollout takes them away.
        return None

    def _exits(self, verdict: NodeVerdict) -> Remedy:
        """From the nearest nodes where only other pods are in the way."""
        snapshot, recent = self._judge.snapshot, self._judge.now - _STUCK_TERMINATING
        fleet, hopeful = verdict.result.node_table, verdict.result.node_table.all
        leaving = self._judge.scheduler.state.memoize(
            "leaving", lambda: [pod for pod in snapshot.by_node if pod.deleted and pod.node and pod.deleted > recent]
        )
        for objection in verdict.result.failures:
            hopeful = hopeful & ~(objection.nodes & objection.unresolvable)
        ranks = {fleet.nodes[at].name: rank for rank, at in enumerate(verdict.ranking.order) if leaving and hopeful[at]}
        ranks[verdict.pod.nominated_node] = -1
        pods = sorted((pod for pod in leaving if pod.node in ranks), key=lambda pod: ranks[pod.node])
        return [cluster_steps.WaitForTermination(tuple(pods[:_EXITS_AWAITED]))] if pods else []

    def _twins(self, node: Node, pod: Pod, pods: int) -> FixStep | None:
        nodes = self._judge.snapshot.nodes.values()
        if node.zone and node.not_ready and all(other.not_ready for other in nodes if other.zone == node.zone):
            return None  # Its zone is down.
        residents = self._judge.snapshot.by_node.group(node.name).values()
        daemons = tuple(one for one in residents if one.workload_ref[0] in ("DaemonSet", "Node") and not one.deleted)
        room = subtract(node.allocatable, total(daemon.requests for daemon in daemons))
        each = min(room.get(resource, 0) // wanted for resource, wanted in pod.requests.items() if wanted > 0)
        return (
            cluster_steps.AddNodes(node, daemons, math.ceil(pods / each), max(pods, self._target.replicas))
            if each
            else None
        )


def _enough(shortfalls: Sequence[Shortfall], pods: int) -> Amounts:
    return {entry.resource: entry.used + entry.wanted * pods for entry in shortfalls}


def _suits(node: Node, pod: Pod) -> bool:
    """A pod that names no operating system is taken to be for Linux."""
    return node.labels.get(_NEEDED_TO_RUN[0], "linux") == pod.spec.node_selector.get(_NEEDED_TO_RUN[0], "linux")


def _is_sound(node: Node) -> bool:
    return not (node.leaving or node.not_ready or node.pressures)


def spares_a_twin(objection: FilterFailure, node: int) -> bool:
    """Whether a new, empty node of the same kind would be free of it."""
    match objection:
        case InsufficientResource():
            return not objection.unresolvable[node]
        case UntoleratedTaint():
            return objection.taint.is_transient
        case MaxSkewExceeded():
            return objection.constraint.topology_key == HOSTNAME
        case AntiAffinityViolated():
            return objection.term.topology_key == HOSTNAME
        case ExistingPodsAntiAffinity():
            return objection.topology_key == HOSTNAME
    return isinstance(objection, NodeCordoned | HostPortInUse)
