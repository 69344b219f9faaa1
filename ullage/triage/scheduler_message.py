"""Reading the message that the real scheduler left on a pod, to compare it with Ullage's result."""

import re
from collections import Counter

from ullage.model.pod import Pod

_BEFORE_NEXT_COUNT = re.compile(r", (?=\d+ )")
_OLDER_WORDING = {
    re.compile(r"had (untolerated )?taint \{.*"): "had untolerated taint(s)",
    re.compile(r"had volume node affinity conflict"): "didn't match PersistentVolume's node affinity",
}
"""Reasons as older versions of Kubernetes word them, each with the wording of 1.34."""


def scheduler_message(pod: Pod) -> str:
    """Return the first sentence of the scheduler's message, if it has tried the pod and failed."""
    condition = pod.condition("PodScheduled")
    if pod.node or not condition or not condition.message or condition.reason == "SchedulingGated":
        return ""
    first_sentence, separator, _ = condition.message.partition(". ")
    return f"{first_sentence}." if separator else first_sentence


def count_reasons(message: str) -> Counter[str]:
    """Return each reason in a scheduler's message, in the wording of 1.34, with its number of nodes.

    A reason that is about the pod and not about nodes, such as a missing claim, has the number 0.
    """
    counts: Counter[str] = Counter()
    if not message:
        return counts
    _, _, reasons = message.rpartition("nodes are available: ")
    for part in _BEFORE_NEXT_COUNT.split(reasons.rstrip(".")):
        nodes, _, reason = part.partition(" ")
        if not nodes.isdecimal():
            nodes, reason = "0", part
        for older, newer in _OLDER_WORDING.items():
            reason = older.sub(newer, reason)
        counts[reason] += int(nodes)
    return counts


def most_useful_first(message: str) -> str:
    """Return the reasons of a message with shortages first, and then those that concern the most nodes.

    The scheduler sorts its reasons as text, which often buries the one that matters.
    """
    counts = count_reasons(message)

    def rank(reason: str) -> tuple[bool, int]:
        return not reason.startswith(("Insufficient", "Too many")), -counts[reason]

    return ", ".join(f"{counts[reason]} {reason}" if counts[reason] else reason for reason in sorted(counts, key=rank))
