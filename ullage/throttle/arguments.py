"""The plugin's arguments, with kube-throttler's defaults and errors."""

import os
from collections.abc import Mapping
from datetime import timedelta

import msgspec

from ullage.errors import UllageError
from ullage.model.record import Record

PLUGIN_NAME = "kube-throttler"
DEFAULT_RECONCILE_INTERVAL = timedelta(seconds=15)


class ThrottlerArguments(Record, frozen=True):
    name: str
    target_scheduler_name: str
    kubeconfig: str = ""
    """Empty is in-cluster."""
    reconcile_interval: timedelta = DEFAULT_RECONCILE_INTERVAL
    workers: int = 0
    """For each controller. A negative number starts none, so that no status is ever written."""
    key_mutexes: int = 0


class _Written(msgspec.Struct, rename=lambda name: name.replace("_", "")):
    name: str = ""
    target_scheduler_name: str = ""
    kubeconfig: str = ""
    reconcile_temporary_threshold_interval: int = 0
    controller_threadiness: int = msgspec.field(name="controllerthrediness", default=0)
    num_key_mutex: int = 0


ARGUMENT_KEYS = frozenset(field.encode_name for field in msgspec.structs.fields(_Written))


def decode_arguments(written: Mapping[str, object]) -> ThrottlerArguments:
    """Keys match in any case, and unknown ones are ignored, as in Go."""
    try:
        given = msgspec.convert({key.lower(): value for key, value in written.items() if value is not None}, _Written)
        interval = timedelta(microseconds=given.reconcile_temporary_threshold_interval / 1000)
    except (msgspec.ValidationError, OverflowError) as error:
        raise UllageError(f"Failed to decode into {PLUGIN_NAME} PluginConfig: {error}") from None
    if not given.name:
        raise UllageError("Name must not be empty")
    if not given.target_scheduler_name:
        raise UllageError("TargetSchedulerName must not be empty")
    cores = os.cpu_count() or 1
    return ThrottlerArguments(
        given.name,
        given.target_scheduler_name,
        given.kubeconfig,
        interval if given.reconcile_temporary_threshold_interval else DEFAULT_RECONCILE_INTERVAL,
        given.controller_threadiness or cores,
        given.num_key_mutex if given.num_key_mutex > 0 else cores,
    )


# Names from the first release.
Arguments = ThrottlerArguments
