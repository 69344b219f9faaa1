"""What the API server fills in before it judges a new pod."""

from collections.abc import Iterable

from msgspec.structs import replace

from ullage.model.admission import LimitRange
from ullage.model.pod import Pod, PodSpec
from ullage.model.requests import NO_RESIZES, pod_limits, pod_requests, scheduler_requests
from ullage.model.resources import CPU, MEMORY
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS


def apply_defaults(pod: Pod, snapshot: Snapshot) -> Pod:
    """Any status that the manifest carries is dropped."""
    spec = pod.spec.with_containers(lambda c: replace(c, requests={**c.limits, **c.requests}))
    spec = _with_pod_level_defaults(spec)
    spec = _with_limit_ranges(spec, snapshot.index(LIMIT_RANGE).group(pod.namespace).values())
    classes = snapshot.index(PRIORITY_CLASS).group("")
    fallback = min((one for one in classes.values() if one.global_default), key=lambda one: one.value, default=None)
    if priority := classes.get(spec.priority_class) if spec.priority_class else fallback:
        spec = replace(spec, priority_class=priority.name, priority=priority.value)
        spec = replace(spec, preemption_policy=priority.preemption_policy)
    if runtime := snapshot.index(RUNTIME_CLASS).get("", spec.runtime_class):
        spec = replace(spec, overhead=spec.overhead or runtime.overhead)
        selector, tolerations = {**spec.node_selector, **runtime.node_selector}, spec.tolerations + runtime.tolerations
        spec = replace(spec, node_selector=selector, tolerations=tolerations)
    fresh = replace(pod, phase="Pending", qos_class="", conditions=(), waiting=(), resizes=NO_RESIZES, deleted=None)
    return replace(fresh, spec=spec, requests=scheduler_requests(spec))


def _with_pod_level_defaults(spec: PodSpec) -> PodSpec:
    if not (spec.pod_requests or spec.pod_limits):
        return spec
    pages = {
        name: amount
        for name, amount in pod_limits(spec).items()
        if name.startswith("hugepages-") and name not in spec.pod_requests
    }
    if not (limits := {**pages, **spec.pod_limits}):
        return spec
    summed = {name: amount for name, amount in pod_requests(spec).items() if name in (CPU, MEMORY)}
    return replace(spec, pod_limits=limits, pod_requests={**limits, **summed, **spec.pod_requests})


def _with_limit_ranges(spec: PodSpec, ranges: Iterable[LimitRange]) -> PodSpec:
    """Within a LimitRange the last entry wins. Among several the first does; the server's order is not fixed."""
    limits: dict[str, int] = {}
    requests: dict[str, int] = {}
    for limit_range in sorted(ranges, key=lambda one: one.name, reverse=True):
        for bounds in limit_range.bounds:
            limits |= bounds.default_limits
            requests |= bounds.default_requests
    return spec.with_containers(
        lambda c: replace(c, requests={**requests, **c.requests}, limits={**limits, **c.limits})
    )
