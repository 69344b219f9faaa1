"""Checks the objects of a manifest, other than its pods, against quotas on storage and on the number of objects.

An object that exists already is not charged again. Where that can't be told, both cases are followed: the answer is
yes if the object fits even as a new one, no if it can't fit either way, and otherwise not known.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ullage.model.manifest_object import ManifestObject, ObjectLookup
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.model.unread import why_unread
from ullage.model.wording import join_some
from ullage.quota.aaq.setup import managed_quota_name
from ullage.quota.checks import AdmissionRefusal, check_limits, with_charge
from ullage.quota.claim_admission import claim_size_error
from ullage.quota.kinds import AAQ_QUOTA, RESOURCE_QUOTA
from ullage.sources.store import Store


class ObjectCharge(NamedTuple):
    """What applying one object adds to the usage of quotas."""

    target: ManifestObject
    usage: Amounts
    is_certain: bool
    """False if the object may exist already, and so may add nothing."""
    owner: str = ""
    """The name of the workload whose controller creates the object, if the manifest does not have it itself."""

    @property
    def description(self) -> str:
        target = self.target
        if self.owner:
            return f"a new {target.kind} for {target.namespace}/{self.owner}"
        return f"{target.kind} {target.key}"


class RefusedObject(NamedTuple):
    """An object that the API server would not create or update."""

    charge: ObjectCharge
    refusal: AdmissionRefusal

    def __str__(self) -> str:
        return f"{self.charge.description} is refused: {self.refusal.cause}"


@dataclass
class ObjectVerdicts:
    """What quotas and LimitRanges say about the objects of a manifest."""

    refused: list[RefusedObject] = field(default_factory=list)
    not_evaluated: list[str] = field(default_factory=list)


def admit_objects(store: Store, charges: Sequence[ObjectCharge], has_object: ObjectLookup) -> ObjectVerdicts:
    """Apply objects in turn, and charge the store's quotas for those that are admitted."""
    verdicts = ObjectVerdicts()
    by_namespace: dict[str, list[ObjectCharge]] = defaultdict(list)
    for charge in charges:
        by_namespace[charge.target.namespace].append(charge)
    for namespace, namespace_charges in by_namespace.items():
        snapshot = store.snapshot()
        admission = _ObjectAdmission(snapshot, namespace, has_object)
        for charge in namespace_charges:
            if refusal := admission.admit(charge):
                verdicts.refused.append(RefusedObject(charge, refusal))
        verdicts.not_evaluated += why_unread(snapshot, [RESOURCE_QUOTA], namespace)
        verdicts.not_evaluated += admission.not_evaluated()
        store.put(RESOURCE_QUOTA, admission.quotas)
    return verdicts


class _ObjectAdmission:
    """Admission of objects to one namespace."""

    def __init__(self, snapshot: Snapshot, namespace: str, has_object: ObjectLookup) -> None:
        self._snapshot = snapshot
        self._namespace = namespace
        self._has_object = has_object
        self.quotas = [quota for quota in snapshot.index(RESOURCE_QUOTA).by_name(namespace) if not quota.scopes]
        """The quotas, with what the admitted objects surely add. A quota with scopes does not count these objects."""
        self._usage_before = {key: used for quota in self.quotas for key, used in quota.used.items()}
        self._possible_usage: Counter[str] = Counter()
        """What the objects that may exist would add if they were all new."""
        self._uncertain: list[ObjectCharge] = []
        self._charged_keys: set[str] = set()

    def admit(self, charge: ObjectCharge) -> AdmissionRefusal | None:
        """Return why the object is surely refused, or else charge it."""
        record = charge.target.record
        if isinstance(record, PersistentVolumeClaim) and (error := claim_size_error(self._snapshot, record)):
            return AdmissionRefusal(error)
        self._charged_keys.update(charge.usage)
        usage = {key: amount for key, amount in charge.usage.items() if key in self._usage_before}
        is_new = self._is_new(charge, usage) if usage else False
        if is_new is None:
            self._possible_usage.update(usage)
            self._uncertain.append(charge)
        elif is_new:
            for quota in self.quotas:
                if refusal := check_limits(quota, usage):
                    return refusal
            self.quotas = [with_charge(quota, usage) for quota in self.quotas]
        return None

    def _is_new(self, charge: ObjectCharge, usage: Amounts) -> bool | None:
        if charge.is_certain:
            return True
        # No more objects can exist already than the quota has counted.
        if any(self._possible_usage[key] >= self._usage_before[key] for key in usage if _is_count(key, charge)):
            return True
        if not any(self._usage_before[key] for key in usage):
            return True
        exists = self._has_object(charge.target) if charge.target.name else None
        if exists is None:
            return None
        if exists and charge.target.record:  # How much it is charged now is still not known.
            return None
        return not exists

    def not_evaluated(self) -> Iterator[str]:
        """Yield each quota that may refuse one of the objects that were admitted."""
        for quota in self.quotas:
            if uncounted := sorted(self._charged_keys & quota.enforced.keys() - quota.used.keys()):
                yield f"quota {quota.name} limits {join_some(uncounted)}, and how much of that is used is not known"
            highest = total([quota.used, self._possible_usage])
            exceeded = {key for key, limit in quota.enforced.items() if highest.get(key, 0) > limit}
            if names := [charge.description for charge in self._uncertain if exceeded & charge.usage.keys()]:
                yield f"whether the cluster has {join_some(names)} already: if not, quota {quota.name} is exceeded"
        for quota in self._unmodelled_quotas():
            if keys := sorted(self._charged_keys & quota.hard.keys()):
                yield f"quota {quota.name} also limits {join_some(keys)}"

    def _unmodelled_quotas(self) -> Iterator[Quota]:
        """Yield the quotas with scopes, and those that AAQ has not yet copied into a ResourceQuota."""
        resource_quotas = self._snapshot.index(RESOURCE_QUOTA).group(self._namespace)
        yield from (quota for quota in resource_quotas.values() if is_for_attributes_class(quota))
        for quota in self._snapshot.index(AAQ_QUOTA).by_name(self._namespace):
            if managed_quota_name(quota) not in resource_quotas:
                yield quota


def is_for_attributes_class(quota: Quota) -> bool:
    """Return whether the quota counts only the claims of some VolumeAttributesClasses, which Ullage does not read."""
    return any(scope.key == "VolumeAttributesClass" for scope in quota.scopes)


def _is_count(key: str, charge: ObjectCharge) -> bool:
    return key.startswith("count/") or key == charge.target.plural
