"""Decodes a scheduler's ConfigMap. Only its extenders and the profiles that enable kube-throttler are kept."""

from collections.abc import Iterator

from ullage.errors import UllageError, log_exception
from ullage.files.documents import split_documents
from ullage.model.throttle import SchedulerConfig, SchedulerExtender, SchedulerProfile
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


class _ManagedResource(NameReference):
    ignored_by_scheduler: bool = False


class _Extender(WireStruct):
    filter_verb: str = ""
    managed_resources: tuple[_ManagedResource, ...] | None = None


class _SchedulerConfiguration(WireStruct):
    profiles: tuple[_Profile, ...] = ()
    extenders: tuple[_Extender, ...] | None = None


class WireConfigMap(WireStruct):
    """A ConfigMap as the API server sends it."""

    metadata: ObjectMeta
    data: dict[str, object] = {}


def decode_scheduler_config(wire: WireConfigMap) -> SchedulerConfig:
    texts = (text for text in wire.data.values() if isinstance(text, str) and "KubeSchedulerConfiguration" in text)
    configurations = [configuration for text in texts for configuration in _parse_configurations(text)]
    profiles = tuple(profile for configuration in configurations for profile in _throttler_profiles(configuration))
    extenders = tuple(extender for configuration in configurations for extender in _extenders(configuration))
    return SchedulerConfig(*object_fields(wire.metadata, namespaced=True), profiles, extenders)


def _parse_configurations(text: str) -> list[_SchedulerConfiguration]:
    try:
        return [decode(document, _SchedulerConfiguration) for _, document in split_documents("", text.encode())]
    except (UllageError, ValueError) as error:
        # The text mentions the kind, but may be something else, such as a script.
        log_exception("reading a KubeSchedulerConfiguration from a ConfigMap", error)
        return []


def _throttler_profiles(configuration: _SchedulerConfiguration) -> Iterator[SchedulerProfile]:
    for profile in configuration.profiles:
        if _enables_throttler(profile):
            arguments = next((entry.args for entry in profile.plugin_config if entry.name == PLUGIN_NAME), {})
            yield SchedulerProfile(profile.scheduler_name, arguments)


def _extenders(configuration: _SchedulerConfiguration) -> Iterator[SchedulerExtender]:
    schedulers = tuple(profile.scheduler_name for profile in configuration.profiles or [_Profile()])
    for extender in configuration.extenders or ():
        managed = extender.managed_resources or ()
        yield SchedulerExtender(
            schedulers,
            filters=bool(extender.filter_verb),
            managed_resources=tuple(resource.name for resource in managed),
            ignored_resources=tuple(resource.name for resource in managed if resource.ignored_by_scheduler),
        )


def _enables_throttler(profile: _Profile) -> bool:
    plugin_sets = [profile.plugins.get(point, _PluginSet()) for point in ("multiPoint", "preFilter")]
    return any(plugin.name == PLUGIN_NAME for plugin_set in plugin_sets for plugin in plugin_set.enabled)
