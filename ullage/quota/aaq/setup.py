"""How AAQ is set up in a cluster: its settings, which quotas cover a namespace, and which keys it counts."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from ullage.model.admission import AaqConfig
from ullage.model.assumptions import Calculator
from ullage.model.quota import Quota
from ullage.model.selector import Requirement, Selector
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.evaluator import AaqEvaluator
from ullage.quota.aaq.launcher import LauncherCalculator, VmCalculatorMode
from ullage.quota.aaq.registry import Registry
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_CONFIG, AAQ_QUOTA

AAQ_GATE = "ApplicationAwareQuotaGate"
_MANAGED_SUFFIX = "-non-schedulable-resources-managed-rq-x"
_DEFAULTS = AaqConfig("", "", {}, None, gated_namespaces=None, vm_mode="", sidecars=0, cluster_quotas=False)
_GATED_BY_DEFAULT = Selector(match_expressions=(Requirement("application-aware-quota/enable-gating", "Exists"),))


def aaq_config(snapshot: Snapshot) -> AaqConfig:
    return next(iter(snapshot.index(AAQ_CONFIG)), _DEFAULTS)


def aaq_evaluator(snapshot: Snapshot, now: datetime, calculators: Sequence[Calculator] = ()) -> AaqEvaluator:
    registry, written = Registry(calculators), aaq_config(snapshot).vm_mode
    mode = next((mode for mode in VmCalculatorMode if mode == written), VmCalculatorMode.POD)
    if mode is not VmCalculatorMode.IGNORE:
        registry.add(LauncherCalculator(snapshot, mode, now))
    return AaqEvaluator(lambda namespace: snapshot.pods.group(namespace).values(), registry, now)


def is_gated(snapshot: Snapshot, namespace: str) -> bool | None:
    """Whether new pods there get the gate. None if the namespace's labels are not known."""
    known = snapshot.namespaces.get(namespace)
    return None if known is None else (aaq_config(snapshot).gated_namespaces or _GATED_BY_DEFAULT).matches(known.labels)


def covered_namespaces(snapshot: Snapshot, quota: Quota) -> list[str]:
    """Those of a cluster-wide quota. Without the namespaces, what its status lists."""
    selector = quota.namespaces
    if not (selector and snapshot.namespaces):
        return sorted(quota.shares)
    return sorted(
        name
        for name, namespace in snapshot.namespaces.items()
        if (selector.labels or Selector()).matches(namespace.labels)
        and selector.annotations.items() <= namespace.annotations.items()
    )


def gate_quotas(snapshot: Snapshot, namespace: str) -> list[Quota]:
    """In the gate's order. The gate drops a namespaced quota's scopes, so every pod is tested against it."""
    own: list[Quota] = [replace(quota, scopes=()) for quota in snapshot.index(AAQ_QUOTA).by_name(namespace)]
    if not snapshot.sync_status(AAQ_CLUSTER_QUOTA).has_data:
        return own + snapshot.index(AAQ_APPLIED_QUOTA).by_name(namespace)
    wide = snapshot.index(AAQ_CLUSTER_QUOTA).by_name("") if cluster_quotas_enforced(snapshot) else []
    return own + [quota for quota in wide if namespace in covered_namespaces(snapshot, quota)]


def cluster_quotas_enforced(snapshot: Snapshot) -> bool:
    """Where AAQ's settings can't be read, cluster-wide quotas are taken to have been made for a reason."""
    return aaq_config(snapshot).cluster_quotas or not snapshot.sync_status(AAQ_CONFIG).covers("")


def aaq_counted_keys(keys: Iterable[str]) -> list[str]:
    """Those that AAQ counts itself. It mirrors the rest into a managed ResourceQuota."""
    return [
        key
        for key in keys
        if key in ("pods", "cpu", "memory", "ephemeral-storage")
        or key.endswith("/vmi")
        or (key.startswith(("limits.", "requests.")) and key != "requests.storage")
    ]


def managed_quota_name(quota: Quota) -> str:
    return quota.name + _MANAGED_SUFFIX


def with_managed_usage(quota: Quota, resource_quotas: Iterable[Quota]) -> Quota:
    """With the usage of its managed ResourceQuota, which overwrites its own."""
    if quota.kind != AAQ_QUOTA:
        return quota
    managed = next((one for one in resource_quotas if one.name == managed_quota_name(quota)), None)
    return replace(quota, used={**quota.used, **managed.used}) if managed else quota
