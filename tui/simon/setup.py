"""The form's texts as Simon's settings, and back."""

from pathlib import Path

from msgspec.structs import replace

from tui.shell.form import Form, FormField
from tui.simon import fields
from ullage.errors import UllageError
from ullage.model.resources import CPU, MEMORY
from ullage.simon.config import (
    PUBLISHED,
    DescheduleConfig,
    ExportConfig,
    SimonSettings,
    SimonSpec,
    TypicalPodsConfig,
    WorkloadScaling,
)
from ullage.simon.policy import PUBLISHED_POLICIES, SimonPolicy
from ullage.simon.scheduler_config import read_policy


class SimonForm:
    def __init__(self) -> None:
        self.form = Form(self._follow)
        self.notes: dict[FormField, list[str]] = {}
        """From the files that filled in the form."""
        self._spec, self._policy = SimonSpec(), PUBLISHED_POLICIES["fgd"]
        self.form.texts |= {fields.REPACK: "no", fields.MAX_CPU: "100", fields.MAX_MEMORY: "100"}
        self._show_policy(self._policy)
        self.choose_source(fields.SAMPLE)

    @property
    def source(self) -> str:
        return self.form.texts[fields.SOURCE]

    @property
    def name(self) -> str:
        """Of the source, in short."""
        file = {fields.CONFIG: fields.CONFIG_FILE, fields.TRACE: fields.PODS_FILE}.get(self.source)
        return Path(self.form.texts[file]).stem if file else self.source.rpartition(" ")[2]

    @property
    def visible_fields(self) -> list[FormField]:
        return [fields.SOURCE, *fields.FIELDS_BY_SOURCE[self.source], *fields.COMMON_FIELDS]

    @property
    def policy(self) -> SimonPolicy:
        chosen = SimonPolicy(*map(self.form.value, fields.POLICY_FIELDS))
        return replace(chosen, disabled_filters=self._policy.disabled_filters)

    @property
    def ceilings(self) -> dict[str, int]:
        return {CPU: self.form.value(fields.MAX_CPU), MEMORY: self.form.value(fields.MAX_MEMORY)}

    @property
    def spec(self) -> SimonSpec:
        value = self.form.value
        settings = SimonSettings(
            value(fields.SHUFFLE),
            WorkloadScaling(value(fields.LOAD), value(fields.SEED)),
            WorkloadScaling(value(fields.INFLATION)),
            value(fields.NEW_WORKLOAD),
            DescheduleConfig(value(fields.EVICTED), value(fields.EVICTION)),
            TypicalPodsConfig(*map(value, (fields.CPU_PODS, fields.POPULARITY, fields.STEP, fields.GPU_WEIGHT))),
            ExportConfig(value(fields.YAML_EXPORT), value(fields.CSV_EXPORT)),
        )
        return replace(self._spec, app_list=value(fields.APPS), new_node=value(fields.NEW_NODE), custom_config=settings)

    def check(self) -> None:
        for field in self.visible_fields:
            if problem := self.form.error(field):
                raise UllageError(f"{field.label}: {problem}")

    def choose_source(self, source: str) -> None:
        """A real cluster is taken as it is, and most of its pods want no GPU; the rest are as in the paper."""
        as_it_is = replace(
            PUBLISHED,
            shuffle_pod=False,
            workload_tuning_config=WorkloadScaling(0, 42),
            typical_pods_config=TypicalPodsConfig(False, 95, 1),
        )
        self.form.texts |= {fields.SOURCE: source, fields.CONFIG_FILE: ""}
        self.notes.pop(fields.CONFIG_FILE, None)
        self._show_spec(SimonSpec(custom_config=as_it_is if source == fields.CLUSTER else PUBLISHED))

    def _follow(self, field: FormField) -> None:
        text = self.form.texts[field]
        if self.form.error(field):
            return
        if field is fields.SOURCE:
            self.choose_source(text)
        elif field is fields.POLICY:
            self._show_policy(PUBLISHED_POLICIES[text])
        elif field in fields.POLICY_FIELDS and not self.form.error(fields.SCORES):
            self._show_policy(self.policy)
        elif field in (fields.CONFIG_FILE, fields.POLICY_FILE) and text:
            self._read(field, self.form.value(field))

    def _read(self, field: FormField, path: str) -> None:
        from ullage.simon.loading import read_config

        self.form.texts[field], notes = "", list[str]()  # It stays empty if the file can't be read.
        if field is fields.CONFIG_FILE:
            self._show_spec(read_config(path, notes))
        else:
            self._show_policy(read_policy(path, notes))
        self.form.texts[field], self.notes[field] = path, notes

    def _show_policy(self, policy: SimonPolicy) -> None:
        self._policy, weights = policy, ",".join(f"{name}={weight}" for name, weight in policy.weights.items())
        methods = policy.dimensions, policy.norm, policy.device_dimensions, policy.device_norm
        self.form.texts |= dict(zip(fields.POLICY_FIELDS, (weights, policy.device, *methods), strict=True))
        self.form.texts |= {fields.POLICY: policy.published_as or "custom", fields.POLICY_FILE: ""}
        self.notes.pop(fields.POLICY_FILE, None)

    def _show_spec(self, spec: SimonSpec) -> None:
        self._spec, settings = spec, spec.custom_config
        typical, exports = settings.typical_pods_config, settings.export_config
        values = {
            fields.SHUFFLE: settings.shuffle_pod,
            fields.LOAD: max(0, settings.workload_tuning_config.ratio),
            fields.SEED: settings.workload_tuning_config.seed,
            fields.INFLATION: max(0, settings.workload_inflation_config.ratio),
            fields.NEW_WORKLOAD: settings.new_workload_config,
            fields.EVICTION: settings.deschedule_config.policy,
            fields.EVICTED: settings.deschedule_config.ratio,
            fields.CPU_PODS: typical.is_involved_cpu_pods,
            fields.POPULARITY: max(0, typical.pod_popularity_threshold) or 60,
            fields.STEP: max(0, typical.pod_increase_step) or 10,
            fields.GPU_WEIGHT: max(0, typical.gpu_res_weight),
            fields.YAML_EXPORT: exports.pod_snapshot_yaml_file_prefix,
            fields.CSV_EXPORT: exports.node_snapshot_csv_file_prefix,
            fields.APPS: ",".join(f"{app.name}={'chart:' * app.chart}{app.path}" for app in spec.app_list),
            fields.NEW_NODE: spec.new_node,
        }
        self.form.texts |= {field: ("no", "yes")[v] if isinstance(v, bool) else str(v) for field, v in values.items()}
