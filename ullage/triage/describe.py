"""An explanation in words, link by link. The console and the commands show the same lines."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from ullage.model.limits import Shortfall
from ullage.model.wording import format_amount, join_some, pluralize, short_limit_name
from ullage.quota.admission import AdmissionVerdict
from ullage.scheduling.preemption import PreemptionResult
from ullage.triage.explanation import Explanation
from ullage.triage.obstacle import Obstacle


class LineMark(Enum):
    PASSES = "✔"
    STOPS = "✖"
    UNKNOWN = "?"
    NOTE = ""


class ExplanationLine(NamedTuple):
    name: str
    mark: LineMark
    text: str


def explanation_lines(explanation: Explanation) -> Iterator[ExplanationLine]:
    """Admission, gates, throttles and nodes, in that order; then what qualifies them."""
    if explanation.node:
        yield ExplanationLine("Node", LineMark.PASSES, explanation.node)
        if explanation.obstacle is Obstacle.START:
            yield ExplanationLine("Start", LineMark.STOPS, explanation.cause)
        return
    yield from _before_nodes(explanation)
    yield from _nodes(explanation)
    if explanation.differs_from_scheduler:
        compared = "differs; it may be older" if explanation.nodes else "is all there is to go by"
        yield ExplanationLine(
            "Scheduler", LineMark.NOTE, f"{explanation.scheduler_message} (Its last message {compared}.)"
        )
        if explanation.summary:
            yield ExplanationLine("Expected", LineMark.NOTE, explanation.summary)
    yield from (ExplanationLine("Unknown", LineMark.UNKNOWN, doubt) for doubt in explanation.not_evaluated)
    yield from (ExplanationLine("Note", LineMark.NOTE, caveat) for caveat in explanation.cautions)


def _before_nodes(explanation: Explanation) -> Iterator[ExplanationLine]:
    verdict, refusal = explanation.admission, explanation.refusal
    if verdict is AdmissionVerdict.FORBIDDEN and refusal:
        yield ExplanationLine("Admission", LineMark.STOPS, refusal.message)
    else:
        yield ExplanationLine(
            "Admission", LineMark.PASSES if verdict else LineMark.UNKNOWN, "" if verdict else "not known"
        )
    if verdict is AdmissionVerdict.GATED and refusal:
        yield ExplanationLine("Gates", LineMark.STOPS, refusal.message)
    elif explanation.pod:
        yield ExplanationLine(
            "Gates", LineMark.PASSES, "AAQ would lift its gate now" if verdict is AdmissionVerdict.RELEASED else ""
        )
    for check in explanation.holding:
        figures = (_figures(entry) for entry in check.shortfalls)
        yield ExplanationLine(
            "Throttles", LineMark.STOPS, f"{check.throttle.key.lstrip('/')}: {', '.join(figures) or check.cause}"
        )
    if explanation.pod and not explanation.holding:
        yield ExplanationLine("Throttles", LineMark.PASSES, "")


def _figures(entry: Shortfall) -> str:
    wanted, used, limit = (format_amount(entry.resource, size) for size in (entry.wanted, entry.used, entry.limit))
    return f"{short_limit_name(entry.resource)}: wants {wanted}, {used} of {limit} used"


def _nodes(explanation: Explanation) -> Iterator[ExplanationLine]:
    if not (nodes := explanation.nodes):
        yield ExplanationLine("Nodes", LineMark.UNKNOWN, "not evaluated")
        return
    attempt = nodes.result
    account = ", ".join(f"{number:,} {label}" for label, number in nodes.ranking.node_counts)
    if attempt.own_pre_filter_message or not account:
        yield ExplanationLine("Nodes", LineMark.STOPS, attempt.own_pre_filter_message or "there are none")
        return
    mark = LineMark.UNKNOWN if not nodes.trusted else LineMark.PASSES if attempt.feasible.any() else LineMark.STOPS
    yield ExplanationLine("Nodes", mark, f"of {len(attempt.node_table):,}: {account}")
    if outcome := nodes.preemption:
        yield ExplanationLine("Preemption", LineMark.NOTE, preemption_text(outcome))


def preemption_text(outcome: PreemptionResult) -> str:
    if outcome.under_way:
        return f"is under way: it waits for {join_some(pod.key for pod in outcome.under_way)} to end"
    if not outcome.choices:
        return f"can't help: {outcome.why_not}"
    choice = outcome.choices[0]
    victims = (
        f"{pluralize(len(choice.victims), 'pod')} from {choice.node}: {join_some(pod.key for pod in choice.victims)}"
    )
    budgets = f"; that breaks a disruption budget for {choice.over_budget}" if choice.over_budget else ""
    elsewhere = "; it may pick another node" if outcome.sampled or outcome.choices[1:] else ""
    return f"would evict {victims}{budgets}{elsewhere}"
