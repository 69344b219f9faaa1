"""Changes to quotas, throttles and the clock. Each raises ValueError for text that it can't use."""

from msgspec.structs import replace

from ullage.model.clock import parse_time
from ullage.model.duration import parse_timedelta
from ullage.model.quantity import parse_quantity
from ullage.model.quota import Quota
from ullage.model.resources import PODS, Amounts
from ullage.model.throttle import Throttle
from ullage.model.wording import did_you_mean, join_some
from ullage.quota.aaq.setup import managed_quota_name
from ullage.quota.audit import quota_counter
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.status import quota_states
from ullage.throttle.threshold import computed_status, is_active
from ullage.whatif.plan import WhatIfPlan


def subject_and_amounts(text: str) -> tuple[str, Amounts]:
    subject, _, listed = text.partition(":")
    pairs = [item.partition("=") for item in listed.split(",")]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise ValueError("it needs a colon, and then amounts such as cpu=2,memory=4Gi")
    amounts = {name.strip(): parse_quantity(size) for name, _, size in pairs}
    if min(amounts.values()) < 0:
        raise ValueError("an amount can't be negative")
    return subject.strip(), amounts


def set_quota(plan: WhatIfPlan, text: str) -> None:
    name, limits = subject_and_amounts(text)
    quotas = [state.quota for state in quota_states(plan.snapshot)]
    found = [
        one for one in quotas if name.lstrip("/") in (one.key.lstrip("/"), f"{one.short_kind}/{one.key.lstrip('/')}")
    ]
    if found[1:]:
        raise ValueError(f"say which: {join_some(f'{one.short_kind}/{one.key}' for one in found)}")
    if not found:
        known = (one.key.lstrip("/") for one in quotas)
        raise ValueError(
            plan.snapshot.sync_status(RESOURCE_QUOTA).problem or f"there is no quota {name}{did_you_mean(name, known)}"
        )
    (quota,) = found
    plan.cautions += _new_limits(quota.name, limits, quota.hard)
    plan.store.put(quota.kind, [_limited(plan, quota, limits)])
    if quota.is_aaq and (
        managed := plan.snapshot.index(RESOURCE_QUOTA).get(quota.namespace, managed_quota_name(quota))
    ):
        mirrored = {key: size for key, size in limits.items() if key in managed.hard}
        plan.store.put(RESOURCE_QUOTA, [_limited(plan, managed, mirrored)])
    plan.namespaces_to_retry.add(quota.namespace)


def _new_limits(name: str, limits: Amounts, known: Amounts) -> list[str]:
    """A misspelt key would otherwise change nothing, unnoticed."""
    new = [key for key in limits if key not in known]
    return [f"{join_some(new)} is a new limit of {name}, beside its {join_some(known, 6) or 'none'}"] * bool(new)


def _limited(plan: WhatIfPlan, quota: Quota, limits: Amounts) -> Quota:
    changed = replace(quota, hard={**quota.hard, **limits}, enforced={**(quota.enforced or quota.hard), **limits})
    if limits.keys() <= quota.used.keys():
        return changed
    counted = quota_counter(plan.explainer.assumptions)(plan.snapshot.with_record(quota.kind, changed), plan.now)
    return replace(changed, used={**(counted.recount(changed).used or {}), **quota.used})


def set_throttle(plan: WhatIfPlan, text: str) -> None:
    name, limits = subject_and_amounts(text)
    throttles = {throttle.key.lstrip("/"): throttle for throttle in plan.snapshot.throttles}
    if not (throttle := throttles.get(name.lstrip("/"))):
        raise ValueError(f"there is no throttle {name}{did_you_mean(name, throttles)}")
    if any(is_active(override, plan.now) for override in throttle.overrides):
        plan.cautions.append(f"an override of {throttle.name} is in force, and hides the new threshold until it ends")
    limits = {PODS if key == "pod" else key: size for key, size in limits.items()}
    plan.cautions += _new_limits(throttle.name, limits, throttle.threshold)
    _enforce(plan, replace(throttle, threshold={**throttle.threshold, **limits}))
    plan.namespaces_to_retry.add(throttle.namespace)


def move_clock(plan: WhatIfPlan, text: str) -> None:
    text = text.strip()[:100]
    if text[:4].isdecimal() and "-" in text:
        plan.now = parse_time(text.upper().replace(" ", "T"))
    else:
        plan.now += parse_timedelta(text)
    for throttle in plan.snapshot.throttles:
        if throttle.overrides and _enforce(plan, throttle):
            plan.namespaces_to_retry.add(throttle.namespace)


def _enforce(plan: WhatIfPlan, throttle: Throttle) -> bool:
    """Write the status that its controller would. Says whether the threshold has moved."""
    old = throttle.status
    status = old and computed_status(throttle, old.used, plan.now)
    plan.store.put(throttle.kind, [replace(throttle, status=status)])
    return bool(old and status and old.threshold != status.threshold)
