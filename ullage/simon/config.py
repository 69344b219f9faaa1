"""Simon's config file. The records have its fields under its names, so they also write one that it accepts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

DimensionMethod = Literal["merge", "share", "divide", "extend"]
NormMethod = Literal["node", "pod", "max"]
GpuSelectionMethod = Literal["best", "worst", "random", "FGDScore", "DotProductScore"]
DESCHEDULE_POLICIES = ("cosSim", "fragOnePod", "fragMultiPod")

Ratio = Annotated[float, Meta(ge=-1e6, le=1e6)]
Seed = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class SimonConfigSection(Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


class WorkloadScaling(SimonConfigSection, frozen=True):
    ratio: Ratio = 0.0
    seed: Seed = 0


class DescheduleConfig(SimonConfigSection, frozen=True):
    ratio: Ratio = 0.0
    policy: str = ""


class TypicalPodsConfig(SimonConfigSection, frozen=True):
    is_involved_cpu_pods: bool = False
    pod_popularity_threshold: Annotated[int, Meta(le=100)] = 0
    pod_increase_step: int = 0
    gpu_res_weight: Ratio = 0.0


class ExportConfig(SimonConfigSection, frozen=True):
    """Folders, despite the names."""

    pod_snapshot_yaml_file_prefix: str = ""
    node_snapshot_csv_file_prefix: str = field(name="nodeSnapshotCSVFilePrefix", default="")


class SimonSettings(SimonConfigSection, frozen=True):
    shuffle_pod: bool = False
    workload_tuning_config: WorkloadScaling = WorkloadScaling()
    workload_inflation_config: WorkloadScaling = WorkloadScaling()
    new_workload_config: str = ""
    deschedule_config: DescheduleConfig = DescheduleConfig()
    typical_pods_config: TypicalPodsConfig = TypicalPodsConfig()
    export_config: ExportConfig = ExportConfig()


class ClusterSource(SimonConfigSection, frozen=True):
    custom_config: str = ""
    kube_config: str = ""


class AppSource(SimonConfigSection, frozen=True):
    name: str = ""
    path: str = ""
    chart: bool = False


class SimonSpec(SimonConfigSection, frozen=True):
    cluster: ClusterSource = ClusterSource()
    app_list: tuple[AppSource, ...] = ()
    new_node: str = ""
    custom_config: SimonSettings = SimonSettings()


class SimonConfig(SimonConfigSection, frozen=True):
    api_version: str = ""
    kind: str = ""
    metadata: dict[str, object] = {}
    spec: SimonSpec = SimonSpec()


PUBLISHED = SimonSettings(True, WorkloadScaling(1.3, 42), typical_pods_config=TypicalPodsConfig(True, 95, 1))
"""The settings of the paper's experiments."""


# Names from the first release.
Descheduling = DescheduleConfig
Exports = ExportConfig
Scaling = WorkloadScaling
Settings = SimonSettings
TypicalPods = TypicalPodsConfig
