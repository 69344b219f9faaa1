"""The DeviceClass kind, with its record and its decoder."""

from msgspec import field

from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.wire import ObjectMeta, WireStruct, object_fields


class DeviceClass(Object, frozen=True):
    """A class of devices that pods can claim."""

    extended_resource: str
    """The resource, such as `nvidia.com/gpu`, whose requests it serves on nodes that don't list it. It may be empty."""


class _Spec(WireStruct):
    extended_resource_name: str = ""


class _WireDeviceClass(WireStruct):
    metadata: ObjectMeta
    spec: _Spec = field(default_factory=_Spec)


def _decode_device_class(wire: _WireDeviceClass) -> DeviceClass:
    return DeviceClass(*object_fields(wire.metadata, namespaced=False), wire.spec.extended_resource_name)


DEVICE_CLASS = Kind(
    "deviceclasses.resource.k8s.io",
    name="DeviceClass",
    group="resource.k8s.io",
    versions=("v1", "v1beta2", "v1beta1"),
    plural="deviceclasses",
    decode=_decode_device_class,
    namespaced=False,
    if_missing="Ullage can't tell whether a pod fits if it requests a device that no node lists",
)
