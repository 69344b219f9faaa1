"""A scenario's changes, and then its questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ullage.model.pod import Pod
from ullage.whatif import workloads
from ullage.whatif.copies import Copies, count_copies
from ullage.whatif.fork import Fork, blamed, unwatched
from ullage.whatif.outcome import Outcome, provisos
from ullage.whatif.plan import Hitch, Plan
from ullage.whatif.scenario import Scenario, is_file
from ullage.whatif.settling import Watch
from ullage.whatif.stranded import Stranded, stranded
from ullage.whatif.survival import Survey, survey


@dataclass(frozen=True, eq=False)
class Answer:
    outcome: Outcome
    copies: Sequence[Copies]
    surveys: Sequence[Survey]

    @property
    def fits(self) -> bool | None:
        """The changes fit, there is room for a copy, and every loss is survived."""
        roomy = (one.number != 0 and (None if one.not_evaluated else True) for one in self.copies)
        verdicts = {self.outcome.fits, *roomy, *(one.survives for one in self.surveys)}
        return False if False in verdicts else None if None in verdicts else True

    @property
    def verdicts(self) -> list[str]:
        """Where nothing moved, the questions' alone."""
        outcome, asked = self.outcome, [str(one) for one in (*self.copies, *self.surveys)]
        return (
            asked
            if asked and outcome.fits and not (outcome.placed or outcome.nodes_added or provisos(outcome.hitches))
            else [outcome.verdict, *asked]
        )

    @property
    def cautions(self) -> list[str]:
        return list(dict.fromkeys(one.text for one in self._hitches if not one.fatal))

    @property
    def has_provisos(self) -> bool:
        return any(one.proviso for one in self._hitches)

    @property
    def _hitches(self) -> list[Hitch]:
        return [*self.outcome.hitches, *(hitch for one in self.surveys for hitch in one.hitches)]

    @cached_property
    def stranded(self) -> list[Stranded]:
        return stranded(self.outcome)

    @property
    def not_evaluated(self) -> list[str]:
        parts = [
            self.outcome.not_evaluated,
            *(one.not_evaluated for one in self.copies),
            *(one.not_evaluated for one in self.surveys),
        ]
        return list(dict.fromkeys(text for part in parts for text in part))


def answer(fork: Fork, scenario: Scenario, watch: Watch = unwatched) -> Answer:
    plan, copied, domains = fork.plan(scenario), [], []
    for change in (change for change in dict.fromkeys(scenario) if change.enabled):
        with blamed(change):
            if change.verb == "max-copies":
                copied.append(_parts(fork, plan, change.text))
            elif change.verb == "survive":
                if (domain := change.text.strip().lower().removesuffix("s")) not in ("node", "zone"):
                    raise ValueError("it takes node or zone")
                domains.append(domain)
    outcome = fork.play(plan, watch)
    copies = [count_copies(outcome.judge, parts, watch) for parts in copied]
    return Answer(
        outcome, copies, [survey(Fork(outcome.after, plan.now, fork.assumptions), one, watch) for one in domains]
    )


def _parts(fork: Fork, plan: Plan, text: str) -> list[tuple[Pod, int]]:
    """A copy of one workload is one more pod; of several, all their pods."""
    if text.count("/") == 2 and not is_file(text):
        return [(workloads.one_more(plan, text), 1)]
    workloads.apply_rules(plan, manifests := fork.manifests(text))
    if any(proposal.kind == "DaemonSet" for proposal in manifests.proposals):
        raise ValueError("a DaemonSet has no number of copies")
    several = bool(manifests.proposals[1:])
    return [(workloads.template_of(plan, one)[1], one.replicas or 1 if several else 1) for one in manifests.proposals]
