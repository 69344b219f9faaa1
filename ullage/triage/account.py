"""An explanation in words, link by link. The console and the commands show the same lines."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from ullage.model.limits import Shortfall
from ullage.model.wording import amount, count, few, limit_name
from ullage.quota.admission import Ruling
from ullage.scheduling.preemption import Preemption
from ullage.triage.explanation import Explanation
from ullage.triage.obstacle import Obstacle


class Mark(Enum):
    PASSES = "✔"
    STOPS = "✖"
    UNKNOWN = "?"
    NOTE = ""


class Link(NamedTuple):
    name: str
    mark: Mark
    text: str


def chain(explanation: Explanation) -> Iterator[Link]:
    """Admission, gates, throttles and nodes, in that order; then what qualifies them."""
    if explanation.node:
        yield Link("Node", Mark.PASSES, explanation.node)
        if explanation.obstacle is Obstacle.START:
            yield Link("Start", Mark.STOPS, explanation.cause)
        return
    yield from _before_nodes(explanation)
    yield from _nodes(explanation)
    if explanation.disputed:
        compared = "differs; it may be older" if explanation.nodes else "is all there is to go by"
        yield Link("Scheduler", Mark.NOTE, f"{explanation.reported} (Its last message {compared}.)")
        if explanation.summary:
            yield Link("Expected", Mark.NOTE, explanation.summary)
    yield from (Link("Unknown", Mark.UNKNOWN, doubt) for doubt in explanation.not_evaluated)
    yield from (Link("Note", Mark.NOTE, caveat) for caveat in explanation.caveats)


def _before_nodes(explanation: Explanation) -> Iterator[Link]:
    verdict, refusal = explanation.admission, explanation.refusal
    if verdict is Ruling.FORBIDDEN and refusal:
        yield Link("Admission", Mark.STOPS, refusal.message)
    else:
        yield Link("Admission", Mark.PASSES if verdict else Mark.UNKNOWN, "" if verdict else "not known")
    if verdict is Ruling.GATED and refusal:
        yield Link("Gates", Mark.STOPS, refusal.message)
    elif explanation.pod:
        yield Link("Gates", Mark.PASSES, "AAQ would lift its gate now" if verdict is Ruling.RELEASED else "")
    for check in explanation.holding:
        figures = (_figures(entry) for entry in check.shortfalls)
        yield Link("Throttles", Mark.STOPS, f"{check.throttle.key.lstrip('/')}: {', '.join(figures) or check.cause}")
    if explanation.pod and not explanation.holding:
        yield Link("Throttles", Mark.PASSES, "")


def _figures(entry: Shortfall) -> str:
    wanted, used, limit = (amount(entry.resource, size) for size in (entry.wanted, entry.used, entry.limit))
    return f"{limit_name(entry.resource)}: wants {wanted}, {used} of {limit} used"


def _nodes(explanation: Explanation) -> Iterator[Link]:
    if not (nodes := explanation.nodes):
        yield Link("Nodes", Mark.UNKNOWN, "not evaluated")
        return
    attempt = nodes.attempt
    account = ", ".join(f"{number:,} {label}" for label, number in nodes.misses.account)
    if attempt.own_veto or not account:
        yield Link("Nodes", Mark.STOPS, attempt.own_veto or "there are none")
        return
    mark = Mark.UNKNOWN if not nodes.trusted else Mark.PASSES if attempt.feasible.any() else Mark.STOPS
    yield Link("Nodes", mark, f"of {len(attempt.fleet):,}: {account}")
    if outcome := nodes.preemption:
        yield Link("Preemption", Mark.NOTE, preemption_text(outcome))


def preemption_text(outcome: Preemption) -> str:
    if outcome.under_way:
        return f"is under way: it waits for {few(pod.key for pod in outcome.under_way)} to end"
    if not outcome.choices:
        return f"can't help: {outcome.why_not}"
    choice = outcome.choices[0]
    victims = f"{count(len(choice.victims), 'pod')} from {choice.node}: {few(pod.key for pod in choice.victims)}"
    budgets = f"; that breaks a disruption budget for {choice.over_budget}" if choice.over_budget else ""
    elsewhere = "; it may pick another node" if outcome.sampled or outcome.choices[1:] else ""
    return f"would evict {victims}{budgets}{elsewhere}"
