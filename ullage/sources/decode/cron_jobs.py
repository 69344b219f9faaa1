"""Decodes CronJobs. A CronJob wants no pods itself, so its record only names it, its owner and its suspension."""

from msgspec import field

from ullage.model.wire import ObjectMeta, WireStruct, object_fields
from ullage.model.workload import Workload


class _CronJobSpec(WireStruct):
    suspend: bool = False


class WireCronJob(WireStruct):
    """The fields of a CronJob that Ullage reads."""

    metadata: ObjectMeta
    spec: _CronJobSpec = field(default_factory=_CronJobSpec)


def decode_cron_job(wire: WireCronJob) -> Workload:
    return Workload(
        *object_fields(wire.metadata, namespaced=True),
        kind="CronJob",
        owner=max(wire.metadata.owner_references, key=lambda owner: owner.controller, default=None),
        suspended_pods=1 if wire.spec.suspend else 0,
    )
