"""Registers kube-throttler, and the findings about CPU throttling."""

from ullage.registry import Feature
from ullage.throttle.controller import write_throttle_statuses
from ullage.throttle.findings import throttle_findings
from ullage.throttle.kinds import KINDS
from ullage.throttle.pod_check import throttle_checks

THROTTLES = Feature(
    "Throttles",
    kinds=KINDS,
    pod_checks=throttle_checks,
    findings=throttle_findings,
    write_statuses=write_throttle_statuses,
)
