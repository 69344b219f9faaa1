"""Which rules a scheduler runs, in which order and with which weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins import affinity, images, ports, resources, selection, spread, taints, volumes
from ullage.scheduling.state import ClusterState

PreFilter = Callable[[ClusterState, Pod], str]
"""Why no node need be looked at, in the scheduler's words; or nothing."""
Filter = Callable[[ClusterState, Pod], Iterable[FilterFailure]]
Score = Callable[[ClusterState, Pod, Column], Column | None]
"""From 0 to 100 for the nodes at the given positions; None where they would all score the same."""


@dataclass(frozen=True)
class Profile:
    pre_filters: Sequence[PreFilter]
    filters: Sequence[Filter]
    scores: Sequence[tuple[Score, int]]


def default_profile(allocation: resources.ScoringStrategy) -> Profile:
    """kube-scheduler 1.34's."""
    return Profile(
        pre_filters=(selection.conflicting_terms, volumes.unusable_claim),
        filters=(
            selection.node_name,
            taints.cordon,
            taints.taints,
            selection.affinity,
            ports.ports,
            resources.fit,
            volumes.volumes,
            spread.spread,
            affinity.affinity,
        ),
        scores=(
            (taints.score, 3),
            (selection.score, 2),
            (spread.score, 2),
            (affinity.score, 2),
            (allocation, 1),
            (resources.balance, 1),
            (images.score, 1),
        ),
    )


def without_slow_scores(profile: Profile) -> Profile:
    """Every filter, and only those scores that need no count of a pod's peers. It takes a third of the time."""
    costly = (spread.score, affinity.score, images.score, resources.balance)
    return replace(profile, scores=[pair for pair in profile.scores if pair[0] not in costly])


DEFAULT_PROFILE = default_profile(resources.ScoringStrategy())
KUBELET_PROFILE = Profile((), (selection.node_name, selection.affinity, ports.ports, resources.fit), ())
"""A pod that names its node never meets the scheduler, but the kubelet checks this much."""
