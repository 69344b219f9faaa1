"""A scenario's changes, and then its questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ullage import compat
from ullage.model.pod import Pod
from ullage.whatif import workloads
from ullage.whatif.copies import Copies, count_copies
from ullage.whatif.fork import Fork, error_context, no_progress
from ullage.whatif.outcome import WhatIfOutcome, verdict_suffix
from ullage.whatif.placement import ProgressCallback
from ullage.whatif.plan import Caution, WhatIfPlan
from ullage.whatif.scenario import Scenario, is_file
from ullage.whatif.stranded import StrandedWorkload, stranded
from ullage.whatif.survival import FailureReport, simulate_failures


@dataclass(frozen=True, eq=False)
class WhatIfAnswer:
    outcome: WhatIfOutcome
    copies: Sequence[Copies]
    failure_reports: Sequence[FailureReport]

    @property
    def fits(self) -> bool | None:
        """The changes fit, there is room for a copy, and every loss is survived."""
        roomy = (one.number != 0 and (None if one.not_evaluated else True) for one in self.copies)
        verdicts = {self.outcome.fits, *roomy, *(one.survives for one in self.failure_reports)}
        return False if False in verdicts else None if None in verdicts else True

    @property
    def verdicts(self) -> list[str]:
        """Where nothing moved, the questions' alone."""
        outcome, asked = self.outcome, [str(one) for one in (*self.copies, *self.failure_reports)]
        return (
            asked
            if asked
            and outcome.fits
            and not (outcome.placed or outcome.nodes_added or verdict_suffix(outcome.all_cautions))
            else [outcome.verdict, *asked]
        )

    @property
    def cautions(self) -> list[str]:
        return list(dict.fromkeys(one.text for one in self._hitches if not one.fatal))

    @property
    def has_verdict_suffix(self) -> bool:
        return any(one.verdict_suffix for one in self._hitches)

    @property
    def _hitches(self) -> list[Caution]:
        return [*self.outcome.all_cautions, *(hitch for one in self.failure_reports for hitch in one.all_cautions)]

    @cached_property
    def stranded(self) -> list[StrandedWorkload]:
        return stranded(self.outcome)

    @property
    def not_evaluated(self) -> list[str]:
        parts = [
            self.outcome.not_evaluated,
            *(one.not_evaluated for one in self.copies),
            *(one.not_evaluated for one in self.failure_reports),
        ]
        return list(dict.fromkeys(text for part in parts for text in part))


def answer(fork: Fork, scenario: Scenario, watch: ProgressCallback = no_progress) -> WhatIfAnswer:
    plan, copied, domains = fork.plan(scenario), [], []
    for change in (change for change in dict.fromkeys(scenario) if change.enabled):
        with error_context(change):
            if change.verb == "max-copies":
                copied.append(_parts(fork, plan, change.text))
            elif change.verb == "survive":
                if (domain := change.text.strip().lower().removesuffix("s")) not in ("node", "zone"):
                    raise ValueError("it takes node or zone")
                domains.append(domain)
    outcome = fork.play(plan, watch)
    copies = [count_copies(outcome.explainer, parts, watch) for parts in copied]
    return WhatIfAnswer(
        outcome,
        copies,
        [simulate_failures(Fork(outcome.after, plan.now, fork.assumptions), one, watch) for one in domains],
    )


def _parts(fork: Fork, plan: WhatIfPlan, text: str) -> list[tuple[Pod, int]]:
    """A copy of one workload is one more pod; of several, all their pods."""
    if text.count("/") == 2 and not is_file(text):
        return [(workloads.one_more(plan, text), 1)]
    workloads.apply_rules(plan, manifests := fork.manifests(text))
    if any(proposal.kind == "DaemonSet" for proposal in manifests.workloads):
        raise ValueError("a DaemonSet has no number of copies")
    several = bool(manifests.workloads[1:])
    return [(workloads.template_of(plan, one)[1], one.replicas or 1 if several else 1) for one in manifests.workloads]


# Names from the first release.
Answer = WhatIfAnswer
compat.keep_old_attributes(WhatIfAnswer, has_provisos="has_verdict_suffix", surveys="failure_reports")
