"""LimitRange's bounds, and the rules of validation that its defaults can break. In the API server's words."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ullage.model.admission import LimitRange, LimitRangeItem
from ullage.model.pod import PodSpec
from ullage.model.quantity import UNIT, format_quantity
from ullage.model.requests import pod_limits, pod_requests
from ullage.model.resources import Amounts


def resource_validation_error(spec: PodSpec) -> str:
    return _aggregate(
        f'spec.{field}: Invalid value: "{format_quantity(amount)}": must be {rule} of {format_quantity(edge)}'
        for field, amount, rule, edge in _contradictions(spec)
    )


def _contradictions(spec: PodSpec) -> Iterator[tuple[str, int, str, int]]:
    sized = [(f"containers[{at}].", c.requests, c.limits) for at, c in enumerate(spec.containers)]
    sized += [(f"initContainers[{at}].", c.requests, c.limits) for at, c in enumerate(spec.init_containers)]
    for place, requests, limits in (*sized, ("", spec.pod_requests, spec.pod_limits)):
        for name, amount in requests.items():
            if amount > limits.get(name, amount):
                yield f"{place}resources.requests", amount, f"less than or equal to {name} limit", limits[name]
    for name, summed in pod_requests(replace(spec, pod_requests={})).items():
        if summed > spec.pod_requests.get(name, summed):
            rule = "greater than or equal to aggregate container requests"
            yield f"resources.requests[{name}]", spec.pod_requests[name], rule, summed
    for at, container in enumerate(spec.containers):
        for name, amount in container.limits.items():
            if amount > spec.pod_limits.get(name, amount):
                field = f"resources.containers[{at}][{name}].limits"
                yield field, amount, "less than or equal to pod limits", spec.pod_limits[name]


def limit_range_error(spec: PodSpec, limit_range: LimitRange) -> str:
    subjects = {
        "Container": [(container.requests, container.limits) for container in spec.containers + spec.init_containers],
        "Pod": [(pod_requests(spec), pod_limits(spec))],
    }
    return _aggregate(
        breach
        for bounds in limit_range.bounds
        for requests, limits in subjects.get(bounds.type, ())
        for breach in _breaches(bounds, requests, limits)
    )


def _breaches(bounds: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for word, edges, sign, sides in (
        ("minimum", bounds.least, -1, {"request": requests, "limit": limits}),
        ("maximum", bounds.most, 1, {"limit": limits, "request": requests}),
    ):
        needed = next(iter(sides))
        for name, edge in edges.items():
            rule = f"{word} {name} usage per {bounds.type} is {format_quantity(edge)}"
            beyond = [side for side, amounts in sides.items() if sign * (amounts.get(name, edge) - edge) > 0]
            if name not in sides[needed]:
                yield f"{rule}.  No {needed} is specified"
            elif beyond:
                yield f"{rule}, but {beyond[0]} is {format_quantity(sides[beyond[0]][name])}"
    for name, ratio in bounds.ratio.items():
        rule = f"{name} max limit to request ratio per {bounds.type} is {format_quantity(ratio)}"
        request, limit = requests.get(name), limits.get(name)
        if not (request and limit):
            side = "limit" if request else "request"
            yield f"{rule}, but no {side} is specified or {side} is 0"
        elif limit / request * UNIT > ratio:
            yield f"{rule}, but provided ratio is {limit / request:f}"


def _aggregate(errors: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(errors))
    return f"[{', '.join(distinct)}]" if distinct[1:] else "".join(distinct)
