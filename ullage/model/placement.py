"""The constraints on where a pod may run: taints, tolerations, affinity, topology spread and host ports.

These records have the same fields as the Kubernetes API, so they are decoded from its JSON directly.
"""

import re

from msgspec import field

from ullage import compat
from ullage.model.record import Record
from ullage.model.selector import Requirement, Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"

_CONTROL_PLANE_TAINTS = re.compile(r"node-role\.kubernetes\.io/(control-?plane|master|etcd)")
CRITICAL_ADDONS_ONLY = "CriticalAddonsOnly"
"""The key of the taint that keeps a pool of ordinary nodes, such as AKS's system pool, for the cluster's add-ons."""
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
"""The key of the label and of the taint that EKS gives a Fargate node. On a pod, this annotation can refuse Fargate."""
_CONDITION_TAINTS = re.compile(
    r"(node(\.alpha|\.cloudprovider)?\.kubernetes|readiness\.k8s)\.io/.*|.*(not-ready|unregistered|uninitialized|reboot)"
)
_SETUP_TAINTS = {
    r"node\.cloudprovider\.kubernetes\.io/uninitialized": "the cloud controller manager",
    r"node\.kubernetes\.io/network-unavailable": "the network plugin or the cloud's route controller",
    r"node\.cluster\.x-k8s\.io/uninitialized": "Cluster API",
    r"karpenter\.sh/unregistered": "Karpenter",
    r"node\.cilium\.io/agent-not-ready": "Cilium's agent",
    r".*\.csi\..*/agent-not-ready": "the CSI driver's node plugin",
    r".*/agent-not-ready|.*/uninitialized|readiness\.k8s\.io/.*": "the agent that owns this taint",
}
"""The keys of the taints that a node starts with, each with what removes it once it has set the node up."""
_PLATFORM_TAINTS = re.compile(r"(beta\.)?(kubernetes\.io/)?(os|arch)|.*/compute-type|virtual-kubelet\.io/.*")
_REMOVAL_TAINTS = re.compile(
    r"(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|karpenter\.sh/disrupt.*|aws-node-termination-handler/.*"
    r"|.*/(out-of-service|shutdown|impending-node-termination|outdated-revision)"
)


class Taint(Record, frozen=True):
    """A node's taint. Its properties recognize the well-known taints by their keys."""

    key: str
    effect: str
    value: str = ""

    @property
    def blocks_scheduling(self) -> bool:
        """Whether a pod must tolerate the taint to be scheduled. PreferNoSchedule only lowers the node's score."""
        return self.effect in ("NoSchedule", "NoExecute")

    @property
    def marks_removal(self) -> bool:
        """Whether the taint says that the node is about to be removed, for example by an autoscaler."""
        return bool(_REMOVAL_TAINTS.fullmatch(self.key))

    @property
    def is_transient(self) -> bool:
        """Whether the taint describes the node's present state, and not what the node is for."""
        return self.marks_removal or bool(_CONDITION_TAINTS.fullmatch(self.key))

    @property
    def awaited_component(self) -> str:
        """What has yet to set the node up and then remove this taint. Empty for any other sort of taint."""
        return next((component for key, component in _SETUP_TAINTS.items() if re.fullmatch(key, self.key)), "")

    @property
    def marks_platform(self) -> bool:
        """Whether the taint marks an operating system, architecture or virtual node that most pods can't run on."""
        return bool(_PLATFORM_TAINTS.fullmatch(self.key))

    @property
    def marks_control_plane(self) -> bool:
        return bool(_CONTROL_PLANE_TAINTS.fullmatch(self.key))

    @property
    def marks_fargate(self) -> bool:
        return self.key == COMPUTE_TYPE and self.value == "fargate"

    @property
    def is_unsafe_to_tolerate(self) -> bool:
        """Whether the taint marks a node that is unhealthy, departing, or kept for the cluster's own components."""
        return self.is_transient or self.marks_control_plane or self.key == CRITICAL_ADDONS_ONLY

    def __str__(self) -> str:
        if self.value:
            return f"{self.key}={self.value}:{self.effect}"
        return f"{self.key}:{self.effect}"


CORDON_TAINT = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
UNREACHABLE_NO_SCHEDULE = Taint("node.kubernetes.io/unreachable", "NoSchedule")
UNREACHABLE_NO_EXECUTE = Taint("node.kubernetes.io/unreachable", "NoExecute")


class Toleration(Record, frozen=True):
    """A pod's toleration. An empty key matches every key, and an empty effect matches every effect."""

    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        value_matches = self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)
        return value_matches and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class NodeSelectorTerm(Record, frozen=True):
    """Requirements on a node's labels and fields. A node must meet all of them."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Record, frozen=True):
    """A choice of terms. A node must match at least one of them."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class PreferredSchedulingTerm(Record, frozen=True):
    """A term that adds its weight to the score of the nodes that match it."""

    weight: int
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Record, frozen=True):
    """The nodes that a pod requires, and those that it prefers."""

    required: NodeSelector | None = field(name=_REQUIRED, default=None)
    preferred: tuple[PreferredSchedulingTerm, ...] = field(name=_PREFERRED, default=())


class PodAffinityTerm(Record, frozen=True):
    """A set of pods, and the node label (`topology_key`) that defines what it means to be near them."""

    topology_key: str = ""
    label_selector: Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(Record, frozen=True):
    """A pod affinity term that affects a node's score, and never rules the node out."""

    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Record, frozen=True):
    """The pods that a pod must be near or prefers to be near. Anti-affinity uses the same record for the opposite."""

    required: tuple[PodAffinityTerm, ...] = field(name=_REQUIRED, default=())
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(name=_PREFERRED, default=())


class Affinity(Record, frozen=True):
    """A pod's `spec.affinity`."""

    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()

    @property
    def pod_terms(self) -> list[PodAffinityTerm]:
        """All terms of pod affinity and anti-affinity, both required and preferred."""
        terms: list[PodAffinityTerm] = []
        if self is NO_AFFINITY:
            return terms
        for rules in (self.pod_affinity, self.pod_anti_affinity):
            terms += rules.required
            terms += [weighted.pod_affinity_term for weighted in rules.preferred]
        return terms


NO_AFFINITY = Affinity()
"""Every pod without affinity shares this one instance, so `is NO_AFFINITY` is a quick test for having none."""


class TopologySpreadConstraint(Record, frozen=True):
    """A rule that spreads matching pods evenly over the values of a node label, such as the zones."""

    topology_key: str
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: Selector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    @property
    def is_hard(self) -> bool:
        """Whether the constraint rules nodes out. Otherwise it only affects their scores."""
        return self.when_unsatisfiable == "DoNotSchedule"


class ContainerPort(Record, frozen=True):
    """A container's port. Only a port that is also opened on the host affects scheduling."""

    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(name="hostIP", default="")


# Names from the first release.
NodeTerm = NodeSelectorTerm
NodeTerms = NodeSelector
PodTerm = PodAffinityTerm
Port = ContainerPort
Spread = TopologySpreadConstraint
WeightedNodeTerm = PreferredSchedulingTerm
compat.keep_old_attributes(Taint, repels="blocks_scheduling", protects="is_unsafe_to_tolerate")
compat.keep_old_attributes(Toleration, covers="tolerates")
