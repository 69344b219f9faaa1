"""The `quota`, `throttle` and `clock` verbs."""

from msgspec.structs import replace

from ullage.model.clock import parse_time
from ullage.model.duration import parse_timedelta
from ullage.model.quota import Quota
from ullage.model.resources import PODS, Amounts
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.model.wording import did_you_mean, join_some
from ullage.quota.aaq.setup import managed_quota_name
from ullage.quota.audit import quota_counter
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.status import quota_states
from ullage.throttle.threshold import computed_status, is_active
from ullage.whatif.parsing import parse_subject_and_amounts
from ullage.whatif.plan import WhatIfPlan


def set_quota(plan: WhatIfPlan, text: str) -> None:
    name, limits = parse_subject_and_amounts(text)
    quota = _quota_named(plan.snapshot, name.lstrip("/"))
    _mention_new_keys(plan, quota.name, limits, quota.hard)
    plan.store.put(quota.kind, [_with_limits(plan, quota, limits)])
    managed = plan.snapshot.index(RESOURCE_QUOTA).get(quota.namespace, managed_quota_name(quota))
    if quota.is_aaq and managed:  # AAQ copies some of its limits into a ResourceQuota.
        copied = {key: limit for key, limit in limits.items() if key in managed.hard}
        plan.store.put(RESOURCE_QUOTA, [_with_limits(plan, managed, copied)])
    plan.namespaces_to_retry.add(quota.namespace)


def _quota_named(snapshot: Snapshot, name: str) -> Quota:
    quotas = {(state.quota.short_kind, state.quota.key.lstrip("/")): state.quota for state in quota_states(snapshot)}
    matches = [quota for (kind, key), quota in quotas.items() if name in (key, f"{kind}/{key}")]
    if len(matches) > 1:
        choices = join_some(f"{quota.short_kind}/{quota.key}" for quota in matches)
        raise ValueError(f"several quotas have that name; say which: {choices}")
    if not matches:
        unknown = f"there is no quota {name}{did_you_mean(name, (key for _, key in quotas))}"
        raise ValueError(snapshot.sync_status(RESOURCE_QUOTA).problem or unknown)
    return matches[0]


def _with_limits(plan: WhatIfPlan, quota: Quota, limits: Amounts) -> Quota:
    """Return the quota with other limits, and with the usage counted for any key that is new."""
    changed = replace(quota, hard={**quota.hard, **limits}, enforced={**(quota.enforced or quota.hard), **limits})
    if limits.keys() <= quota.used.keys():
        return changed
    audit = quota_counter(plan.explainer.assumptions)(plan.snapshot.with_record(quota.kind, changed), plan.now)
    return replace(changed, used={**(audit.recount(changed).used or {}), **quota.used})


def set_throttle(plan: WhatIfPlan, text: str) -> None:
    name, limits = parse_subject_and_amounts(text)
    throttles = {throttle.key.lstrip("/"): throttle for throttle in plan.snapshot.throttles}
    throttle = throttles.get(name.lstrip("/"))
    if throttle is None:
        raise ValueError(f"there is no throttle {name}{did_you_mean(name, throttles)}")
    if any(is_active(override, plan.now) for override in throttle.overrides):
        plan.add_caution(f"an override of {throttle.name} is in force, and hides the new threshold until it ends")
    limits = {PODS if key == "pod" else key: limit for key, limit in limits.items()}  # The CRD spells it `pod`.
    _mention_new_keys(plan, throttle.name, limits, throttle.threshold)
    changed = _with_current_status(plan, replace(throttle, threshold={**throttle.threshold, **limits}))
    plan.store.put(throttle.kind, [changed])
    plan.namespaces_to_retry.add(throttle.namespace)


def move_clock(plan: WhatIfPlan, text: str) -> None:
    """Move to a time or by a duration. That matters to throttles with temporary overrides."""
    text = text.strip()[:100]
    starts_with_year = text[:4].isdecimal() and "-" in text
    plan.now = parse_time(text.upper().replace(" ", "T")) if starts_with_year else plan.now + parse_timedelta(text)
    for throttle in plan.snapshot.throttles:
        if throttle.overrides:
            later = _with_current_status(plan, throttle)
            plan.store.put(throttle.kind, [later])
            if throttle.status and later.status and later.status.threshold != throttle.status.threshold:
                plan.namespaces_to_retry.add(throttle.namespace)


def _with_current_status(plan: WhatIfPlan, throttle: Throttle) -> Throttle:
    """Return the throttle with the status that its controller would write at the plan's time."""
    if throttle.status is None:
        return throttle
    return replace(throttle, status=computed_status(throttle, throttle.status.used, plan.now))


def _mention_new_keys(plan: WhatIfPlan, name: str, limits: Amounts, existing: Amounts) -> None:
    """Add a caution for keys that the object does not limit yet. A misspelt key would otherwise go unnoticed."""
    if new_keys := [key for key in limits if key not in existing]:
        plan.add_caution(
            f"{join_some(new_keys)} is a new limit of {name}; it now limits {join_some(existing, 6) or 'nothing'}"
        )
