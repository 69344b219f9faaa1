"""Decodes a scheduler's ConfigMap. Only the profiles that enable kube-throttler are kept, with its arguments."""

from collections.abc import Iterator

from ullage.errors import UllageError, log_exception
from ullage.files.documents import split_documents
from ullage.model.throttle import SchedulerConfig, SchedulerProfile
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, decode, object_fields
from ullage.throttle.arguments import PLUGIN_NAME


class _PluginSet(WireStruct):
    enabled: tuple[NameReference, ...] = ()


class _PluginConfig(NameReference):
    args: dict[str, object] = {}


class _Profile(WireStruct):
    scheduler_name: str = "default-scheduler"
    plugins: dict[str, _PluginSet] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()


class _SchedulerConfiguration(WireStruct):
    profiles: tuple[_Profile, ...] = ()


class WireConfigMap(WireStruct):
    """A ConfigMap as the API server sends it."""

    metadata: ObjectMeta
    data: dict[str, object] = {}


def decode_scheduler_config(wire: WireConfigMap) -> SchedulerConfig:
    texts = (text for text in wire.data.values() if isinstance(text, str) and "KubeSchedulerConfiguration" in text)
    profiles = tuple(profile for text in texts for profile in _throttler_profiles(text))
    return SchedulerConfig(*object_fields(wire.metadata, namespaced=True), profiles)


def _throttler_profiles(text: str) -> Iterator[SchedulerProfile]:
    """Yield the profiles that enable kube-throttler, from the YAML of a KubeSchedulerConfiguration."""
    try:
        documents = split_documents("", text.encode())
        configurations = [decode(document, _SchedulerConfiguration) for _, document in documents]
    except (UllageError, ValueError) as error:
        # The text mentions the kind, but may be something else, such as a script.
        log_exception("reading a KubeSchedulerConfiguration from a ConfigMap", error)
        return
    for configuration in configurations:
        for profile in configuration.profiles:
            if _enables_throttler(profile):
                arguments = next((entry.args for entry in profile.plugin_config if entry.name == PLUGIN_NAME), {})
                yield SchedulerProfile(profile.scheduler_name, arguments)


def _enables_throttler(profile: _Profile) -> bool:
    plugin_sets = [profile.plugins.get(point, _PluginSet()) for point in ("multiPoint", "preFilter")]
    return any(plugin.name == PLUGIN_NAME for plugin_set in plugin_sets for plugin in plugin_set.enabled)
