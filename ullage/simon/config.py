"""Simon's config file. The records have its fields under its names, so they also write one that it accepts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Dimensions = Literal["merge", "share", "divide", "extend"]
Norm = Literal["node", "pod", "max"]
DeviceChoice = Literal["best", "worst", "random", "FGDScore", "DotProductScore"]
EVICTION_POLICIES = ("cosSim", "fragOnePod", "fragMultiPod")

Ratio = Annotated[float, Meta(ge=-1e6, le=1e6)]
Seed = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Section(Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


class Scaling(Section, frozen=True):
    ratio: Ratio = 0.0
    seed: Seed = 0


class Descheduling(Section, frozen=True):
    ratio: Ratio = 0.0
    policy: str = ""


class TypicalPods(Section, frozen=True):
    is_involved_cpu_pods: bool = False
    pod_popularity_threshold: Annotated[int, Meta(le=100)] = 0
    pod_increase_step: int = 0
    gpu_res_weight: Ratio = 0.0


class Exports(Section, frozen=True):
    """Folders, despite the names."""

    pod_snapshot_yaml_file_prefix: str = ""
    node_snapshot_csv_file_prefix: str = field(name="nodeSnapshotCSVFilePrefix", default="")


class Settings(Section, frozen=True):
    shuffle_pod: bool = False
    workload_tuning_config: Scaling = Scaling()
    workload_inflation_config: Scaling = Scaling()
    new_workload_config: str = ""
    deschedule_config: Descheduling = Descheduling()
    typical_pods_config: TypicalPods = TypicalPods()
    export_config: Exports = Exports()


class ClusterSource(Section, frozen=True):
    custom_config: str = ""
    kube_config: str = ""


class AppSource(Section, frozen=True):
    name: str = ""
    path: str = ""
    chart: bool = False


class Spec(Section, frozen=True):
    cluster: ClusterSource = ClusterSource()
    app_list: tuple[AppSource, ...] = ()
    new_node: str = ""
    custom_config: Settings = Settings()


class Config(Section, frozen=True):
    api_version: str = ""
    kind: str = ""
    metadata: dict[str, object] = {}
    spec: Spec = Spec()


PUBLISHED = Settings(True, Scaling(1.3, 42), typical_pods_config=TypicalPods(True, 95, 1))
"""The settings of the paper's experiments."""
