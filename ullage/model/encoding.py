"""Turns records back into the JSON of the Kubernetes API, for patches and manifests."""

from typing import Any

from msgspec import to_builtins

from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import format_quantity
from ullage.model.resources import Amounts

Json = dict[str, Any]

_UNSET = (None, "", ())


def to_api_json(record: object) -> Any:
    """Return the JSON of a record that has the API's own shape, such as an affinity or a toleration.

    Fields that are not set are left out. An empty selector is kept, because it means "select everything".
    """
    return _without_unset_fields(to_builtins(record))


def format_quantities(amounts: Amounts) -> dict[str, str]:
    """Return a resource list as a manifest has it, such as `{"cpu": "250m"}`."""
    return {name: format_quantity(amount) for name, amount in amounts.items()}


def pod_spec_json(spec: PodSpec) -> Json:
    """Return the JSON of a pod's containers, resources, affinity, tolerations and topology spread constraints."""
    return _without_empty_values(
        {
            "containers": [_container_json(container) for container in spec.containers],
            "initContainers": [_container_json(container) for container in spec.init_containers],
            "resources": _resources_json(spec.pod_requests, spec.pod_limits),
            "overhead": format_quantities(spec.overhead),
            "affinity": _without_empty_values(to_api_json(spec.affinity)),
            "tolerations": to_api_json(spec.tolerations),
            "topologySpreadConstraints": to_api_json(spec.spread),
        }
    )


def _container_json(container: Container) -> Json:
    return _without_empty_values(
        {
            "name": container.name,
            "image": container.image,
            "resources": _resources_json(container.requests, container.limits),
            "ports": to_api_json(container.host_ports),
            "restartPolicy": "Always" if container.sidecar else "",
        }
    )


def _resources_json(requests: Amounts, limits: Amounts) -> Json:
    return _without_empty_values({"requests": format_quantities(requests), "limits": format_quantities(limits)})


def _without_empty_values(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _without_unset_fields(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_without_unset_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, item in value.items():
        if key == "matchLabels":
            # A label's value may be the empty string, so the labels are kept as they are.
            if item:
                fields[key] = item
        elif item not in _UNSET:
            fields[key] = _without_unset_fields(item)
    return fields
