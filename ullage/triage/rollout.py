"""Takes a manifest's pods through admission and throttles, one after another."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.snapshot import Input
from ullage.model.wording import count
from ullage.model.workload import Proposal
from ullage.quota.admission import Door, Outcome
from ullage.quota.defaults import as_created
from ullage.throttle.plugin import KubeThrottler
from ullage.triage import doubts
from ullage.triage.explanation import Explanation
from ullage.triage.why import Judge


def judge_manifest(judge: Judge, proposals: Sequence[Proposal]) -> list[Explanation]:
    """Each object alone, with all its replicas; then all in turn, to find those that the others crowd out."""
    alone = [_Trial(judge).roll_out(proposal) for proposal in proposals]
    together = list(map(_Trial(judge).roll_out, proposals)) if proposals[1:] else alone
    return [
        one if one.blocked else replace(one, crowded_out=crowded.cause)
        for one, crowded in zip(alone, together, strict=True)
    ]


class _Trial:
    """What it lets through stays charged."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self._snapshot = judge, judge.snapshot
        self._doors: dict[str, Door] = {}
        self._forks: dict[str, KubeThrottler] = {}

    def roll_out(self, proposal: Proposal) -> Explanation:
        template = proposal.pod
        present = [pod for pod in self._snapshot.pods.group(template.namespace).values() if proposal.replaces(pod)]
        if present and proposal.kind == "Pod":
            return replace(self._judge.pod(present[0]), caveats=("it exists already",))
        # Applying a manifest that leaves the number out, as one under an autoscaler does, keeps the present one.
        replicas = (len(present) or 1) if proposal.replicas is None else proposal.replicas
        caveats = [f"judged as replacing the {count(len(present), 'pod')} that it has now"] if present else []
        if proposal.kind == "DaemonSet" and not present:
            caveats.append("a new DaemonSet is judged as one pod")
        if proposal.suspended:
            caveats.append("judged as if resumed: it is suspended")
        if present and (surge := proposal.surge(replicas)):
            first = _Trial(self._judge)._create(proposal, surge)
            stuck = first.blocked and not first.passing and not proposal.unavailable(replicas)
            if stuck and as_created(template, self._snapshot).spec.containers != present[0].spec.containers:
                why = "the rollout can't start: there is no room for a new pod, and maxUnavailable allows none to stop"
                return replace(first, replicas=replicas, caveats=(why,))
            if first.blocked:
                fitting = f"{first.passing} of its {count(surge, 'surge pod')} fit"
                caveats.append(f"{fitting}, so a rollout {'could not start' if stuck else 'is slower'}: {first.cause}")
        for pod in present:
            self._door(pod).refund(pod)
            for plugin in self._plugins(pod):
                plugin.release(pod)
        return replace(self._create(proposal, replicas), caveats=tuple(caveats))

    def _create(self, proposal: Proposal, replicas: int) -> Explanation:
        template, snapshot = proposal.pod, self._snapshot
        door, plugins = self._door(template), self._plugins(template)
        unknown = [*doubts.of_creation(snapshot, template, self._judge.assumptions.sidecars)]
        if proposal.kind != "Pod":
            unknown += doubts.of_other_objects(snapshot, template.namespace)
            unknown += doubts.unread(snapshot, [Input.PODS], template.namespace)
        verdict, passing = Explanation(template.key, Outcome.ADMITTED), 0
        for number in range(replicas):
            admission = door.create(template)
            if not verdict.blocked:
                verdict = self._judge.explain(admission, plugins, unknown)
            if admission.verdict is Outcome.FORBIDDEN:
                # A pod that is held or gated still exists and pays, so a later one may yet be refused.
                verdict = replace(verdict, admission=admission.verdict, refusal=admission.refusal)
                break
            if not verdict.blocked:
                passing += 1
                for plugin in plugins:
                    plugin.hold(structs.replace(admission.pod, name=f"{template.name}/{number}"))
        if not verdict.blocked and any(doubts.unread(snapshot, doubts.CREATION_INPUTS, template.namespace)):
            return replace(verdict, admission=None, replicas=replicas)
        return replace(verdict, replicas=replicas, passing=passing)

    def _door(self, pod: Pod) -> Door:
        if pod.namespace not in self._doors:
            self._doors[pod.namespace] = self._judge.door(pod.namespace)
        return self._doors[pod.namespace]

    def _plugins(self, pod: Pod) -> list[KubeThrottler]:
        plugins = self._judge.throttles.plugins(pod.spec.scheduler)
        return [
            self._forks.get(p.arguments.name) or self._forks.setdefault(p.arguments.name, p.fork()) for p in plugins
        ]
