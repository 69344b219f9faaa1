"""Stands in for the DynamicResources plugin. It has no filter, and reports the pods that the real one might stop."""

from collections.abc import Iterator

from ullage.devices.kinds import DEVICE_CLASS
from ullage.model.pod import Pod
from ullage.model.resources import KATALYST_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.model.unread import why_unread
from ullage.scheduling.plugin import SchedulerPlugin

_NOT_MODELLED = "dynamic resource allocation is not modelled"
_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
"""A pod can request the devices of any class as a resource with this prefix and the name of the class."""


def not_evaluated(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Report the pod's device claims. They can only rule out more nodes."""
    if claims := pod.spec.resource_claims:
        yield f"its device claims ({', '.join(claims)}): {_NOT_MODELLED}"


def missing_inputs(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Report each requested resource that a DeviceClass may serve. A node may have it without listing it."""
    for resource, amount in pod.requests.items():
        if amount and "/" in resource and resource not in KATALYST_RESOURCES:
            for why in _why_nodes_may_not_list(snapshot, pod, resource):
                yield f"which nodes have {resource} free: {why}"


def _why_nodes_may_not_list(snapshot: Snapshot, pod: Pod, resource: str) -> Iterator[str]:
    names = [record.name for record in snapshot.index(DEVICE_CLASS) if record.extended_resource == resource]
    if resource.startswith(_CLASS_PREFIX):
        names.append(resource.removeprefix(_CLASS_PREFIX))
    if names:
        yield f"DeviceClass {min(names)} serves it, and {_NOT_MODELLED}"
        return
    if snapshot.sync_status(DEVICE_CLASS).has_data:
        return
    # Without the classes, the status of a pod that has such a device shows that one exists.
    is_listed = any(resource in node.allocatable for node in snapshot.nodes.values())
    witnesses = [pod] if is_listed else snapshot.by_node
    if any(other.device_resources and resource in other.device_resources for other in witnesses):
        yield f"a DeviceClass serves it, and {_NOT_MODELLED}"
    elif not is_listed:
        yield from (f"no node lists it, and {why}" for why in why_unread(snapshot, [DEVICE_CLASS]))


PLUGIN = SchedulerPlugin("DynamicResources", not_evaluated=not_evaluated, missing_inputs=missing_inputs)
