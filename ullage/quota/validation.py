"""Checks a new pod's requests and limits against each other, and against a LimitRange.

The messages are the API server's, word for word.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ullage.model.admission import LimitRange, LimitRangeItem
from ullage.model.pod import PodSpec
from ullage.model.quantity import UNIT, format_quantity
from ullage.model.requests import pod_limits, pod_requests
from ullage.model.resources import Amounts


def resource_validation_error(spec: PodSpec) -> str:
    """Return the API server's error for requests and limits that contradict each other, or the empty string.

    A manifest that looks valid can have this error once a LimitRange has added its defaults.
    """
    return _join_errors([*_requests_above_limits(spec), *_pod_level_errors(spec)])


def limit_range_error(spec: PodSpec, limit_range: LimitRange) -> str:
    """Return the API server's error for a pod that violates a LimitRange, or the empty string."""
    containers = spec.containers + spec.init_containers
    resources_by_type = {
        "Container": [(container.requests, container.limits) for container in containers],
        "Pod": [(pod_requests(spec), pod_limits(spec))],
    }
    errors: list[str] = []
    for item in limit_range.bounds:
        for requests, limits in resources_by_type.get(item.type, ()):
            errors += _minimum_errors(item, requests, limits)
            errors += _maximum_errors(item, requests, limits)
            errors += _ratio_errors(item, requests, limits)
    return _join_errors(errors)


def _requests_above_limits(spec: PodSpec) -> Iterator[str]:
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            yield from _compare_with_limits(f"{field}[{index}].resources", container.requests, container.limits)
    yield from _compare_with_limits("resources", spec.pod_requests, spec.pod_limits)


def _compare_with_limits(field: str, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for resource, request in requests.items():
        if resource in limits and request > limits[resource]:
            rule = f"less than or equal to {resource} limit"
            yield _invalid_value(f"{field}.requests", request, rule, limits[resource])


def _pod_level_errors(spec: PodSpec) -> Iterator[str]:
    """Yield the errors for pod-level requests and limits that are smaller than those of the containers."""
    container_requests = pod_requests(replace(spec, pod_requests={}))
    for resource, needed in container_requests.items():
        if resource in spec.pod_requests and needed > spec.pod_requests[resource]:
            rule = "greater than or equal to aggregate container requests"
            yield _invalid_value(f"resources.requests[{resource}]", spec.pod_requests[resource], rule, needed)
    for index, container in enumerate(spec.containers):
        for resource, limit in container.limits.items():
            if resource in spec.pod_limits and limit > spec.pod_limits[resource]:
                field = f"resources.containers[{index}][{resource}].limits"
                yield _invalid_value(field, limit, "less than or equal to pod limits", spec.pod_limits[resource])


def _invalid_value(field: str, value: int, rule: str, bound: int) -> str:
    return f'spec.{field}: Invalid value: "{format_quantity(value)}": must be {rule} of {format_quantity(bound)}'


def _minimum_errors(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for resource, minimum in item.least.items():
        rule = f"minimum {resource} usage per {item.type} is {format_quantity(minimum)}"
        if resource not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[resource] < minimum:
            yield f"{rule}, but request is {format_quantity(requests[resource])}"
        elif resource in limits and limits[resource] < minimum:
            yield f"{rule}, but limit is {format_quantity(limits[resource])}"


def _maximum_errors(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for resource, maximum in item.most.items():
        rule = f"maximum {resource} usage per {item.type} is {format_quantity(maximum)}"
        if resource not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[resource] > maximum:
            yield f"{rule}, but limit is {format_quantity(limits[resource])}"
        elif resource in requests and requests[resource] > maximum:
            yield f"{rule}, but request is {format_quantity(requests[resource])}"


def _ratio_errors(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for resource, max_ratio in item.ratio.items():
        rule = f"{resource} max limit to request ratio per {item.type} is {format_quantity(max_ratio)}"
        request = requests.get(resource)
        limit = limits.get(resource)
        if not request:
            yield f"{rule}, but no request is specified or request is 0"
        elif not limit:
            yield f"{rule}, but no limit is specified or limit is 0"
        elif limit / request * UNIT > max_ratio:
            yield f"{rule}, but provided ratio is {limit / request:f}"


def _join_errors(errors: Iterable[str]) -> str:
    """Return the errors as Kubernetes joins them: without repeats, and in brackets if there are several."""
    distinct = list(dict.fromkeys(errors))
    text = ", ".join(distinct)
    return f"[{text}]" if len(distinct) > 1 else text
