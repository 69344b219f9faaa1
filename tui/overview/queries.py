"""The findings that the Overview lists under "Needs attention"."""

from tui.nodes.queries import NODE_ROOMS
from tui.pending.queries import DIAGNOSIS, pending_workloads_of
from tui.quotas.queries import QUOTA_STATES
from tui.shell.context import Query, ViewContext
from tui.throttles.queries import CPU_THROTTLING, THROTTLE_STATES
from ullage.triage.findings import Finding, findings


def _findings(context: ViewContext) -> list[Finding]:
    cpu_throttling = context.get(CPU_THROTTLING)
    return findings(
        context.snapshot,
        context.now,
        context.get(NODE_ROOMS),
        pending_workloads_of(context),
        context.get(THROTTLE_STATES),
        context.get(QUOTA_STATES),
        cpu_throttling or (),
    )


def _findings_inputs(context: ViewContext) -> list[object]:
    return [
        context.get(DIAGNOSIS),
        context.clock_tick(),
        context.snapshot,
        context.get(THROTTLE_STATES),
        context.get(QUOTA_STATES),
        context.get(CPU_THROTTLING),
    ]


FINDINGS = Query(_findings, _findings_inputs)
"""Everything that needs attention, the worst first."""
