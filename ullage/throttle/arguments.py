"""The arguments of the kube-throttler plugin in a scheduler's configuration, with its defaults and error messages."""

import os
from collections.abc import Mapping
from datetime import timedelta

import msgspec

from ullage.errors import UllageError
from ullage.model.record import Record

PLUGIN_NAME = "kube-throttler"
DEFAULT_RECONCILE_INTERVAL = timedelta(seconds=15)


class ThrottlerArguments(Record, frozen=True):
    """The configuration of one kube-throttler instance, with defaults applied."""

    name: str
    """The instance enforces the throttles whose `throttlerName` is this."""
    target_scheduler_name: str
    """The instance counts only the pods of this scheduler."""
    kubeconfig: str = ""
    """The path of a kubeconfig file. If it is empty, the in-cluster configuration is used."""
    reconcile_interval: timedelta = DEFAULT_RECONCILE_INTERVAL
    """How often temporary threshold overrides are checked."""
    workers: int = 0
    """The number of workers of each controller. A negative number starts none, so no status is ever written."""
    key_mutexes: int = 0


class _WireArguments(msgspec.Struct, rename=lambda name: name.replace("_", "")):
    """The arguments as they are written, with their keys in lower case."""

    name: str = ""
    target_scheduler_name: str = ""
    kubeconfig: str = ""
    reconcile_temporary_threshold_interval: int = 0
    """In nanoseconds."""
    controller_threadiness: int = msgspec.field(name="controllerthrediness", default=0)  # kube-throttler's spelling.
    num_key_mutex: int = 0


ARGUMENT_KEYS = frozenset(field.encode_name for field in msgspec.structs.fields(_WireArguments))
"""The keys that kube-throttler knows, in lower case."""


def decode_arguments(written: Mapping[str, object]) -> ThrottlerArguments:
    """Return the arguments with their defaults, or raise the error that would stop the scheduler from starting.

    As in Go, keys match in upper or lower case, and unknown keys are ignored.
    """
    fields = {key.lower(): value for key, value in written.items() if value is not None}
    try:
        wire = msgspec.convert(fields, _WireArguments)
        interval = timedelta(microseconds=wire.reconcile_temporary_threshold_interval / 1000)
    except (msgspec.ValidationError, OverflowError) as error:
        raise UllageError(f"Failed to decode into {PLUGIN_NAME} PluginConfig: {error}") from None
    if not wire.name:
        raise UllageError("Name must not be empty")
    if not wire.target_scheduler_name:
        raise UllageError("TargetSchedulerName must not be empty")
    cores = os.cpu_count() or 1
    return ThrottlerArguments(
        name=wire.name,
        target_scheduler_name=wire.target_scheduler_name,
        kubeconfig=wire.kubeconfig,
        reconcile_interval=interval if wire.reconcile_temporary_threshold_interval else DEFAULT_RECONCILE_INTERVAL,
        workers=wire.controller_threadiness or cores,
        key_mutexes=wire.num_key_mutex if wire.num_key_mutex > 0 else cores,
    )


# Names from the first release.
Arguments = ThrottlerArguments
