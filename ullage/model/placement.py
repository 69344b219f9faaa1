"""The constraints on where a pod may run, in the API's own shape."""

import re

from msgspec import field

from ullage import compat
from ullage.model.record import Record
from ullage.model.selector import Requirement, Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"

_OF_CONTROL_PLANE = re.compile(r"node-role\.kubernetes\.io/(control-?plane|master|etcd)|CriticalAddonsOnly")
_OF_CONDITION = re.compile(
    r"(node(\.alpha|\.cloudprovider)?\.kubernetes|readiness\.k8s)\.io/.*|.*(not-ready|unregistered|uninitialized|reboot)"
)
_OF_PLATFORM = re.compile(r"(beta\.)?(kubernetes\.io/)?(os|arch)|.*/compute-type|virtual-kubelet\.io/.*")
_OF_REMOVAL = re.compile(
    r"(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|karpenter\.sh/disrupt.*|aws-node-termination-handler/.*"
    r"|.*/(out-of-service|shutdown|impending-node-termination|outdated-revision)"
)


class Taint(Record, frozen=True):
    key: str
    effect: str
    value: str = ""

    @property
    def blocks_scheduling(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    @property
    def marks_removal(self) -> bool:
        return bool(_OF_REMOVAL.fullmatch(self.key))

    @property
    def is_transient(self) -> bool:
        """It tells of the node's state, and not of what the node is for."""
        return self.marks_removal or bool(_OF_CONDITION.fullmatch(self.key))

    @property
    def marks_platform(self) -> bool:
        """Most pods can't run behind it."""
        return bool(_OF_PLATFORM.fullmatch(self.key))

    @property
    def is_unsafe_to_tolerate(self) -> bool:
        """Tolerating it would put a pod on the control plane, or on a node that is unwell or leaving."""
        return self.is_transient or bool(_OF_CONTROL_PLANE.fullmatch(self.key))

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


CORDON_TAINT = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        value = self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)
        return value and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class NodeSelectorTerm(Record, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Record, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class PreferredSchedulingTerm(Record, frozen=True):
    weight: int
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Record, frozen=True):
    required: NodeSelector | None = field(name=_REQUIRED, default=None)
    preferred: tuple[PreferredSchedulingTerm, ...] = field(name=_PREFERRED, default=())


class PodAffinityTerm(Record, frozen=True):
    topology_key: str = ""
    label_selector: Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(Record, frozen=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Record, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(name=_REQUIRED, default=())
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(name=_PREFERRED, default=())


class Affinity(Record, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()

    @property
    def pod_terms(self) -> list[PodAffinityTerm]:
        sides = () if self is NO_AFFINITY else (self.pod_affinity, self.pod_anti_affinity)
        return [term for side in sides for term in (*side.required, *(t.pod_affinity_term for t in side.preferred))]


NO_AFFINITY = Affinity()


class TopologySpreadConstraint(Record, frozen=True):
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
        return self.when_unsatisfiable == "DoNotSchedule"


class ContainerPort(Record, frozen=True):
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
