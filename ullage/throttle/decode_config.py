"""Finds kube-throttler's arguments in a ConfigMap, and keeps nothing else of it."""

from collections.abc import Iterator

from ullage.errors import UllageError
from ullage.files.documents import split_documents
from ullage.model.throttle import SchedulerConfig, SchedulerProfile
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, decode, object_fields
from ullage.throttle.arguments import PLUGIN_NAME


class _Point(WireStruct):
    enabled: tuple[NameReference, ...] = ()


class _PluginConfig(NameReference):
    args: dict[str, object] = {}


class _Profile(WireStruct):
    scheduler_name: str = "default-scheduler"
    plugins: dict[str, _Point] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()


class _Configuration(WireStruct):
    profiles: tuple[_Profile, ...] = ()


class WireConfigMap(WireStruct):
    metadata: ObjectMeta
    data: dict[str, object] = {}


def decode_scheduler_config(wire: WireConfigMap) -> SchedulerConfig:
    texts = (text for text in wire.data.values() if isinstance(text, str) and "KubeSchedulerConfiguration" in text)
    profiles = tuple(profile for text in texts for profile in _profiles(text))
    return SchedulerConfig(*object_fields(wire.metadata, namespaced=True), profiles)


def _profiles(text: str) -> Iterator[SchedulerProfile]:
    try:
        found = [decode(document, _Configuration) for _, document in split_documents("", text.encode())]
    except (UllageError, ValueError):
        return  # A text that only mentions the kind.
    for profile in (profile for configuration in found for profile in configuration.profiles):
        points = (profile.plugins.get(point, _Point()) for point in ("multiPoint", "preFilter"))
        if any(plugin.name == PLUGIN_NAME for point in points for plugin in point.enabled):
            arguments = next((entry.args for entry in profile.plugin_config if entry.name == PLUGIN_NAME), {})
            yield SchedulerProfile(profile.scheduler_name, arguments)
