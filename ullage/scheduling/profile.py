"""Which rules a scheduler runs, in which order and with which weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.objection import Objection
from ullage.scheduling.rules import affinity, images, ports, resources, selection, spread, taints, volumes
from ullage.scheduling.state import State

Veto = Callable[[State, Pod], str]
"""Why no node need be looked at, in the scheduler's words; or nothing."""
Filter = Callable[[State, Pod], Iterable[Objection]]
Score = Callable[[State, Pod, Column], Column | None]
"""From 0 to 100 for the nodes at the given positions; None where they would all score the same."""


@dataclass(frozen=True)
class Profile:
    vetoes: Sequence[Veto]
    filters: Sequence[Filter]
    scores: Sequence[tuple[Score, int]]


def default_profile(allocation: resources.Allocation) -> Profile:
    """kube-scheduler 1.34's."""
    return Profile(
        vetoes=(selection.conflicting_terms, volumes.unusable_claim),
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


def brisk(profile: Profile) -> Profile:
    """Every filter, and only those scores that need no count of a pod's peers. It takes a third of the time."""
    costly = (spread.score, affinity.score, images.score, resources.balance)
    return replace(profile, scores=[pair for pair in profile.scores if pair[0] not in costly])


DEFAULT = default_profile(resources.Allocation())
KUBELET = Profile((), (selection.node_name, selection.affinity, ports.ports, resources.fit), ())
"""A pod that names its node never meets the scheduler, but the kubelet checks this much."""
