"""Records in the API's own shape again."""

from typing import Any

from msgspec import to_builtins

from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import format_quantity
from ullage.model.resources import Amounts

Json = dict[str, Any]


def to_api_json(record: object) -> Any:
    """For the records of `placement`. What is unset is left out; an empty selector stays, since it means "all"."""
    return _pruned(to_builtins(record))


def format_quantities(amounts: Amounts) -> dict[str, str]:
    return {name: format_quantity(amount) for name, amount in amounts.items()}


def pod_spec_json(spec: PodSpec) -> Json:
    """What decides where it may run, except for its volumes."""
    fields = {
        "containers": list(map(_container, spec.containers)),
        "initContainers": list(map(_container, spec.init_containers)),
        "resources": _resources(spec.pod_requests, spec.pod_limits),
        "overhead": format_quantities(spec.overhead),
        "affinity": {side: rules for side, rules in to_api_json(spec.affinity).items() if rules},
        "tolerations": to_api_json(spec.tolerations),
        "topologySpreadConstraints": to_api_json(spec.spread),
    }
    return {name: value for name, value in fields.items() if value}


def _container(container: Container) -> Json:
    fields = {
        "name": container.name,
        "image": container.image,
        "resources": _resources(container.requests, container.limits),
        "ports": to_api_json(container.host_ports),
        "restartPolicy": "Always" * container.sidecar,
    }
    return {name: value for name, value in fields.items() if value}


def _resources(requests: Amounts, limits: Amounts) -> Json:
    return {
        side: format_quantities(amounts) for side, amounts in (("requests", requests), ("limits", limits)) if amounts
    }


def _pruned(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_pruned, value))
    if not isinstance(value, dict):
        return value
    fields = {
        key: item for key, item in value.items() if item not in (None, "", ()) and (key, item) != ("matchLabels", {})
    }
    return {key: item if key == "matchLabels" else _pruned(item) for key, item in fields.items()}
