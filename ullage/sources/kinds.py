"""The kinds that Ullage reads. To watch another, add a row."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import msgspec

from ullage.model.record import Object
from ullage.model.snapshot import Input
from ullage.sources.decode import (
    admission,
    companions,
    katalyst,
    machines,
    nodes,
    pods,
    quotas,
    scheduler_config,
    storage,
    throttles,
    workloads,
)
from ullage.sources.decode.wire import decode


@dataclass(frozen=True)
class Kind:
    name: Input
    api_version: str
    plural: str
    namespaced: bool
    wire: type
    to_record: Callable[[Any], Object]
    field_selector: str = ""

    @property
    def record(self) -> Any:
        """The type that it is decoded to."""
        return inspect.get_annotations(self.to_record)["return"]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        """As kubectl and RBAC messages name it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_path(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": self.field_selector} if self.field_selector else {}

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.api_path}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")

    def decode(self, document: bytes | msgspec.Raw) -> Object:
        """Raises ValueError, naming the field, for an object that can't be read."""
        return self.to_record(decode(document, self.wire))


def _kind(name: Input, api_version: str, to_record: Callable[..., Object], *, namespaced: bool = True) -> Kind:
    """The shape on the wire is the type of the decoder's first parameter."""
    wire = next(iter(inspect.get_annotations(to_record).values()))
    plural = name.lower() + ("es" if name.endswith("s") else "s")
    return Kind(name, api_version, plural, namespaced, wire, to_record)


_THROTTLER = "schedule.k8s.everpeace.github.com/v1alpha1"
_AAQ = "aaq.kubevirt.io/v1alpha1"
_KATALYST = "config.katalyst.kubewharf.io/v1alpha1"
_KUBEVIRT = "kubevirt.io/v1"

KINDS = {
    kind.name: kind
    for kind in (
        _kind(Input.PODS, "v1", pods.pod),
        _kind(Input.NODES, "v1", nodes.node, namespaced=False),
        _kind(Input.THROTTLES, _THROTTLER, throttles.throttle),
        _kind(Input.CLUSTER_THROTTLES, _THROTTLER, throttles.cluster_throttle, namespaced=False),
        _kind(Input.QUOTAS, "v1", quotas.decoder(Input.QUOTAS)),
        _kind(Input.AAQ_QUOTAS, _AAQ, quotas.decoder(Input.AAQ_QUOTAS)),
        _kind(
            Input.AAQ_CLUSTER_QUOTAS, _AAQ, quotas.decoder(Input.AAQ_CLUSTER_QUOTAS, namespaced=False), namespaced=False
        ),
        _kind(Input.AAQ_APPLIED_QUOTAS, _AAQ, quotas.decoder(Input.AAQ_APPLIED_QUOTAS)),
        _kind(Input.KATALYST, "node.katalyst.kubewharf.io/v1alpha1", katalyst.offer, namespaced=False),
        _kind(Input.NAMESPACES, "v1", admission.namespace, namespaced=False),
        _kind(Input.LIMIT_RANGES, "v1", admission.limit_range),
        _kind(Input.PRIORITY_CLASSES, "scheduling.k8s.io/v1", admission.priority_class, namespaced=False),
        _kind(Input.RUNTIME_CLASSES, "node.k8s.io/v1", admission.runtime_class, namespaced=False),
        _kind(Input.SCHEDULER_CONFIGS, "v1", scheduler_config.scheduler_config),
        _kind(Input.AAQ, _AAQ, admission.aaq, namespaced=False),
        _kind(Input.KUBEVIRT, _KUBEVIRT, machines.kubevirt),
        _kind(Input.MACHINES, _KUBEVIRT, machines.machine),
        _kind(Input.MIGRATIONS, _KUBEVIRT, machines.migration),
        _kind(Input.REPLICA_SETS, "apps/v1", workloads.decoder(Input.REPLICA_SETS)),
        _kind(Input.STATEFUL_SETS, "apps/v1", workloads.decoder(Input.STATEFUL_SETS)),
        _kind(Input.DAEMON_SETS, "apps/v1", workloads.decoder(Input.DAEMON_SETS)),
        _kind(Input.JOBS, "batch/v1", workloads.decoder(Input.JOBS)),
        _kind(Input.DEPLOYMENTS, "apps/v1", workloads.decoder(Input.DEPLOYMENTS)),
        _kind(Input.SERVICES, "v1", companions.service),
        _kind(Input.BUDGETS, "policy/v1", companions.budget),
        _kind(Input.HORIZONTAL_AUTOSCALERS, "autoscaling/v2", companions.horizontal_autoscaler),
        _kind(Input.VERTICAL_AUTOSCALERS, "autoscaling.k8s.io/v1", companions.vertical_autoscaler),
        _kind(Input.CLAIMS, "v1", storage.claim),
        _kind(Input.VOLUMES, "v1", storage.volume, namespaced=False),
        _kind(Input.STORAGE_CLASSES, "storage.k8s.io/v1", storage.storage_class, namespaced=False),
        _kind(Input.STORAGE_DRIVERS, "storage.k8s.io/v1", storage.driver, namespaced=False),
        _kind(Input.QOS_CONFIGS, _KATALYST, katalyst.qos_config),
        _kind(Input.NODE_CONFIGS, _KATALYST, katalyst.node_config, namespaced=False),
        _kind(Input.CONFIG_TARGETS, _KATALYST, katalyst.config_target),
        replace(_kind(Input.EVENTS, "v1", companions.event), field_selector="reason=FailedCreate"),
    )
}
