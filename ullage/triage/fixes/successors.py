"""The pods that a workload would make next."""

from typing import TypeVar

from msgspec.structs import replace

from ullage.model.placement import Affinity, PodAffinityTerm, TopologySpreadConstraint
from ullage.model.pod import Pod, PodSpec
from ullage.scheduling.daemonsets import daemonset_pods
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.scheduling.state import ClusterState
from ullage.triage.fixes.target import TargetWorkload
from ullage.triage.owners import REVISION

_Rule = TypeVar("_Rule", TopologySpreadConstraint, PodAffinityTerm)


def successor(target: TargetWorkload, spec: PodSpec, predecessor: Pod | None = None, *, revised: bool) -> Pod:
    """It inherits its predecessor's claims and, in a DaemonSet, its node. Claims yet to be made are left out."""
    model, spec = target.example_pod, _unmerged(spec)
    hashes = {key: "next" for key in ("pod-template-hash", REVISION) if revised and key in model.labels}
    if predecessor:
        claims = predecessor.spec.volume_claims
    else:
        claims = tuple(
            c for c in spec.volume_claims if target.kind != "StatefulSet" or not c.endswith(f"-{model.name}")
        )
    spec = replace(spec, volume_claims=claims, ephemeral_volumes=())
    if target.kind == "DaemonSet":
        ties = (predecessor.spec if predecessor else target.template).affinity.node_affinity
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=ties))
    name = (predecessor or model).name
    return replace(model, name=name, spec=spec, labels={**model.labels, **hashes}, node="", nominated_node="")


def missing_daemons(state: ClusterState, target: TargetWorkload, template: Pod) -> list[Pod]:
    served = {name for pod in (*target.waiting, *target.running) for name in pinned_nodes(pod) or [pod.node]}
    return [pod for node, pod in daemonset_pods(state, template) if node not in served][: target.missing]


def _unmerged(spec: PodSpec) -> PodSpec:
    """Without what the API server merged into its selectors from its labels, since a new revision has others."""

    def bare(rule: _Rule) -> _Rule:
        keys, selector = (*rule.match_label_keys, *getattr(rule, "mismatch_label_keys", ())), rule.label_selector
        if not (keys and selector):
            return rule
        kept = tuple(one for one in selector.match_expressions if one.key not in keys)
        return replace(rule, label_selector=replace(selector, match_expressions=kept))

    affinity = spec.affinity
    if affinity.pod_terms:
        sides = (affinity.pod_affinity, affinity.pod_anti_affinity)
        affinity = Affinity(affinity.node_affinity, *(replace(s, required=tuple(map(bare, s.required))) for s in sides))
    return replace(spec, spread=tuple(map(bare, spec.spread)), affinity=affinity)
