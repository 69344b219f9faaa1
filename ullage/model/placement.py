"""The constraints on where a pod may run, in the API's own shape."""

from msgspec import field

from ullage.model.record import Record
from ullage.model.selector import Requirement, Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Taint(Record, frozen=True):
    key: str
    effect: str
    value: str = ""

    @property
    def repels(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class NodeTerm(Record, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeTerms(Record, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class WeightedNodeTerm(Record, frozen=True):
    weight: int
    preference: NodeTerm = NodeTerm()


class NodeAffinity(Record, frozen=True):
    required: NodeTerms | None = field(name=_REQUIRED, default=None)
    preferred: tuple[WeightedNodeTerm, ...] = field(name=_PREFERRED, default=())


class PodTerm(Record, frozen=True):
    topology_key: str = ""
    label_selector: Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodTerm(Record, frozen=True):
    weight: int
    pod_affinity_term: PodTerm


class PodAffinity(Record, frozen=True):
    required: tuple[PodTerm, ...] = field(name=_REQUIRED, default=())
    preferred: tuple[WeightedPodTerm, ...] = field(name=_PREFERRED, default=())


class Affinity(Record, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Spread(Record, frozen=True):
    topology_key: str
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: Selector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Port(Record, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(name="hostIP", default="")
