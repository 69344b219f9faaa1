"""The Simon pane's settings form, which converts between the texts that the user edits and Simon's settings."""

from pathlib import Path

from msgspec.structs import replace

from tui.shell.form import Form, FormField
from tui.simon import fields
from ullage.errors import UllageError
from ullage.model.resources import CPU, MEMORY
from ullage.simon.config import (
    DEFAULT_INCREASE_STEP,
    DEFAULT_POPULARITY_THRESHOLD,
    PUBLISHED,
    AppSource,
    DescheduleConfig,
    ExportConfig,
    SimonSettings,
    SimonSpec,
    TypicalPodsConfig,
    WorkloadScaling,
)
from ullage.simon.policy import PUBLISHED_POLICIES, SimonPolicy
from ullage.simon.scheduler_config import read_policy

_LIVE_CLUSTER_SETTINGS = replace(
    PUBLISHED,
    shuffle_pod=False,
    workload_tuning_config=replace(PUBLISHED.workload_tuning_config, ratio=0),
    typical_pods_config=replace(PUBLISHED.typical_pods_config, is_involved_cpu_pods=False),
)
"""A real cluster keeps its own order and load. Most of its pods want no GPU, so those are not counted as typical."""


class SimonForm(Form):
    """The settings of a simulation, as a form. Changing the source, the policy or a file fills in other fields."""

    def __init__(self) -> None:
        super().__init__(self._field_changed)
        self.notes: dict[FormField, list[str]] = {}
        """The notes from reading the config file and the scheduler config, by the field that names the file."""
        # A file may hold settings that have no field. These two keep them.
        self._loaded_spec = SimonSpec()
        self._loaded_policy = PUBLISHED_POLICIES["fgd"]
        self.texts |= {fields.REPACK: "no", fields.MAX_CPU: "100", fields.MAX_MEMORY: "100"}
        self._show_policy(self._loaded_policy)
        self._choose_source(fields.SAMPLE)

    @property
    def source(self) -> str:
        return self.texts[fields.SOURCE]

    @property
    def source_name(self) -> str:
        """A short name for the source, for the title of a run."""
        if self.source == fields.CONFIG:
            return Path(self.texts[fields.CONFIG_FILE]).stem
        if self.source == fields.TRACE:
            return Path(self.texts[fields.PODS_FILE]).stem
        return "cluster" if self.source == fields.CLUSTER else "sample"

    @property
    def visible_fields(self) -> list[FormField]:
        return [fields.SOURCE, *fields.FIELDS_BY_SOURCE[self.source], *fields.COMMON_FIELDS]

    @property
    def policy(self) -> SimonPolicy:
        return SimonPolicy(
            weights=self.value(fields.SCORES),
            device=self.value(fields.DEVICE),
            dimensions=self.value(fields.DIMENSIONS),
            norm=self.value(fields.NORM),
            device_dimensions=self.value(fields.DEVICE_DIMENSIONS),
            device_norm=self.value(fields.DEVICE_NORM),
            disabled_filters=self._loaded_policy.disabled_filters,
        )

    @property
    def ceilings(self) -> dict[str, int]:
        """The highest percentage of the cluster's CPU and memory that may be requested."""
        return {CPU: self.value(fields.MAX_CPU), MEMORY: self.value(fields.MAX_MEMORY)}

    @property
    def spec(self) -> SimonSpec:
        value = self.value
        settings = SimonSettings(
            shuffle_pod=value(fields.SHUFFLE),
            workload_tuning_config=WorkloadScaling(ratio=value(fields.LOAD), seed=value(fields.SEED)),
            workload_inflation_config=WorkloadScaling(ratio=value(fields.INFLATION)),
            new_workload_config=value(fields.NEW_WORKLOAD),
            deschedule_config=DescheduleConfig(value(fields.DESCHEDULE_RATIO), value(fields.DESCHEDULE_POLICY)),
            typical_pods_config=TypicalPodsConfig(
                is_involved_cpu_pods=value(fields.TYPICAL_CPU_PODS),
                pod_popularity_threshold=value(fields.TYPICAL_SHARE),
                pod_increase_step=value(fields.TYPICAL_STEP),
                gpu_res_weight=value(fields.TYPICAL_GPU_WEIGHT),
            ),
            export_config=ExportConfig(value(fields.YAML_EXPORT), value(fields.CSV_EXPORT)),
        )
        return replace(
            self._loaded_spec, app_list=value(fields.APPS), new_node=value(fields.NEW_NODE), custom_config=settings
        )

    def validate(self) -> None:
        """Raise UllageError for the first visible field whose text is not valid."""
        for field in self.visible_fields:
            if error := self.error(field):
                raise UllageError(f"{field.label}: {error}")

    def _field_changed(self, field: FormField) -> None:
        """Update the fields that depend on this one."""
        if self.error(field):
            return
        text = self.texts[field]
        if field is fields.SOURCE:
            self._choose_source(text)
        elif field is fields.POLICY:
            self._show_policy(PUBLISHED_POLICIES[text])
        elif field in fields.POLICY_FIELDS and not self.error(fields.SCORES):
            self._show_policy(self.policy)
        elif field in (fields.CONFIG_FILE, fields.POLICY_FILE) and text:
            self._read_file(field, self.value(field))

    def _choose_source(self, source: str) -> None:
        """Switch to the source, and reset the settings to that source's defaults."""
        self.texts |= {fields.SOURCE: source, fields.CONFIG_FILE: ""}
        self.notes.pop(fields.CONFIG_FILE, None)
        self._show_spec(SimonSpec(custom_config=_LIVE_CLUSTER_SETTINGS if source == fields.CLUSTER else PUBLISHED))

    def _read_file(self, field: FormField, path: str) -> None:
        """Fill in the form from a config file or a scheduler config. If reading fails, the field is left empty."""
        from ullage.simon.loading import read_config  # Imported late, so that the pane opens quickly.

        notes: list[str] = []
        self.texts[field] = ""
        if field is fields.CONFIG_FILE:
            self._show_spec(read_config(path, notes))
        else:
            self._show_policy(read_policy(path, notes))
        self.texts[field] = path
        self.notes[field] = notes

    def _show_policy(self, policy: SimonPolicy) -> None:
        self._loaded_policy = policy
        self.notes.pop(fields.POLICY_FILE, None)
        self.texts |= {
            fields.POLICY: policy.published_as or "custom",
            fields.POLICY_FILE: "",
            fields.SCORES: ",".join(f"{name}={weight}" for name, weight in policy.weights.items()),
            fields.DEVICE: policy.device,
            fields.DIMENSIONS: policy.dimensions,
            fields.NORM: policy.norm,
            fields.DEVICE_DIMENSIONS: policy.device_dimensions,
            fields.DEVICE_NORM: policy.device_norm,
        }

    def _show_spec(self, spec: SimonSpec) -> None:
        """Fill in the form from a spec. Simon treats a negative number as zero, so it is shown as that."""
        self._loaded_spec = spec
        settings = spec.custom_config
        typical = settings.typical_pods_config
        self.texts |= {
            fields.SHUFFLE: _yes_or_no(settings.shuffle_pod),
            fields.LOAD: str(max(0, settings.workload_tuning_config.ratio)),
            fields.SEED: str(settings.workload_tuning_config.seed),
            fields.INFLATION: str(max(0, settings.workload_inflation_config.ratio)),
            fields.NEW_WORKLOAD: settings.new_workload_config,
            fields.DESCHEDULE_POLICY: settings.deschedule_config.policy,
            fields.DESCHEDULE_RATIO: str(settings.deschedule_config.ratio),
            fields.TYPICAL_CPU_PODS: _yes_or_no(typical.is_involved_cpu_pods),
            fields.TYPICAL_SHARE: str(max(0, typical.pod_popularity_threshold) or DEFAULT_POPULARITY_THRESHOLD),
            fields.TYPICAL_STEP: str(max(0, typical.pod_increase_step) or DEFAULT_INCREASE_STEP),
            fields.TYPICAL_GPU_WEIGHT: str(max(0, typical.gpu_res_weight)),
            fields.YAML_EXPORT: settings.export_config.pod_snapshot_yaml_file_prefix,
            fields.CSV_EXPORT: settings.export_config.node_snapshot_csv_file_prefix,
            fields.APPS: ",".join(map(_format_app, spec.app_list)),
            fields.NEW_NODE: spec.new_node,
        }


def _yes_or_no(flag: bool) -> str:
    return "yes" if flag else "no"


def _format_app(app: AppSource) -> str:
    prefix = fields.CHART_PREFIX if app.chart else ""
    return f"{app.name}={prefix}{app.path}"
