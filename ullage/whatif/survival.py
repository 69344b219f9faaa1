"""Answers `survive`: which single nodes, or which zones, the cluster could not lose."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ullage import compat
from ullage.framework.coverage import why_nodes_are_unknown
from ullage.framework.nodes import is_node_bound
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME, ZONE
from ullage.model.snapshot import Snapshot
from ullage.model.wording import join_some, pluralize
from ullage.triage.explanation import explain
from ullage.whatif.fork import Fork
from ullage.whatif.nodes import lingering_node_cautions, lose_nodes
from ullage.whatif.outcome import WhatIfOutcome, verdict_suffix
from ullage.whatif.plan import Caution
from ullage.whatif.progress import ProgressCallback, no_progress
from ullage.whatif.safe_losses import SafeLosses


class FailureResult(NamedTuple):
    """What happens when one node or zone is lost."""

    name: str
    survives: bool | None
    stranded: int
    """How many pods find no other node."""
    summary: str
    borderline: bool = False


class FailureReport(NamedTuple):
    """The results of losing each node, or each zone, in turn."""

    domain: str
    """`node` or `zone`."""
    tried: int
    losses: Sequence[FailureResult]
    """The losses that the cluster would not survive, or might not, the worst first."""
    not_evaluated: Sequence[str]
    all_cautions: Sequence[Caution]

    @property
    def survives(self) -> bool | None:
        if any(loss.survives is False for loss in self.losses):
            return False
        return None if self.not_evaluated else True

    def __str__(self) -> str:
        fatal = [loss.name for loss in self.losses if loss.survives is False]
        if len(fatal) == 1:
            return f"Losing {fatal[0]} would strand pods"
        if fatal:
            which = f"any {self.domain}" if len(fatal) == self.tried else f"any of these {len(fatal):,} {self.domain}s"
            return f"Losing {which} would strand pods"
        if self.not_evaluated:
            return f"Can't tell for every {self.domain}: {self.not_evaluated[0]}"
        text = f"Survives the loss of any one of {pluralize(self.tried, self.domain)}"
        if self.losses:
            text += ", though some are borderline"
        return text + verdict_suffix(self.all_cautions)


def simulate_failures(fork: Fork, domain: str, on_progress: ProgressCallback = no_progress) -> FailureReport:
    """Lose each node, or each zone, on its own, and report which losses leave pods without a node."""
    groups: dict[str, list[Node]] = defaultdict(list)
    for name, node in sorted(fork.snapshot.nodes.items()):
        groups[name if domain == "node" else node.zone].append(node)
    unknowns = list(why_nodes_are_unknown(fork.snapshot))
    if without_zone := groups.pop("", None):
        unknowns.append(f"{len(without_zone):,} of the nodes have no zone")
    if not groups and not unknowns:
        unknowns.append("there are no nodes")

    def report_progress(done: int, share_of_next: float) -> None:
        on_progress((done + share_of_next) / len(groups))

    safe_losses = SafeLosses(fork.explainer, fork.empty_plan().queue)
    losses = []
    for done, (name, nodes) in enumerate(groups.items()):
        report_progress(done, 0)
        if domain == "node" and safe_losses.is_safe(nodes[0]):
            continue
        plan = fork.empty_plan()
        lose_nodes(plan, nodes)
        outcome = fork.play(plan, partial(report_progress, done))
        unknowns += outcome.not_evaluated
        if not outcome.fits or outcome.borderline:
            losses.append(
                FailureResult(name, outcome.fits, len(outcome.unplaced), _summary(outcome), outcome.borderline)
            )
    losses.sort(key=lambda loss: (-loss.stranded, loss.survives is True, loss.name))
    return FailureReport(
        domain, len(groups), losses, list(dict.fromkeys(unknowns)), list(_cautions(fork.snapshot, domain))
    )


def _cautions(snapshot: Snapshot, domain: str) -> Iterator[Caution]:
    """Yield the cautions for all the losses together."""
    pods = [pod for pod in snapshot.by_node if pod.node and not pod.deleted]
    if bare := sorted(pod.key for pod in pods if not pod.controller and not is_node_bound(pod)):
        yield Caution(f"{pluralize(len(bare), 'bare pod')} would be lost with the {domain}: {join_some(bare)}")
    nodes_per_zone = Counter(node.zone for node in snapshot.nodes.values())
    empties_a_zone = domain == "zone" or 1 in nodes_per_zone.values()
    yield from lingering_node_cautions(pods, {HOSTNAME, ZONE} if empties_a_zone else {HOSTNAME})


def _summary(outcome: WhatIfOutcome) -> str:
    """Return the cause for the workload that loses the most pods."""
    if not outcome.unplaced:
        return outcome.verdict
    sizes = Counter((result.pod.namespace, result.pod.workload) for result in outcome.unplaced)
    worst = max(outcome.unplaced, key=lambda result: sizes[result.pod.namespace, result.pod.workload])
    text = f"{worst.pod.namespace}/{worst.pod.workload}: {explain(outcome.run.pipeline, worst.checked).cause}"
    if len(sizes) > 1:
        text += f"; and {pluralize(len(sizes) - 1, 'other workload')}"
    return text


# Names from the first release.
Loss = FailureResult
Survey = FailureReport
compat.keep_old_attributes(FailureReport, hitches="all_cautions")
compat.keep_old_attributes(FailureResult, tight="borderline")
