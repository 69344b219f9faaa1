"""Keeps the names of the first release working after the code has moved on to better ones.

Nothing in Ullage uses an old name. A module that has some lists them in its last lines, with the helpers here.
`tests/released` fails if one is lost.
"""

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def keep_old_attributes(cls: type, **new_by_old: str) -> None:
    """Give a class a property for each old name, which leads to the field or method with the new name."""
    for old, new in new_by_old.items():
        setattr(cls, old, _alias(new))


def keep_old_properties(cls: type, **getters: Callable[[Any], object]) -> None:
    """Give a class a read-only property for each old attribute whose value must now be computed."""
    for old, getter in getters.items():
        setattr(cls, old, property(getter))


def _alias(new: str) -> property:
    def assign(instance: object, value: object) -> None:
        setattr(instance, new, value)

    return property(attrgetter(new), assign, doc=f"The old name of `{new}`.")


def accepts_old_keywords(**new_by_old: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Return a decorator that lets callers pass a renamed parameter by its old name."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def call(*args: Any, **keywords: Any) -> T:
            renamed = {new_by_old.get(name, name): value for name, value in keywords.items()}
            return function(*args, **renamed)

        vars(call)["old_keywords"] = new_by_old
        return call

    return decorate


MOVED_MODULES = {
    "ullage.headroom.standing": "ullage.headroom.availability",
    "ullage.model.feed": "ullage.model.sync_status",
    "ullage.model.gaps": "ullage.model.incomplete",
    "ullage.quota.refusals": "ullage.quota.failed_creates",
    "ullage.quota.traps": "ullage.quota.warnings",
    "ullage.simon.outcome": "ullage.simon.result",
    "ullage.sources.checkup.checks": "ullage.sources.doctor.checks",
    "ullage.sources.demo.cluster": "ullage.demo.cluster",
    "ullage.throttle.traps": "ullage.throttle.warnings",
    "ullage.triage.assumptions": "ullage.model.assumptions",
    "ullage.triage.rollout": "ullage.triage.manifest",
    "ullage.triage.wait": "ullage.triage.pending_workload",
    "ullage.triage.waits": "ullage.triage.pending",
    "ullage.triage.why": "ullage.triage.explainer",
    "ullage.whatif.settling": "ullage.whatif.placement",
}


class MovedModuleFinder:
    """Makes the import of a module's old path give the module at its new path.

    It is both a finder and a loader. It does not inherit from `importlib.abc`, whose import would slow every start.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in MOVED_MODULES:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if any(old.startswith(f"{name}.") for old in MOVED_MODULES):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make an empty module, which `exec_module` then replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED_MODULES[module.__name__])


def quota_counter(assumptions: object) -> Any:
    """The released method `Assumptions.quota_counter`, which is now a function in the quota feature."""
    return import_module("ullage.quota.audit").quota_counter(assumptions)


class Input(StrEnum):
    """The keys of the first release's inputs. Each is equal to the `Kind` that is declared for it now."""

    NODES = "Node"
    PODS = "Pod"
    THROTTLES = "Throttle"
    CLUSTER_THROTTLES = "ClusterThrottle"
    QUOTAS = "ResourceQuota"
    AAQ_QUOTAS = "ApplicationAwareResourceQuota"
    AAQ_CLUSTER_QUOTAS = "ApplicationAwareClusterResourceQuota"
    AAQ_APPLIED_QUOTAS = "ApplicationAwareAppliedClusterResourceQuota"
    KATALYST = "CustomNodeResource"
    NAMESPACES = "Namespace"
    LIMIT_RANGES = "LimitRange"
    PRIORITY_CLASSES = "PriorityClass"
    RUNTIME_CLASSES = "RuntimeClass"
    SCHEDULER_CONFIGS = "ConfigMap"
    AAQ = "AAQ"
    KUBEVIRT = "KubeVirt"
    MACHINES = "VirtualMachineInstance"
    MIGRATIONS = "VirtualMachineInstanceMigration"
    REPLICA_SETS = "ReplicaSet"
    STATEFUL_SETS = "StatefulSet"
    DAEMON_SETS = "DaemonSet"
    JOBS = "Job"
    DEPLOYMENTS = "Deployment"
    SERVICES = "Service"
    BUDGETS = "PodDisruptionBudget"
    HORIZONTAL_AUTOSCALERS = "HorizontalPodAutoscaler"
    VERTICAL_AUTOSCALERS = "VerticalPodAutoscaler"
    CLAIMS = "PersistentVolumeClaim"
    VOLUMES = "PersistentVolume"
    STORAGE_CLASSES = "StorageClass"
    STORAGE_DRIVERS = "CSIDriver"
    EVENTS = "Event"
    QOS_CONFIGS = "AdminQoSConfiguration"
    NODE_CONFIGS = "CustomNodeConfig"
    CONFIG_TARGETS = "KatalystCustomConfig"
    PROMETHEUS = "prometheus"
    METRICS_SERVER = "metrics-server"
