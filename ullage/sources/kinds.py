"""The kinds that Ullage reads. To watch another, add a row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from ullage.model.record import Object
from ullage.model.snapshot import Input
from ullage.sources.decode import nodes, pods, quotas, throttles
from ullage.sources.decode.wire import decode


@dataclass(frozen=True)
class Kind:
    name: Input
    api_version: str
    plural: str
    namespaced: bool
    wire: type
    to_record: Callable[[Any], Object]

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

    def path(self, namespace: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.api_path}{scope}/{self.plural}"

    def decode(self, document: bytes | msgspec.Raw) -> Object:
        """Raises ValueError, naming the field, for an object that can't be read."""
        return self.to_record(decode(document, self.wire))


def _throttles(name: Input, *, namespaced: bool) -> Kind:
    to_record = partial(throttles.throttle, namespaced=namespaced)
    api_version = "schedule.k8s.everpeace.github.com/v1alpha1"
    return Kind(name, api_version, f"{name.lower()}s", namespaced, throttles.WireThrottle, to_record)


def _quotas(name: Input, api_version: str = "aaq.kubevirt.io/v1alpha1", *, namespaced: bool) -> Kind:
    to_record = partial(quotas.quota, kind=name.value, namespaced=namespaced)
    return Kind(name, api_version, f"{name.lower()}s", namespaced, quotas.WireQuota, to_record)


KINDS = {
    kind.name: kind
    for kind in (
        Kind(Input.PODS, "v1", "pods", True, pods.WirePod, pods.pod),
        Kind(Input.NODES, "v1", "nodes", False, nodes.WireNode, nodes.node),
        _throttles(Input.THROTTLES, namespaced=True),
        _throttles(Input.CLUSTER_THROTTLES, namespaced=False),
        _quotas(Input.QUOTAS, "v1", namespaced=True),
        _quotas(Input.AAQ_QUOTAS, namespaced=True),
        _quotas(Input.AAQ_CLUSTER_QUOTAS, namespaced=False),
        _quotas(Input.AAQ_APPLIED_QUOTAS, namespaced=True),
        Kind(
            Input.KATALYST,
            "node.katalyst.kubewharf.io/v1alpha1",
            "customnoderesources",
            False,
            nodes.WireKatalystOffer,
            nodes.katalyst_offer,
        ),
    )
}
